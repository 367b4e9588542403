package access_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// Every name and text of the team under watch begins with canary, and its source holds sourceCanary.
const (
	canary       = "zqxv"
	sourceCanary = canary + "source"
	watchedTeam  = canary + "team"
	watchedRepo  = canary + "repo"
	watchedFile  = canary + "file.py"
)

// holdings are the real ids of what one team has.
type holdings struct {
	team, repo, repoID, file                                                string
	run, openRun, question, fix, baseline, hunt, agent, finding, print, job string
}

// estate is a fleet of two teams, each with runs of every kind and findings.
type estate struct {
	bed          *testbed.Bed
	admin        caller
	watched, own holdings
	sweep        string
}

func newEstate(t *testing.T) *estate {
	b := testbed.New(t, sim.Options{})
	flawed := func(word string) string {
		return "def handle(q):\n    # " + word + "source\n    " + word + "title(q) # SIM:confirmed\n    other(q) # SIM:needs_validation\n"
	}
	// Each uses the other's package and has a copy of one lead, so that there is something to leak across them.
	source := func(file, word, publishes, uses string) map[string]string {
		return map[string]string{file: flawed(word), "copy.py": "def copied(q):\n    shared(q) # SIM:needs_validation\n",
			"package.json": `{"name": "` + publishes + `", "dependencies": {"` + uses + `": "1.0.0"}}`}
	}
	f := b.Serve(fleetOf(b, b.Repo(watchedRepo, source(watchedFile, canary, "common", "base")), watchedTeam,
		b.Repo("shop", source("shop.py", "shop", "base", "common")), "blue") + "sweeps:\n  weekly: {profile: quick}\n")
	e := &estate{bed: b, admin: caller{t, f, f.AdminToken},
		watched: holdings{team: watchedTeam, repo: watchedRepo, file: watchedFile}, own: holdings{team: "blue", repo: "shop", file: "shop.py"}}
	e.sweep = e.admin.post("/sweeps", object{"name": "weekly"}).get("id").String()
	testbed.Eventually(t, "the sweep has ended", func() bool { return len(e.admin.get("/sweeps?open=true").get("items").Array()) == 0 })
	e.fill(&e.watched)
	e.fill(&e.own)
	e.admin.post("/fleet/pause", nil)
	for _, h := range []*holdings{&e.watched, &e.own} {
		h.openRun = e.admin.post("/runs", object{"repo": h.repo, "full": true}).get("id").String()
		e.admin.post("/runs/"+h.openRun+"/pause", nil)
	}
	e.admin.post("/fleet/resume", nil)
	return e
}

func (e *estate) fill(h *holdings) {
	admin := e.admin
	run := admin.get("/runs?repo=" + h.repo).get("items.0")
	h.run, h.repoID = run.Get("id").String(), run.Get("repo").String()
	h.agent = admin.get("/runs/" + h.run + "/agents").get(`items.#(role=="verifier").id`).String()
	finding := admin.get("/findings?repo=" + h.repo).get(`items.#(verdict=="confirmed")`)
	h.finding, h.print = finding.Get("id").String(), finding.Get("fingerprint").String()
	if h.agent == "" || h.finding == "" {
		admin.t.Fatalf("the audit of %s confirmed nothing: %s", h.repo, run.Raw)
	}
	h.question = admin.post("/questions", object{"repo": h.repo, "question": "Is " + h.file + " safe?"}).get("id").String()
	h.fix = admin.post("/findings/"+h.finding+"/fix", nil).get("id").String()
	h.baseline = admin.post("/baselines", object{"repo": h.repo}).get("id").String()
	h.hunt = admin.post("/findings/"+h.finding+"/variants", object{"team": h.team}).get("id").String()
	for _, id := range []string{h.question, h.fix, h.baseline, h.hunt} {
		admin.await(id)
	}
	admin.post("/findings/"+h.finding+"/assign", object{"assignee": h.team + "-lead"})
	admin.post("/triage", object{"findings": []string{h.finding}, "kind": "false_positive", "reason": h.team + " says so"})
	h.job = admin.post("/tokens", object{"name": h.repo + "-ci", "repo": h.repo}).get("id").String()
}

// secrets are the texts that must not reach another team.
func (h holdings) secrets() []string {
	return []string{canary, h.repoID, h.run, h.openRun, h.question, h.fix, h.baseline, h.hunt, h.finding, h.job}
}

// state is all that a request could have changed, as an administrator sees it.
func (e *estate) state() string {
	var parts []string
	for _, view := range [][2]string{
		{"/runs", "items.#.[id,state,reason,max_cost,spent]"}, {"/findings", "items"}, {"/feed", "@this"}, {"/tokens", "items"},
		{"/sweeps", "items.#.[id,state]"}, {"/status", "holds"}, {"/repos", "items.#.id"}, {"/advisories", "@this"}, {"/statement", "items.#"},
	} {
		parts = append(parts, view[0]+" "+e.admin.expect(http.StatusOK, http.MethodGet, view[0], nil).get(view[1]).Raw)
	}
	return strings.Join(parts, "\n")
}

func bundleOf(t testing.TB, files map[string]string) string {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	if archive.AddFS(tree) != nil || archive.Close() != nil || zipped.Close() != nil {
		t.Fatal("cannot make a bundle")
	}
	return data.String()
}
