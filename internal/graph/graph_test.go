package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/graph"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

type files = map[string]string

func tree(content files, omitted ...snapshot.Omission) *snapshot.Snapshot {
	var entries []snapshot.Entry
	for name, text := range content {
		entries = append(entries, snapshot.Entry{Path: name, Data: []byte(text)})
	}
	return snapshot.New(entries, omitted)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// recordAt has a step on the first line that holds each text. The last is the sink.
func recordAt(t testing.TB, snap *snapshot.Snapshot, cwe string, texts ...string) (record contract.Record, details contract.RecordDetails) {
	t.Helper()
	for _, text := range texts {
		found, err := snap.Search(t.Context(), snapshot.Query{Pattern: text}, 1)
		if err != nil || found.Total == 0 {
			t.Fatalf("no line holds %q: %v", text, err)
		}
		at := found.Matches[0]
		record.Trace = append(record.Trace, contract.TraceStep{File: at.Path, Line: at.Line})
		details = contract.RecordDetails{File: at.Path, Line: at.Line, CWE: cwe, AttackClass: "Injection"}
	}
	return record, details
}

func describe(t *testing.T, ecosystem, name string, library files) graph.Flaw {
	t.Helper()
	snap := tree(library)
	record, details := recordAt(t, snap, "CWE-89", "SINK")
	flaw, err := graph.Describe(t.Context(), snap, []deps.Package{{Ecosystem: ecosystem, Name: name, File: "manifest"}}, record, details)
	if err != nil {
		t.Fatal(err)
	}
	return flaw
}

func TestUsage(t *testing.T) {
	goLibrary := files{"db.go": "package db\n\nfunc run(q string) { SINK(q) }\n\nfunc find(q string) { run(q) }\n\nfunc Lookup(q string) { find(q) }\n\nfunc Slug() {}\n" +
		"\ntype Proxy struct{}\n\nfunc (Proxy) ServeHTTP() { find(\"\") }\n", "db_test.go": "package db\n\nfunc Helper() { run(\"\") }\n"}
	goConsumer := func(body string) files {
		return files{"main.go": "package main\n\nimport \"x.test/db\"\n\nfunc main() { " + body + " }\n"}
	}
	python := files{"src/store/core.py": "def _run(q):\n    SINK(q)\n\ndef find(q):\n    _run(q)\n", "src/store/__init__.py": "from .core import find as search\n"}
	for name, c := range map[string]struct {
		ecosystem, pkg    string
		library, consumer files
		want              []string
	}{
		"through two callers":        {deps.Go, "x.test/db", goLibrary, goConsumer("db.Lookup(x)"), []string{"main.go"}},
		"through an interface":       {deps.Go, "x.test/db", goLibrary, goConsumer("serve(db.Proxy{})"), []string{"main.go"}},
		"another function":           {deps.Go, "x.test/db", goLibrary, goConsumer("db.Slug(); find(); Helper()"), nil},
		"the name without an import": {deps.Go, "x.test/db", goLibrary, files{"go.mod": "require x.test/db v1.0.0\n", "main.go": "package main\n\nfunc Lookup() {}\n"}, nil},
		"only in tests":              {deps.Go, "x.test/db", goLibrary, files{"main_test.go": goConsumer("db.Lookup(x)")["main.go"]}, nil},
		"renamed and handed on":      {deps.PyPI, "acme", python, files{"base.py": "from store import *\n", "app.py": "from base import *\nsearch(x)\n"}, []string{"app.py"}},
		"an unnamed export": {deps.NPM, "@acme/db", files{"index.js": "function run(q) {\n  SINK(q)\n}\nmodule.exports = run\n"},
			files{"app.js": "const anything = require('@acme/db')\n"}, []string{"app.js"}},
		"a named export": {deps.NPM, "@acme/db", files{"index.js": "function run(q) {\n  SINK(q)\n}\nexports.query = run\n"},
			files{"app.js": "const db = require('@acme/db')\ndb.query(x)\n", "idle.js": "require('@acme/db')\n"}, []string{"app.js"}},
		"on import": {deps.PyPI, "acme", files{"store.py": "import os\nSINK(os.environ)\n"}, files{"app.py": "import store\n"}, []string{"app.py"}},
		"a constructor": {deps.Maven, "acme:db", files{"Db.java": "package com.acme;\n\npublic class Db {\n  public Db(String q) {\n    SINK(q);\n  }\n}\n"},
			files{"App.java": "import com.acme.*;\nclass App { Object o = new Db(x); }\n"}, []string{"App.java"}},
		"a gem that nobody requires": {deps.RubyGems, "db", files{"lib/db.rb": "def lookup(q)\n  SINK(q)\nend\n"}, files{"app.rb": "lookup(x)\n"}, []string{"app.rb"}},
	} {
		usage, err := describe(t, c.ecosystem, c.pkg, c.library).UsageIn(t.Context(), tree(c.consumer), "")
		if err != nil || usage.More {
			t.Errorf("%s: %v, %+v", name, err, usage)
		}
		same(t, name, usage.Files(), c.want)
	}
}

func TestAbsentOnlyWhenCertain(t *testing.T) {
	flaw := describe(t, deps.PyPI, "acme", files{"db/core.py": "def run(q):\n    SINK(q, 1)  # later\n"})
	for name, c := range map[string]struct {
		version *snapshot.Snapshot
		absent  bool
	}{
		"mended":      {tree(files{"db/core.py": "def run(q):\n    safe(q)\n", "CHANGES.md": "No more SINK(q, 1)\n"}), true},
		"reformatted": {tree(files{"db/core.py": "def run(q):\r\n\tSINK(\r\n\t\tq,1)\r\n"}), false},
		"moved":       {tree(files{"old.py": "SINK(q, 1)\n"}), false},
		"unread":      {tree(files{"a.py": "pass\n"}, snapshot.Omission{Path: "db", Reason: snapshot.ReasonSubmodule}), false},
	} {
		same(t, name, flaw.AbsentFrom(c.version), c.absent)
	}
}

func TestRevisions(t *testing.T) {
	root, part := deps.Package{Name: "x.test/db", File: "go.mod"}, deps.Package{Name: "x.test/all/db", File: "db/go.mod"}
	same(t, "a tag", graph.Revisions(root, "2.0.0+incompatible")[0], "refs/tags/v2.0.0")
	same(t, "a commit", graph.Revisions(root, "0.0.0-20260102030405-0123456789ab"), []string{"0123456789ab"})
	same(t, "a part", graph.Revisions(part, "1.0.0"), []string{"refs/tags/db/v1.0.0", "refs/tags/x.test/all/db@1.0.0", "refs/tags/db-v1.0.0", "refs/tags/db-1.0.0"})
}

func TestOnlyAFinishedHuntRefutes(t *testing.T) {
	flaw := describe(t, deps.PyPI, "acme", files{"db.py": "def run(q):\n    SINK(q)\n"})
	snap := tree(files{"app.py": "import db\ndb.run(x)\n"})
	usage, err := flaw.UsageIn(t.Context(), snap, "")
	if err != nil {
		t.Fatal(err)
	}
	q := flaw.Question("acme", usage.Sites[0])
	audit := func(a contract.Assignment, records ...contract.Record) *contract.Run {
		return &contract.Run{Ledger: []contract.Unit{{Surface: q.Surface, Boundary: q.Boundary, Assignment: a}}, Findings: records}
	}
	covered, candidate := contract.Assignment{Status: contract.Covered}, contract.Assignment{Status: contract.Candidate, ResultFingerprints: []string{"own"}}
	atCall := []contract.TraceStep{{File: "app.py", Line: 2}}
	for name, c := range map[string]struct {
		result *contract.Run
		want   graph.Answer
	}{
		"covered":      {audit(covered), graph.Answer{Refuted: true}},
		"rejected":     {audit(candidate, contract.Record{Fingerprint: "own", Verdict: contract.Rejected}), graph.Answer{Refuted: true}},
		"undecided":    {audit(candidate), graph.Answer{}},
		"blocked":      {audit(contract.Assignment{Status: contract.Blocked}), graph.Answer{}},
		"not asked":    {&contract.Run{}, graph.Answer{}},
		"a lead":       {audit(candidate, contract.Record{Fingerprint: "own", Verdict: contract.NeedsValidation}), graph.Answer{Lead: "own"}},
		"known before": {audit(covered, contract.Record{Fingerprint: "old", Verdict: contract.Confirmed, Trace: atCall}), graph.Answer{Confirmed: "old"}},
	} {
		same(t, name, flaw.AnswerIn(c.result, snap, "acme", usage), c.want)
	}
	same(t, "other code", flaw.AnswerIn(audit(covered), tree(files{"app.py": "import db\n"}), "acme", usage), graph.Answer{})
}

func TestEveryRepositoryGetsItsShareOfVerifiers(t *testing.T) {
	snap := tree(files{"app.py": strings.Repeat("load(x)\n", 300), "app_test.py": "load(x)\n", "other/app.py": "load(x)\n"})
	var repos []graph.Hits
	for range 50 {
		hits, err := graph.Search(t.Context(), snap, "", "CWE-502", []task.Pattern{{Regex: `load\(`}, {Regex: `\(x\)`}})
		if err != nil {
			t.Fatal(err)
		}
		repos = append(repos, hits)
	}
	graph.Choose(repos)
	for _, hits := range repos {
		prints := map[string]bool{}
		for _, hit := range hits.List {
			prints[hit.Fingerprint] = true
		}
		same(t, "listed, distinct, more and chosen", fmt.Sprint(len(hits.List), len(prints), hits.More, len(hits.Leads("", "A mistake."))), "200 200 true 4")
	}
	part, err := graph.Search(t.Context(), snap, "other", "", []task.Pattern{{Regex: "load"}})
	same(t, "in a part", fmt.Sprint(len(part.List), err), "1 <nil>")
}
