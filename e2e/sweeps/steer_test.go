package sweeps_test

import (
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func TestSweepsAreSteered(t *testing.T) {
	t.Parallel()
	r := newRig(t, sim.Options{Latency: 300 * time.Millisecond})
	r.addRepos("a", 3)
	r.addRepos("b", 1)
	r.addRepos("odd", 2)
	r.models = "  unpriced: {model: anthropic/claude-unheard-of, base_url: " + r.SimURL + "}\n"
	r.serve(`teams: {a: {}, b: {}, odd: {}}
repos:
  - {match: a-002, importance: 5}
  - {match: odd-000, models: [unpriced]}
  - {match: odd-001, models: []}
sweeps:
  main: {teams: [a, b], max_parallel: 2}
  brief: {teams: [a], max_parallel: 1, deadline: 1s}
  odd: {teams: [odd]}
  nothing: {repos: "none-*"}`)
	r.admin.Run("sweep", "mian").Expect(2, "main")
	r.admin.Run("sweep", "nothing", "--wait").Expect(3, "selects no repository")
	r.admin.Run("sweep", "odd", "--wait").Expect(3, "1 scan only", "1 invalid", "no known price")
	estimate := decode[struct{ Low, High float64 }](t, r.admin.Run("sweep", "main", "--estimate", "--json").Expect(0).Stdout)
	if calls := r.Sim.Stats().Requests; calls != 0 || estimate.Low <= 0 || estimate.High < estimate.Low {
		t.Errorf("the estimate is %+v, after %d calls", estimate, calls)
	}

	if late := r.sweep(3, "brief"); late.State != catalog.SweepExpired || late.Outcomes[catalog.ItemPastDeadline] != 3 || late.Items[0].RepoName != "a-002" {
		t.Errorf("a sweep past its deadline is %s: %+v", late.State, late.Items)
	}

	start := func() string {
		id := call(r, api.StartSweep, fleet.SweepOrder{Name: "main"}).ID
		before := r.Sim.Stats().Served
		testbed.Eventually(t, "the sweep calls a model", func() bool { return r.Sim.Stats().Served > before+1 })
		return id
	}
	id := start()
	r.admin.Run("sweeps", "cancel", "main").Expect(0)
	if cancelled := r.await(3, id); cancelled.State != catalog.SweepCancelled || cancelled.Outcomes[catalog.ItemCancelled] != 4 {
		t.Errorf("a cancelled sweep is %s: %v", cancelled.State, cancelled.Outcomes)
	}
	r.admin.Run("sweeps", "resume", id).Expect(2, "cancelled already")

	id = start()
	r.admin.Run("sweeps", "pause", id).Expect(0, "paused")
	idle := func() {
		testbed.Eventually(t, "no agent works", func() bool { return call(r, api.Status, fleet.None{}).Queue.Leased == 0 })
	}
	idle()
	if paused := call(r, api.ListRuns, fleet.RunQuery{Sweep: id}).Items; len(paused) != 2 || paused[0].State != catalog.Paused || paused[0].Team == paused[1].Team {
		t.Errorf("want one paused run for each team, and got %+v", paused)
	}

	// A single command on the same data folder spends nothing for the sweep, and serve then goes on.
	r.admin.Run("fleet", "pause", "a", "drill").Expect(0)
	r.admin.Run("sweeps", "resume", id).Expect(0)
	r.admin.Run("status").Expect(0, "a drill")
	r.fleet.Kill()
	calls := r.Sim.Stats().Requests
	r.Run("fleet", "resume").Expect(0)
	r.Run("sweep", "main", "--config", r.fleet.Config).Expect(2, "coordinator serve")
	r.Run("repos").Expect(0, "b-000")
	if r.Sim.Stats().Requests != calls {
		t.Error("a single command called a model for the sweep")
	}
	r.Sim.Update(func(o *sim.Options) { o.Latency = 0 })
	r.fleet.Start()
	if done := r.await(0, id); done.examined() != 4 {
		t.Errorf("after a restart the outcomes are %v", done.Outcomes)
	}

	viewer := r.fleet.CLI(r.fleet.Token("vi", "--role", "viewer", "--team", "b"))
	if theirs := decode[summary](t, viewer.Run("sweeps", "show", id, "--json").Expect(0).Stdout); theirs.Repos != 1 || len(theirs.Items) != 1 {
		t.Errorf("a viewer of one team sees %+v", theirs)
	}
	viewer.Run("sweep", "main").Expect(2)
	viewer.Run("repos", "show", "a-000").Expect(2, "no repository of yours")
}
