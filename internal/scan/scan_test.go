package scan

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/osv"
	"github.com/auditfleet/auditfleet/internal/scan/rules"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func advisories(t *testing.T) *osv.DB {
	t.Helper()
	var packed, db bytes.Buffer
	z := zip.NewWriter(&packed)
	fmt.Fprint(must(z.Create("a.json")), `{"id": "PYSEC-1", "modified": "2026-01-02T00:00:00Z", "aliases": ["CVE-1"], "summary": "Loads objects",
		"affected": [{"package": {"ecosystem": "PyPI", "name": "pyyaml"}, "ecosystem_specific": {"affected_functions": ["yaml.load"]},
		"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "5.4"}]}]}]}`)
	name := filepath.Join(t.TempDir(), "all.zip")
	if err := errors.Join(z.Close(), os.WriteFile(name, packed.Bytes(), 0o600), osv.Build(&db, name)); err != nil {
		t.Fatal(err)
	}
	return must(osv.Load(db.Bytes()))
}

// sample has one hit in each domain, below the given number of blank lines.
func sample(blank int, more map[string]string, omitted ...snapshot.Omission) *snapshot.Snapshot {
	entry := func(path, text string) snapshot.Entry {
		return snapshot.Entry{Path: path, Data: []byte(strings.Repeat("\n", blank) + text)}
	}
	secret := entry("config.py", "KEY = 'masked'\n")
	secret.Secrets = []snapshot.Secret{{Rule: "acme-key", Description: "An Acme key.", Line: blank + 1}}
	entries := []snapshot.Entry{
		secret,
		entry("requirements.txt", "PyYAML==5.3\nflask==3.0\n"),
		entry("app.py", "DEBUG = True\nget(url, verify=False)\n"),
		entry("deploy/Dockerfile", "FROM a\nUSER root\n"),
		entry("tests/test_app.py", "get(url, verify=False)\n"),
		entry("node_modules/a/package.json", "{"),
	}
	for path, text := range more {
		entries = append(entries, entry(path, text))
	}
	return snapshot.New(entries, omitted)
}

func states(r Result) (list []string) {
	for _, d := range r.Domains {
		list = append(list, fmt.Sprint(d.State, " ", d.Hits))
	}
	return list
}

func expectStates(t *testing.T, r Result, want ...string) {
	t.Helper()
	if !slices.Equal(states(r), want) {
		t.Fatalf("got %+v, want %v", r.Domains, want)
	}
}

func TestFiveDomains(t *testing.T) {
	opts := Options{Advisories: advisories(t)}
	r := must(Run(t.Context(), sample(0, nil), opts))
	expectStates(t, r, "checked 1", "checked 1", "checked 1", "checked 1", "checked 1")
	h := r.Hits[4]
	if h.Message != "PyYAML 5.3 is affected by PYSEC-1: Loads objects. Affected: yaml.load." || h.FixedIn != "5.4" || h.Status != contract.HitUnverified {
		t.Errorf("got %+v", h)
	}
	if !strings.Contains(r.Domains[0].Detail, "2026-01-02") {
		t.Errorf("no date in %q", r.Domains[0].Detail)
	}
	if diff := cmp.Diff(r, must(Run(t.Context(), sample(0, nil), opts))); diff != "" {
		t.Error(diff)
	}
	for i, moved := range must(Run(t.Context(), sample(3, nil), opts)).Hits {
		if moved.ID != r.Hits[i].ID || moved.Line != r.Hits[i].Line+3 {
			t.Errorf("%+v became %+v", r.Hits[i], moved)
		}
	}
}

func TestIdenticalLinesHaveTheirOwnIDs(t *testing.T) {
	const head, service = "services:\n", " %s:\n  privileged: true\n"
	ids := func(text string) (list []string) {
		snap := snapshot.New([]snapshot.Entry{{Path: "compose.yml", Data: []byte(text)}}, nil)
		for _, h := range must(Run(t.Context(), snap, Options{})).Hits {
			list = append(list, h.ID)
		}
		return list
	}
	before, after := ids(head+fmt.Sprintf(service, "b")), ids(head+fmt.Sprintf(service+service, "a", "b"))
	if len(after) != 2 || after[1] != before[0] {
		t.Errorf("a new service took over an id: %v, then %v", before, after)
	}
}

func TestGuessedSecretsRankLower(t *testing.T) {
	entry := func(path, text, rule string) snapshot.Entry {
		return snapshot.Entry{Path: path, Data: []byte(text), Secrets: []snapshot.Secret{{Rule: rule, Line: 1}}}
	}
	r := must(Run(t.Context(), snapshot.New([]snapshot.Entry{
		entry("a.py", "x", "hardcoded-credential"), entry("b.py", "# x", "hardcoded-credential"),
		entry("tests/c.py", "x", "hardcoded-credential"), entry("tests/d.py", "# x", "acme-key"),
	}, nil), Options{}))
	var got []string
	for _, h := range r.Hits {
		got = append(got, h.File+" "+h.Level)
	}
	if !slices.Equal(got, []string{"a.py warning", "b.py note", "tests/d.py error"}) || !strings.Contains(r.Domains[1].Detail, "1 likely dummy") {
		t.Errorf("got %v, and %q", got, r.Domains[1].Detail)
	}
}

