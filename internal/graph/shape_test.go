package graph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/graph"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// specimen is a flaw: its kind, its code, and a text on each line of its trace. NAME stands for a function's name.
type specimen struct {
	cwe, code string
	trace     []string
}

const (
	twice  = "def NAME(r):\n    run(r.q) # first\n    run(r.q) # second\n"
	helper = "def NAME(q):\n    db.execute(q)\n\n\n"
)

// specimens are all different flaws, each as like a neighbour as it can be.
var specimens = []specimen{
	{"CWE-89", twice, []string{"first"}},
	{"CWE-89", twice, []string{"second"}},
	{"CWE-862", twice, []string{"first"}},
	{"CWE-89", "def NAME(r):\n    if r.admin:\n        check(r)\n    run(r.q)\n", []string{"run("}},
	{"CWE-89", "def NAME(r):\n    if r.admin:\n        check(r)\n        run(r.q)\n", []string{"run("}},
	{"CWE-89", "def NAME(r):\n    run('select a' + r.q)\n", []string{"run("}},
	{"CWE-89", "def NAME(r):\n    run('select b' + r.q)\n", []string{"run("}},
	{"CWE-89", helper + "def search(r):\n    NAME('a' + r.q)\n", []string{"+ r.q", "execute"}},
	{"CWE-89", helper + "def export(r):\n    NAME('b' + r.q)\n", []string{"+ r.q", "execute"}},
	{"CWE-89", "def NAME(r):\n    q = r.name\n    run(q)\n", []string{"run("}},
	{"CWE-89", "def NAME(r):\n    q = r.sort\n    run(q)\n", []string{"run("}},
}

// copyOf returns a specimen's shape in one of its copies, which differ in path, position, line ends and indentation.
func (s specimen) copyOf(t testing.TB, name string, n int) graph.Shape {
	code := strings.Repeat("import os\n", n) + "\n" + strings.ReplaceAll(s.code, "NAME", name)
	code = strings.ReplaceAll(code, "    ", []string{"    ", "\t", "  "}[n%3])
	code = strings.ReplaceAll(code, "\n", []string{"\n", "\r\n"}[n%2])
	snap := tree(files{fmt.Sprintf("copy%d/app.py", n): code})
	record, details := recordAt(t, snap, s.cwe, s.trace...)
	return graph.ShapeOf(snap, record, details)
}

const copies = 5

// fill indexes the copies of every specimen under so many names, 50 findings to a repository. Each
// finding's title names its flaw.
func fill(t testing.TB, c *catalog.Catalog, names int) {
	for n := range copies {
		var findings []catalog.Finding
		var shapes []graph.Shape
		for i := range names * len(specimens) {
			name := fmt.Sprint("handle", i/len(specimens))
			findings = append(findings, catalog.Finding{Fingerprint: fmt.Sprint("af-", i), Title: fmt.Sprint("flaw ", i), Verdict: contract.Confirmed, OriginalSeverity: contract.High})
			shapes = append(shapes, specimens[i%len(specimens)].copyOf(t, name, n))
		}
		for from := 0; from < len(findings); from += 50 {
			repo, to := fmt.Sprint("repo-", n, "-", from), min(from+50, len(findings))
			index(t, c, catalog.Run{ID: repo, Repo: repo, RepoName: repo, Team: fmt.Sprint("team-", n/2), Number: 1, Tracked: true, Ended: catalog.Time{Time: time.Now()}},
				findings[from:to], shapes[from:to])
		}
	}
}

