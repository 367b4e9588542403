package access_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestAPullRequestJob(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	repo := b.Repo("shop", map[string]string{"old.py": "run(old) # SIM:confirmed\n"})
	f := b.Serve(fleetOf(b, repo, "blue"))
	admin := caller{t, f, f.AdminToken}
	job := admin.mint(object{"name": "ci", "repo": "shop"})
	push := func(text string) {
		b.Git(repo, "checkout", "--quiet", "pr")
		b.Commit(repo, map[string]string{"new.py": text})
		b.Git(repo, "checkout", "--quiet", "main")
	}
	audit := func(out string) *testbed.Process {
		return f.CLI(job.token).Start("audit", "shop", "--ref", "pr", "--diff", "main", "--fail-on", "high", "--out", b.Path(out))
	}
	prepared := func(runs int) func() bool {
		return func() bool { return len(job.get("/runs").get("items.#.commit").Array()) == runs }
	}

	b.Git(repo, "branch", "pr")
	push("print(1)\n")
	admin.post("/fleet/pause", nil)
	early := object{"repo": "shop", "ref": "pr", "diff": "main", "idempotency_key": "first"}
	first := audit("first")
	testbed.Eventually(t, "the first run has its source", prepared(1))
	joined := job.post("/runs", early).get("id").String()
	push("run(new) # SIM:confirmed\n")
	second := audit("second")
	first.Wait().Expect(contract.ExitIncomplete, "a newer run")
	if again := job.post("/runs", early).get("id").String(); again != joined {
		t.Errorf("a repeated key gave run %s, and at first %s", again, joined)
	}
	admin.post("/fleet/resume", nil)
	second.Wait().Expect(1, "new.py")
	if run := b.Folder(b.Path("second")); len(run.Findings) != 1 || run.Findings[0].Trace[0].File != "new.py" {
		t.Errorf("want the pull request's own finding only: %+v", run.Findings)
	}
	if open := admin.get("/findings").get("items").Array(); len(open) != 0 {
		t.Errorf("a pull request changed the repository's findings: %v", open)
	}
}

func TestTheAPIAuditsOnlyWhatIsConfigured(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	files := map[string]string{"app.py": "print(1)\n"}
	f := b.Serve(fleetOf(b, b.Repo("shop", files), "blue"))
	admin, other := caller{t, f, f.AdminToken}, b.Repo("private", files)
	member := admin.mint(object{"name": "member", "teams": []string{"blue"}})
	for _, c := range []caller{admin, member, admin.mint(object{"name": "ci", "repo": "shop"})} {
		for _, path := range []string{"/runs", "/estimates"} {
			for _, target := range []string{other, "file://" + other, b.SimURL + "/private.git", "shop/../private"} {
				c.expect(http.StatusNotFound, http.MethodPost, path, object{"repo": target})
			}
			c.expect(http.StatusForbidden, http.MethodPost, path, object{"repo": "shop", "models": object{"default": object{"model": testbed.Responses, "base_url": b.SimURL}}})
		}
	}
	member.expect(http.StatusForbidden, http.MethodPost, "/runs", object{"repo": "shop", "max_cost": 5000})
	if runs := admin.get("/runs").get("items").Array(); len(runs) != 0 {
		t.Fatalf("a refused order left a run: %v", runs)
	}

	order := object{"repo": "shop", "idempotency_key": "nightly-1"}
	ids := make([]string, 8)
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() {
			ids[i] = send(t, http.DefaultClient, http.MethodPost, f.URL+"/api/v1/runs", member.token, encode(order)).get("id").String()
		})
	}
	group.Wait()
	member.await(ids[0])
	if ids = append(ids, member.post("/runs", order).get("id").String()); strings.Join(ids, "") != strings.Repeat(ids[0], len(ids)) {
		t.Errorf("one key gave several runs: %v", ids)
	}
	if runs := admin.get("/runs").get("items").Array(); len(runs) != 1 {
		t.Errorf("one key started %d runs", len(runs))
	}
}