func TestGapsAreNamedAndStopNothing(t *testing.T) {
	snap := sample(0, map[string]string{
		"a/package-lock.json": "{", "b/Cargo.lock": "[[package]]\nname = \"a\"\nversion = \"1.0.0\"\n",
		"c/package.json": `{"dependencies": {"a": "^1"}}`, "main.tf": "resource {",
	}, snapshot.Omission{Path: "d/yarn.lock", Reason: snapshot.ReasonOversized}, snapshot.Omission{Path: "e/yarn.lock", Reason: snapshot.ReasonExcluded})
	r := must(Run(t.Context(), snap, Options{Advisories: advisories(t)}))
	expectStates(t, r, "partial 1", "partial 1", "partial 1", "partial 1", "partial 1")
	want := []string{"a/package-lock.json does not parse", "b/Cargo.lock not checked", "c/package.json no exact version", "d/yarn.lock not in the snapshot", "main.tf does not parse"}
	got := slices.Concat(r.Domains[0].Gaps, r.Domains[2].Gaps)
	if !slices.EqualFunc(got, want, func(g contract.Omission, w string) bool { return strings.HasPrefix(g.Path+" "+g.Reason, w) }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOptions(t *testing.T) {
	snap := sample(0, nil)
	r := must(Run(t.Context(), snap, Options{Domains: []string{"Data, dependencies"}}))
	expectStates(t, r, "not_checked 0", "not_checked 0", "not_checked 0", "not_checked 0", "checked 1")
	if len(r.Inventory.Packages) != 2 {
		t.Errorf("without a database the inventory is %v", r.Inventory)
	}
	r = must(Run(t.Context(), snap, Options{InScope: func(path string) bool { return strings.HasPrefix(path, "deploy/") }}))
	expectStates(t, r, "not_checked 0", "checked 0", "checked 0", "checked 1", "checked 0")

	pack := must(rules.Load(rules.Settings{Allow: []rules.Allow{{Rule: "CVE-1", Reason: "unused"}, {Rule: "acme-key", Repo: "acme/*", Reason: "public"}}}))
	imported := contract.Hit{ID: "hit-1", Domain: "imported", File: "z"}
	r = must(Run(t.Context(), snap, Options{Advisories: advisories(t), Rules: pack, Repo: "acme/a", Imported: []contract.Hit{imported, imported}}))
	expectStates(t, r, "checked 0", "checked 0", "checked 1", "checked 1", "checked 1")
	if len(r.Allowed) != 2 || len(r.Hits) != 4 || !strings.HasSuffix(r.Domains[1].Detail, "1 hit allow-listed") {
		t.Errorf("got %+v", r)
	}

	if _, err := Run(t.Context(), snap, Options{Domains: []string{"secret"}}); err == nil {
		t.Error("an unknown domain was accepted")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, snap, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled scan gave %v", err)
	}
}

func TestGroup(t *testing.T) {
	hits := []contract.Hit{{Rule: "a", Level: "error", File: "tests/test_app.py"}}
	for i := range 20_000 {
		hits = append(hits, contract.Hit{Rule: "loud", Level: "warning", File: fmt.Sprint(i % 100)})
	}
	hits = append(hits, contract.Hit{Rule: "rare", Level: "warning", File: "z"},
		contract.Hit{Rule: "CVE-1", Level: "note", Package: "p", Version: "1", File: "go.mod"},
		contract.Hit{Rule: "CVE-2", Level: "error", Package: "p", Version: "1", File: "go.mod"})
	groups := Group(hits, sample(0, nil))
	got := []string{groups[0].Subject, groups[1].Subject, groups[2].Subject, groups[len(groups)-1].Subject}
	if !slices.Equal(got, []string{"p@1", "loud", "rare", "a"}) || len(groups[0].Hits) != 2 {
		t.Errorf("got %v, led by %+v", got, groups[0])
	}
	var all []int
	for _, g := range groups {
		if all = append(all, g.Hits...); len(g.Hits) > MaxGroupHits {
			t.Fatalf("a group has %d hits", len(g.Hits))
		}
	}
	if slices.Sort(all); len(all) != len(hits) || len(slices.Compact(all)) != len(hits) {
		t.Error("not every hit is in exactly one group")
	}
}

func BenchmarkRun(b *testing.B) {
	kinds := [][2]string{
		{"a.go", strings.Repeat("func handle(w Writer, token string) error { return check(w, token) } // a comment\n", 40)},
		{"a.py", strings.Repeat("def handle(request, password):\n    return verify(request, password)\n", 40) + "eval(a)\n"},
		{"a.ts", strings.Repeat("export const load = async (id: string) => fetch(`/api/${id}`);\n", 50)},
		{"a.yaml", "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n" + strings.Repeat("  - name: a\n    image: b\n    env: [{name: A, value: b}]\n", 10)},
	}
	for _, files := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			entries := make([]snapshot.Entry, files)
			for i := range entries {
				kind := kinds[i%len(kinds)]
				entries[i] = snapshot.Entry{Path: fmt.Sprintf("src/%d/%s", i, kind[0]), Data: []byte(kind[1])}
			}
			snap := snapshot.New(entries, nil)
			for b.Loop() {
				Group(must(Run(b.Context(), snap, Options{})).Hits, snap)
			}
		})
	}
}
