package osv

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/scan/deps"
)

func archive(t *testing.T, records ...string) string {
	t.Helper()
	var buf bytes.Buffer
	z := zip.NewWriter(&buf)
	for i, r := range records {
		w, err := z.Create(fmt.Sprint(i, ".json"))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(w, r)
	}
	name := filepath.Join(t.TempDir(), "all.zip")
	if err := errors.Join(z.Close(), os.WriteFile(name, buf.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return name
}

func build(t *testing.T, archives ...string) (*DB, []byte) {
	t.Helper()
	var buf bytes.Buffer
	if err := Build(&buf, archives...); err != nil {
		t.Fatal(err)
	}
	db, err := Load(buf.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return db, buf.Bytes()
}

func advisory(id, fields string, affected ...string) string {
	return fmt.Sprintf(`{"id": %q, "modified": "2026-01-02T00:00:00Z", "affected": [%s] %s}`, id, strings.Join(affected, ","), fields)
}

func affects(ecosystem, name, events, fields string) string {
	return fmt.Sprintf(`{"package": {"ecosystem": %q, "name": %q}, "ranges": [{"type": "ECOSYSTEM", "events": [%s]}] %s}`, ecosystem, name, events, fields)
}

const always = `{"introduced": "0"}`

func TestRanges(t *testing.T) {
	db, _ := build(t, archive(t, advisory("A", "", affects("PyPI", "My_Lib",
		`{"introduced": "2.0"}, {"last_affected": "2.5"}, {"fixed": "1.10"}, {"introduced": "0"}, {"introduced": "4"}`, `, "versions": ["3.1"]`))))
	for version, want := range map[string]string{
		"0.1a1": "A 1.10", "1.9": "A 1.10", "1.10rc1": "A 1.10", "1.10.0": "", "2.0": "A ", "2.5": "A ", "2.5.1": "", "3.1": "A ", "9": "A ",
	} {
		found, err := db.Match(deps.Package{Ecosystem: "PyPI", Name: "my-lib", Version: version})
		got := ""
		for _, a := range found {
			got += a.ID + " " + a.FixedIn
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", version, got, err, want)
		}
	}
}

func TestAliasesMergeAndWithdrawnGo(t *testing.T) {
	first := archive(t,
		advisory("GO-1", `, "aliases": ["CVE-1"]`, affects("Go", "m", always+`, {"fixed": "1.2.0"}`, `, "ecosystem_specific": {"imports": [{"path": "m/p", "symbols": ["Parse"]}]}`)),
		advisory("GHSA-x", `, "aliases": ["CVE-1"], "summary": "Bad", "database_specific": {"severity": "HIGH", "cwe_ids": ["CWE-20"]}`, affects("Go", "m", always+`, {"fixed": "1.1.0"}`, "")),
		advisory("GO-2", "", affects("Go", "m", always, "")))
	second := archive(t, `{"id": "GO-2", "modified": "2026-02-01T00:00:00Z", "withdrawn": "2026-02-01T00:00:00Z"}`)
	db, data := build(t, first, second)
	got, err := db.Match(deps.Package{Ecosystem: "Go", Name: "m", Version: "1.0.0"})
	want := []Advisory{{ID: "GHSA-x", Aliases: []string{"CVE-1", "GO-1"}, Summary: "Bad", Severity: "high", CWE: "CWE-20", Symbols: []string{"m/p.Parse"}, FixedIn: "1.2.0"}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	if !db.Has("cve-1") || !db.Has("GO-1") || db.Has("GO-2") || db.Has("CVE-") || db.Len() != 2 || db.Date().Day() != 2 {
		t.Errorf("wrong ids, count %d or date %v", db.Len(), db.Date())
	}
	if _, again := build(t, second, first); !bytes.Equal(data, again) {
		t.Error("the order of archives changed the database")
	}
}

func TestStrayAdvisoryDoesNotCoverItsEcosystem(t *testing.T) {
	db, _ := build(t, archive(t, advisory("A", "", affects("npm", "a", always, "")),
		advisory("B", "", affects("npm", "b", always, ""), affects("Maven", "g:b", always, ""))))
	_, err := db.Match(deps.Package{Ecosystem: "Maven", Name: "g:c", Version: "1"})
	if !errors.Is(err, ErrNotCovered) || !slices.Equal(db.Ecosystems(), []string{"npm"}) {
		t.Errorf("got %v with %v", err, db.Ecosystems())
	}
}

func TestBadInputIsRefused(t *testing.T) {
	good := advisory("A", "", affects("npm", "a", always, ""))
	for want, name := range map[string]string{
		`"1.json" is not`:     archive(t, good, "{"),
		"holds no advisories": archive(t),
		"found no advisories": archive(t, advisory("A", "", affects("Debian:12", "a", always, ""))),
		"as an OSV archive":   "osv_test.go",
	} {
		var out bytes.Buffer
		if err := Build(&out, name); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("got %v and %d bytes, want %s", err, out.Len(), want)
		}
	}
	_, data := build(t, archive(t, good))
	for want, bad := range map[string][]byte{
		"not an advisory database": []byte("PK"),
		"damaged":                  data[:len(data)-3],
		"upgrade":                  bytes.Replace(data, []byte("osv 1"), []byte("osv 2"), 1),
	} {
		if _, err := Load(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDownload(t *testing.T) {
	served := archive(t, advisory("A", "", affects("npm", "a", always, "")))
	mux := http.NewServeMux()
	mux.HandleFunc("/npm/all.zip", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, served) })
	mux.HandleFunc("/Go/all.zip", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") })
	server := httptest.NewServer(mux)
	defer server.Close()

	dir := t.TempDir()
	for ecosystem, want := range map[string]string{"Go": "unexpected EOF", "PyPI": "404", "../x": "unknown ecosystem"} {
		_, err := Download(t.Context(), server.Client(), server.URL, []string{ecosystem}, dir)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("%s: got %v, leaving %v", ecosystem, err, left)
		}
	}
	files, err := Download(t.Context(), server.Client(), server.URL, []string{"NPM"}, dir)
	if err != nil {
		t.Fatal(err)
	}
	if db, _ := build(t, files...); !db.Has("A") {
		t.Error("the download lacks its advisory")
	}
}
