package sweeps_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func (r *rig) result(run string) *contract.Run { return call(r, api.RunResult, fleet.RunRef{ID: run}) }

func TestMonorepoPartsKeepToTheirPaths(t *testing.T) {
	t.Parallel()
	r := newRig(t, sim.Options{})
	line := source("mono", "SIM:needs_validation")["app.py"]
	r.Repo("mono", map[string]string{"root.py": line, "pay/api.py": line + "\n", "hsm/keys.py": line + "\n\n"})
	r.add("mono", "core")
	r.serve(`teams: {core: {}, pay: {}}
repos:
  - {match: mono, max_cost: 7, paths: [{path: pay, team: pay, name: till}, {path: hsm}]}
sweeps: {all: {}}`)
	s := r.sweep(0, "all")
	for name, file := range map[string]string{"mono": "root.py", "till": "pay/api.py", "mono/hsm": "hsm/keys.py"} {
		run := s.item(name).Run
		result := r.result(run)
		if len(result.Findings) != 1 || result.Details.Records[result.Findings[0].Fingerprint].File != file || r.run(run).MaxCost.Float() != 7 {
			t.Errorf("%s has the records %+v, and the cap %s", name, result.Details.Records, r.run(run).MaxCost)
		}
	}
	for _, scope := range []string{"hsm", "*.py", "pay/../hsm", "."} {
		r.admin.Run("audit", "till", "--scope", scope).Expect(2)
	}
	r.admin.Run("audit", "mono", "--scope", "pay").Expect(2, "matches no file")
	r.admin.Run("audit", "till", "--scope", "pay/api.py").Expect(0)
	r.admin.Run("repos", "purge", "mono", "--yes").Expect(0, "till", "mono/hsm")
}

func TestRetentionKeepsWhatIsNeeded(t *testing.T) {
	t.Parallel()
	r := newRig(t, sim.Options{})
	dir := r.Repo("app", source("app", "plain"))
	r.add("app", "")
	r.serve("sweeps: {all: {}}\nretention: {snapshots: 1s, transcripts: 1s}")
	var runs []fleet.Run
	for _, change := range []map[string]string{nil, source("app", "SIM:needs_validation"), {"other.py": "def other():\n    return 1\n"}} {
		r.Commit(dir, change)
		runs = append(runs, r.run(r.sweep(0, "all").Items[0].Run))
	}
	first, decided, latest := runs[0], runs[1], runs[2]
	time.Sleep(time.Until(latest.Ended.Add(time.Second)))
	if pruned := decode[activities.Pruned](t, r.admin.Run("fleet", "prune", "--json").Expect(0).Stdout); pruned.Snapshots != 2 || pruned.Transcripts != 1 {
		t.Errorf("retention removed %+v", pruned)
	}
	if left := r.stored("work/"+first.ID, "tasks/"+first.ID, first.Snapshot); len(left) > 0 {
		t.Errorf("the first run keeps %v", left)
	}
	if len(r.stored("work/"+decided.ID)) == 0 || len(r.stored(latest.Snapshot)) == 0 {
		t.Error("an open lead has lost its transcripts or its source")
	}
	r.admin.Run("runs", "export", first.ID, "--out", r.Path("first")).Expect(0)
	r.fleet.Restart()
	calls := r.Sim.Stats().Requests
	if r.sweep(0, "all"); r.Sim.Stats().Requests != calls {
		t.Error("retention took what the next run builds on")
	}
}

// advisories returns an OSV archive in which so many advisories affect one package.
func advisories(t *testing.T, n int) []byte {
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	for i := range n {
		w, err := z.Create(fmt.Sprint(i, ".json"))
		if err == nil {
			_, err = fmt.Fprintf(w, `{"id": "TEST-2026-%d", "modified": "2026-12-01T00:00:00Z", "summary": "A flaw", "affected": [{"package": {"ecosystem": "PyPI", "name": "leftpad"},
				"ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "2.0"}]}]}]}`, i)
		}
		if err != nil {
			t.Fatal(errors.Join(err, z.Close()))
		}
	}
	if err := z.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestUnchangedRepositoriesMeetNewAdvisories(t *testing.T) {
	t.Parallel()
	r := newRig(t, sim.Options{})
	r.Repo("app", map[string]string{"requirements.txt": "leftpad==1.0\n"})
	r.add("app", "")
	published := advisories(t, 1)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(published) }))
	defer mirror.Close()
	const sweeps = "sweeps: {scan: {profile: scan}}\n"
	r.serve(sweeps)
	expect := func(n int) {
		t.Helper()
		if hits := r.result(r.sweep(0, "scan").Items[0].Run).Hits; len(hits) != n {
			t.Errorf("want %d hits, and got %+v", n, hits)
		}
	}
	r.admin.Run("advisories").Expect(0, "no advisory database")
	expect(0)
	r.reload(sweeps + fmt.Sprintf("advisories: {refresh: 1h, url: %q, ecosystems: [PyPI]}", mirror.URL))
	testbed.Eventually(t, "serve downloads the database", func() bool { return call(r, api.GetAdvisories, fleet.None{}).Present })
	expect(1)
	r.Write(r.Dir, map[string]string{"all.zip": string(advisories(t, 2)), "bad.zip": "no archive"})
	r.admin.Run("advisories", "import", "all.zip").Expect(0, "2 advisories as of 2026-12-01")
	r.admin.Run("advisories", "import", "bad.zip").Expect(2, "bad.zip")
	expect(2)
	r.admin.Run("advisories", "update", "--url", mirror.URL, "--ecosystem", "PyPI").Expect(0, "1 advisory")
}