// index keeps a benchmark's clock from what an audit stores whether or not anything is grouped.
func index(t testing.TB, c *catalog.Catalog, run catalog.Run, findings []catalog.Finding, shapes []graph.Shape) {
	b, timed := t.(*testing.B)
	if timed {
		b.StopTimer()
	}
	err := c.IndexFindings(t.Context(), catalog.Sightings{Run: run, Records: findings, Due: func(contract.Severity) time.Duration { return 0 }})
	if timed {
		b.StartTimer()
	}
	var rows []catalog.Shape
	for i, f := range findings {
		rows = append(rows, catalog.Shape{Finding: catalog.FindingID(run.Repo, f.Fingerprint), Exact: shapes[i].Exact, Near: shapes[i].Near})
	}
	if err == nil {
		err = c.IndexShapes(t.Context(), run.ID, rows)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// checkGroups demands one group for each flaw, with so many copies of it and nothing else.
func checkGroups(t testing.TB, c *catalog.Catalog, teams []string, flaws, places int) {
	t.Helper()
	seen := map[string]bool{}
	for {
		groups, err := c.Groups(t.Context(), catalog.GroupFilter{Teams: teams, Offset: len(seen), Limit: catalog.MaxPage})
		if err != nil {
			t.Fatal(err)
		}
		if len(groups) == 0 {
			break
		}
		for _, group := range groups {
			flaw := group[0].Title
			if seen[flaw] || len(group) != places || slices.ContainsFunc(group, func(f catalog.Finding) bool { return f.Title != flaw }) {
				t.Fatalf("%s is split or merged: %+v", flaw, group)
			}
			seen[flaw] = true
		}
	}
	if len(seen) != flaws {
		t.Fatalf("%d groups, want %d", len(seen), flaws)
	}
}

func TestCopiesMergeAndDifferentFlawsDoNot(t *testing.T) {
	catalogtest.Each(t, func(t *testing.T, c *catalog.Catalog) {
		fill(t, c, 2)
		flaws := 2 * len(specimens)
		checkGroups(t, c, nil, flaws, copies)
		checkGroups(t, c, []string{"team-0"}, flaws, 2)
		checkGroups(t, c, []string{"team-2"}, 0, 0)

		lists, err := c.NearShapes(t.Context())
		if err != nil || len(lists) != 2*4 {
			t.Fatalf("%d lists of near matches: %v", len(lists), err)
		}
		first, last := lists[0][0], lists[0][len(lists[0])-1]
		if err := c.SetShapeVerdicts(t.Context(), lists[0], map[string]string{first.Exact: "one", last.Exact: "one"}); err != nil {
			t.Fatal(err)
		}
		groups, err := c.Groups(t.Context(), catalog.GroupFilter{Finding: first.Finding})
		if err != nil || len(groups) != 1 || len(groups[0]) != 2*copies {
			t.Errorf("two shapes that were judged one: %v, %v", groups, err)
		}
	})
}

func TestDifferentSecretsAreDifferentFlaws(t *testing.T) {
	shape := func(original string) graph.Shape {
		snap := snapshot.New([]snapshot.Entry{{Path: "app.py", Hash: original, Data: []byte("key = 'dummy'\n"), Secrets: []snapshot.Secret{{Line: 1}}}}, nil)
		record, details := recordAt(t, snap, "CWE-798", "key")
		return graph.ShapeOf(snap, record, details)
	}
	first := shape("a").Exact
	same(t, "equal", [2]bool{first == shape("b").Exact, first == shape("a").Exact}, [2]bool{false, true})
}

// BenchmarkGrouping shapes and indexes 50,050 findings, lists every group, and makes the shortlists.
func BenchmarkGrouping(b *testing.B) {
	const names = 910
	for name, open := range map[string]func(testing.TB) *catalog.Catalog{
		"sqlite":   catalogtest.SQLite,
		"postgres": func(b testing.TB) *catalog.Catalog { return catalogtest.Open(b, catalogtest.Postgres(b)) },
	} {
		b.Run(name, func(b *testing.B) {
			c := open(b)
			b.ResetTimer()
			fill(b, c, names)
			indexed := b.Elapsed()
			checkGroups(b, c, nil, names*len(specimens), copies)
			if _, err := c.NearShapes(b.Context()); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric((b.Elapsed() - indexed).Seconds(), "s-listing")
		})
	}
}
