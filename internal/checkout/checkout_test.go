package checkout

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

type repo struct {
	*testing.T
	dir string
}

func newRepo(t *testing.T, initArgs ...string) repo {
	r := repo{t, t.TempDir()}
	r.git(append([]string{"init", "-q", "-b", "main"}, initArgs...)...)
	return r
}

func (r repo) git(args ...string) string {
	r.Helper()
	cmd := exec.Command("git", append([]string{"-C", r.dir, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r repo) path(name string) string { return filepath.Join(r.dir, name) }

func (r repo) write(namesAndTexts ...string) {
	for i := 0; i < len(namesAndTexts); i += 2 {
		must(r.T, os.MkdirAll(filepath.Dir(r.path(namesAndTexts[i])), 0o755))
		must(r.T, os.WriteFile(r.path(namesAndTexts[i]), []byte(namesAndTexts[i+1]), 0o755))
	}
}

func (r repo) commit(namesAndTexts ...string) string {
	r.write(namesAndTexts...)
	r.git("add", "-A")
	r.git("commit", "-qm", "change")
	return r.git("rev-parse", "HEAD")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func take(t *testing.T, req Request) Result {
	t.Helper()
	result, err := Take(t.Context(), req)
	must(t, err)
	return result
}

func paths(s *snapshot.Snapshot) string {
	var names []string
	for _, f := range s.Files {
		names = append(names, f.Path)
	}
	return strings.Join(names, ",")
}

func facts(r Result) string {
	return fmt.Sprintf("%s %s dirty=%t default=%t", r.Commit, r.Branch, r.Dirty, r.DefaultBranch)
}

func TestAwkwardTreeIsTheSameFromFolderCommitAndURL(t *testing.T) {
	outside, r := newRepo(t), newRepo(t)
	outside.commit("private", "OUTSIDE")
	for name, target := range map[string]string{"dangling": "nowhere", "loop": "loop", "out": outside.dir} {
		must(t, os.Symlink(target, r.path(name)))
	}
	r.git("clone", "-q", outside.dir, "sub")
	token := "gh" + "p_" + snapshot.HashBytes(nil)[:30] + "QzRvWk"
	commit := r.commit("-a é:*\n.go", "package a\n", "bad\xff", "x", "image", "\x89PNG\x00\x00", "huge", strings.Repeat("x", 8<<20+1),
		"lfs", "version https://git-lfs.github.com/spec/v1\n", "latin1.c", "\xe9\n", "gen/deep/a.go", "x", "key.py", "t = '"+token+"'\n",
		"nul.js", "// \x00\n"+strings.Repeat("run();\n", 30), "wide", "\xff\xfea\x00",
		".gitattributes", "*.py export-ignore binary linguist-generated\n", ".gitignore", "build/\n*.log\n", "build/x", "x", "new/a.log", "x")

	folder := take(t, Request{Target: r.dir, Exclude: []string{"./gen/"}})
	equal(t, "facts", facts(folder), commit+" main dirty=false default=true")
	equal(t, "files", paths(folder.Snapshot), "-a é:*\n.go,.gitattributes,.gitignore,key.py,latin1.c,nul.js,wide")
	equal(t, "omitted", fmt.Sprint(folder.Snapshot.Omitted), "[{bad\uFFFD "+snapshot.ReasonName+"} {dangling link} {gen excluded} "+
		"{huge "+snapshot.ReasonOversized+"} {image binary} {lfs LFS pointer} {loop link} {out link} {sub submodule}]")
	for _, req := range []Request{{Target: r.dir, Ref: "main"}, {Target: r.path(".git")}, {Target: "file://" + r.dir}} {
		req.Exclude = []string{"gen"}
		got := take(t, req)
		equal(t, req.Target, facts(got)+got.Snapshot.ID, facts(folder)+folder.Snapshot.ID)
	}

	var archive bytes.Buffer
	must(t, folder.Snapshot.Encode(&archive))
	z, err := zstd.NewReader(&archive)
	must(t, err)
	defer z.Close()
	raw, err := io.ReadAll(z)
	must(t, err)
	if bytes.Contains(raw, []byte(token)) || bytes.Contains(raw, []byte("OUTSIDE")) || !bytes.Contains(raw, []byte("t = 'REDACTED")) {
		t.Errorf("archive: %q", raw)
	}
}

func TestTargetsConfigurationHasNoEffect(t *testing.T) {
	r, scratch := newRepo(t), repo{t, t.TempDir()}
	first := r.commit("a.go", "real\n", ".gitattributes", "* filter=x diff=x\n")
	r.git("replace", r.git("rev-parse", "HEAD:a.go"), r.git("rev-parse", "HEAD:.gitattributes"))
	scratch.write("mark", "#!/bin/sh\ntouch "+scratch.path("ran")+"\n", "ignore", "*.js\n")
	for _, key := range []string{"core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "core.pager"} {
		r.git("config", key, scratch.path("mark"))
	}
	r.git("config", "core.excludesFile", scratch.path("ignore"))
	r.git("config", "core.worktree", scratch.dir)
	must(t, os.MkdirAll(r.path(".git/hooks"), 0o755))
	must(t, os.Symlink(scratch.path("mark"), r.path(".git/hooks/post-index-change")))
	must(t, os.Chtimes(r.path("a.go"), time.Time{}, time.Unix(1, 0))) // so that git reads it again
	r.write("b.js", "x")

	equal(t, "files", paths(take(t, Request{Target: r.dir}).Snapshot), ".gitattributes,a.go,b.js")
	text, _ := take(t, Request{Target: r.dir, Ref: first}).Snapshot.Text("a.go")
	equal(t, "replaced object", text, "real\n")
	if _, err := os.Stat(scratch.path("ran")); err == nil {
		t.Error("the target's command ran")
	}
}

func TestFolders(t *testing.T) {
	r := newRepo(t, "--object-format=sha256")
	commit := r.commit("svc/api/a.go", "a", "b.go", "b", ".gitignore", "out/\n")
	r.write("b.go", "changed", "out/kept.go", "x")
	sub := take(t, Request{Target: r.path("svc/api")})
	equal(t, "subfolder", paths(sub.Snapshot)+facts(sub), "a.go"+commit+" main dirty=false default=true")
	if take(t, Request{Target: r.path("svc/api"), Ref: "HEAD", Previous: sub.Snapshot}).Snapshot != sub.Snapshot {
		t.Error("an unchanged tree was packed again")
	}
	equal(t, "dirty", take(t, Request{Target: r.dir}).Dirty, true)
	equal(t, "ignored folder", paths(take(t, Request{Target: r.path("out")}).Snapshot), "kept.go")
	equal(t, "sha256 URL", take(t, Request{Target: "file://" + r.dir}).Commit, commit)

	linked := filepath.Join(t.TempDir(), "linked")
	r.git("worktree", "add", "-q", "-b", "topic", linked)
	equal(t, "linked work tree", facts(take(t, Request{Target: linked})), commit+" topic dirty=false default=false")

	plain := repo{t, t.TempDir()}
	plain.git("clone", "-q", r.dir, "clone")
	plain.write("a.go", "a", ".gitignore", "*.tmp\n", "d/x.tmp", "x", "clone/out/x", "x")
	must(t, syscall.Mkfifo(plain.path("pipe"), 0o600))
	got := take(t, Request{Target: plain.dir})
	equal(t, "plain folder", paths(got.Snapshot)+fmt.Sprint(got.Snapshot.Omitted, got.Dirty),
		".gitignore,a.go,clone/.gitignore,clone/b.go,clone/svc/api/a.go[{pipe special file}] true")

	for path, want := range map[string]bool{r.path("out/run-1"): true, r.path("svc/out"): true, r.path("report"): false, r.dir: false, plain.dir: false} {
		ignored, err := Ignored(t.Context(), r.dir, path)
		must(t, err)
		equal(t, path, ignored, want)
	}
}

func TestDiffBaseAndFailures(t *testing.T) {
	r := newRepo(t)
	base := r.commit("a.go", "a")
	r.git("switch", "-qc", "topic")
	r.commit("b.go", "b")
	r.git("switch", "-q", "main")
	r.commit("c.go", "c")
	for _, target := range []string{r.dir, "file://" + r.dir} {
		got := take(t, Request{Target: target, Ref: "topic", DiffBase: "main"})
		equal(t, target, []string{got.BaseCommit, paths(got.Base), paths(got.Snapshot)}, []string{base, "a.go", "a.go,b.go"})
	}
	shallow, empty := t.TempDir(), newRepo(t)
	r.git("clone", "-q", "--depth=1", "--no-single-branch", "-b", "topic", "file://"+r.dir, shallow)
	for _, c := range []struct {
		req  Request
		want error
		says string
	}{
		{Request{Target: shallow, DiffBase: "main"}, ErrBadRef, "--unshallow"},
		{Request{Target: r.dir, Ref: "nope"}, ErrBadRef, "nope"},
		{Request{Target: "file://" + r.dir, Ref: "nope"}, ErrBadRef, "nope"},
		{Request{Target: r.dir, Ref: "--all"}, ErrBadRef, "--all"},
		{Request{Target: r.dir, Exclude: []string{"*.go"}}, ErrEmpty, "excluded"},
		{Request{Target: empty.dir}, ErrEmpty, "no files"},
		{Request{Target: "file://" + empty.dir}, ErrEmpty, "no commits"},
		{Request{Target: "--version"}, ErrNotFound, "no folder"},
		{Request{Target: "file://" + r.path("nope")}, ErrNotFound, "check the URL"},
		{Request{Target: r.path("a.go")}, ErrBadTarget, "--scope"},
	} {
		if _, err := Take(t.Context(), c.req); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: %v", c.req, err)
		}
	}
}

func TestLimits(t *testing.T) {
	full := &tree{listed: snapshot.MaxFiles, bytes: snapshot.MaxBytes}
	if !errors.Is(full.count(), ErrTooLarge) || !errors.Is(full.add("a", []byte("x"), false), ErrTooLarge) {
		t.Error("a limit was passed")
	}
}
