package snapshot

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
)

func of(files map[string]string) *Snapshot {
	var entries []Entry
	for path, text := range files {
		entries = append(entries, Entry{Path: path, Data: []byte(text)})
	}
	return New(entries, nil)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTextKeepsLineNumbers(t *testing.T) {
	s := of(map[string]string{
		"plain": "a\nb\n", "unended": "a\nb", "crlf": "a\r\nb\r\n", "bom": "\xef\xbb\xbfa\nb\n", "latin1": "\xe9\nb\n",
		"utf16le": "\xff\xfea\x00\r\x00\n\x00b\x00", "utf16be": "\xfe\xff\x00a\x00\n\x00b",
	})
	for _, f := range s.Files {
		first, _ := s.Line(f.Path, 1)
		second, _ := s.Line(f.Path, 2)
		_, third := s.Line(f.Path, 3)
		if f.Lines != 2 || second != "b" || third || first != "a" && (f.Path != "latin1" || first != "\uFFFD") {
			t.Errorf("%s: %d lines, %q, %q", f.Path, f.Lines, first, second)
		}
	}
}

func TestKinds(t *testing.T) {
	for kind, paths := range map[Kind]string{
		KindSource: `latest.go contest/a.go docs/conf.py .github/workflows/test.yml .github/test/run.sh Jenkinsfile package.json
			requirements-dev.txt CMakeLists.txt app/controllers/vendor/a.rb src/main/java/test/A.java license.go a.min.js
			spec/openapi.yaml locales/load.js templates/mail.txt unknown.xyz`,
		KindTest:     "a_test.go tests/a.py services/pay/tests/a.py src/test/java/A.java web/a.spec.ts Api.Tests/A.cs",
		KindVendored: "vendor/a.go web/node_modules/x/index.js",
		KindDoc:      "README.md CLAUDE.md AGENTS.md LICENSE",
		KindData:     "go.sum yarn.lock a.svg a.css locales/fr.json",
	} {
		for path := range strings.FieldsSeq(paths) {
			equal(t, path, classify(path, "// Code generated. DO NOT EDIT.\n"), kind)
		}
	}
	equal(t, "script", classify("notes.md", "#!/bin/sh\n"), KindSource)
	equal(t, "bundle", classify("app.js", strings.Repeat("a();", 5000)), KindMinified)
	equal(t, "huge", classify("big.c", strings.Repeat("a();\n", 110_000)), KindHuge)
}

func TestMatchPath(t *testing.T) {
	const name = "app/[id]/page.ts"
	for pattern, want := range map[string]bool{
		"app": true, "./app/": true, `.\app\[id]`: true, "/app": true, ".": true, name: true, "*.ts": true, "app/**": true,
		"**/*.{js,ts}": true, "app/[id]/*.ts": true, "a*": true, "app/*": true,
		"ap": false, "page.ts": false, "*.js": false, "./*.ts": false, "app/*.ts": false, "": false, "*.ts/**/*": false,
	} {
		equal(t, pattern, MatchPath([]string{pattern}, name), want)
	}
	for _, bad := range []string{"", "../x", "a/[b", "{a"} {
		if CheckPatterns([]string{"ok", bad}) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func sample() *Snapshot {
	return New([]Entry{
		{Path: "é b/run.sh", Data: []byte("#!/bin/sh\n"), Executable: true},
		{Path: "a.env", Data: []byte("K=REDACTED\n"), Hash: "original", Secrets: []Secret{{Rule: "r", Line: 1, EndLine: 1}}},
		{Path: "a/b/empty"}, {Path: "a/c", Data: []byte("\xe9")}, {Path: "../out"}, {Path: ".git/config"},
	}, []Omission{{"bad\xff", ReasonName}})
}

func TestArchive(t *testing.T) {
	s := sample()
	var archive bytes.Buffer
	must(t, s.Encode(&archive))
	got, err := Decode(bytes.NewReader(archive.Bytes()))
	must(t, err)
	equal(t, "manifest", manifest{got.ID, got.Redaction, got.Files, got.Omitted, got.Secrets}, manifest{s.ID, s.Redaction, s.Files, s.Omitted, s.Secrets})
	data, _ := got.Bytes("a/c")
	equal(t, "bytes", string(data), "\xe9")
	equal(t, "omissions", len(got.Omitted), 3)

	if _, err := Decode(bytes.NewReader(archive.Bytes()[:archive.Len()-2])); err == nil {
		t.Error("a truncated archive was read")
	}
	z, err := zstd.NewReader(&archive)
	must(t, err)
	defer z.Close()
	raw, err := io.ReadAll(z)
	must(t, err)
	for want, edit := range map[string][2]string{
		"unsafe path": {`"a/c"`, `"../"`}, "upgrade": {archiveMagic + "\x00", archiveMagic + "\x01"}, "do not match": {"original", "replaced"},
	} {
		edited := zstd.EncodeTo(nil, bytes.Replace(raw, []byte(edit[0]), []byte(edit[1]), 1))
		if _, err := Decode(bytes.NewReader(edited)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestExtractAndFS(t *testing.T) {
	dir := t.TempDir()
	must(t, sample().Extract(dir))
	for path, want := range map[string]os.FileMode{".": 0o755, "a/b": 0o755, "a.env": 0o644, "é b/run.sh": 0o755} {
		info, err := os.Stat(filepath.Join(dir, path))
		must(t, err)
		equal(t, path, info.Mode().Perm(), want)
	}
	must(t, fstest.TestFS(sample().FS(), "a.env", "a/b/empty", "é b/run.sh"))
}

func TestMapFitsAndSaysWhenShortened(t *testing.T) {
	files := map[string]string{"main.go": "x\n", "a\nb.md": "x\n"}
	for _, dir := range []string{"vendor/lib/", "src/api/", "src/db/"} {
		for c := 'a'; c <= 'z'; c++ {
			files[dir+string(c)+"_file.go"] = "x\ny\n"
		}
	}
	s := of(files)
	full := s.Map(1 << 20)
	if strings.Count(full, "_file.go 2") != 78 || !strings.Contains(full, `"a\nb.md" 1 doc`) {
		t.Errorf("full map:\n%s", full)
	}
	for size := 100; size <= len(full); size++ {
		if got := s.Map(size); len(got) > size || strings.Contains(got, "Shortened") != (size < len(full)) {
			t.Fatalf("at %d bytes:\n%s", size, got)
		}
	}
	if got := s.Map(700); strings.Contains(got, "vendored") || !strings.Contains(got, "_file.go") {
		t.Errorf("source should be shown first:\n%s", got)
	}
}
