package catalog_test

import (
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/model"
)

func TestTaskThatKillsItsWorkersIsGivenUp(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "r"})
		die := func(times int) {
			for range times {
				l.end(l.take("r", catalog.Task{ID: "t"}), catalog.Ending{Outcome: catalog.Lost, Reason: "worker died"})
			}
		}
		die(catalog.MaxDeaths - 1)
		ready, err := l.ReadyRuns(l.ctx)
		l.must(err)
		l.same("runs ready during the backoff", len(ready), 0)

		lease := l.take("r", catalog.Task{ID: "t"})
		l.reserve(lease, "progress", 1)
		l.settle("progress", model.Usage{Input: 1})
		l.end(lease, catalog.Ending{Outcome: catalog.HandedBack})
		die(catalog.MaxDeaths - 1)
		l.same("done tasks", l.summary("r").Done, 0)
		die(1)
		done := l.summary("r").Unabsorbed
		if len(done) != 1 || !strings.Contains(done[0].Failure, "worker died") {
			t.Fatalf("got %+v", done)
		}
		l.must(l.Absorb(l.ctx, "r", []string{"t"}))
		l.same("absorbed", l.summary("r"), catalog.TaskSummary{State: catalog.Running, Done: 1})
	})
}

func TestPolicyBlockStopsTheAccount(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		sibling, elsewhere := pricedEndpoint, pricedEndpoint
		sibling.Model, elsewhere.BaseURL = "compatible/sibling", "http://127.0.0.1:2"
		l.start(catalog.Run{ID: "a"})
		l.start(catalog.Run{ID: "b"})
		l.take("b", catalog.Task{ID: "same account", Endpoint: sibling})
		spared := l.take("b", catalog.Task{ID: "other account", Endpoint: elsewhere})
		l.end(l.take("a", catalog.Task{ID: "t"}), catalog.Ending{Outcome: catalog.Stopped, Halt: catalog.HaltPolicyBlock, Reason: "blocked"})
		l.must(l.Wake(l.ctx, "b", time.Now().AddDate(1, 0, 0)))
		l.take("b", catalog.Task{ID: "later"})
		l.same("halts", l.summary("b").Halts, []catalog.HaltCount{{Code: catalog.HaltPolicyBlock, Reason: "blocked", Tasks: 2}})
		l.same("other account", l.reserve(spared, "c", 1).Admitted, true)

		_, err := l.LiftHold(l.ctx, pricedEndpoint.Account(), "")
		l.must(err)
		l.must(l.ReopenRun(l.ctx, "a", nil))
		l.same("after the lift", l.reserve(l.take("a", catalog.Task{ID: "t"}), "d", 1).Admitted, true)
		_, err = l.LiftHold(l.ctx, pricedEndpoint.Account(), "")
		l.fails(err, catalog.ErrNotFound)
	})
}

func TestLiftingATimedHoldWakesItsTasks(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "r"})
		l.end(l.take("r", catalog.Task{ID: "t"}), catalog.Ending{Outcome: catalog.SetAside, For: time.Hour})
		l.must(l.WakeDue(l.ctx))
		woken, err := l.LiftHold(l.ctx, pricedEndpoint.Account(), pricedEndpoint.Model)
		l.must(err)
		l.same("woken", woken, []string{"r"})
		l.end(l.take("r", catalog.Task{ID: "t"}), catalog.Ending{Outcome: catalog.SetAside, For: -time.Second})
		l.must(l.WakeDue(l.ctx))
		l.same("tasks", l.summary("r"), catalog.TaskSummary{State: catalog.Running, Waiting: 1})
	})
}

func TestFleetPause(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "r"})
		lease := l.take("r", catalog.Task{ID: "t"})
		l.must(l.PauseFleet(l.ctx, "incident"))
		l.same("verdict", l.reserve(lease, "c", 1), catalog.Verdict{})
		ready, err := l.ReadyRuns(l.ctx)
		l.must(err)
		l.same("ready runs", len(ready), 0)
		l.must(l.ResumeFleet(l.ctx))
		l.same("after it", l.reserve(l.take("r", catalog.Task{ID: "t"}), "c", 1).Admitted, true)
	})
}

func TestQuotaOfAgents(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.quotas = []catalog.Quota{{Team: "a", Agents: 2, KeptForPeople: 0.5}, {Agents: 3}}
		l.start(catalog.Run{ID: "sweep", Team: "a", Origin: catalog.FromSweep})
		l.start(catalog.Run{ID: "person", Team: "a"})
		l.start(catalog.Run{ID: "other", Team: "b"})
		for _, run := range []string{"sweep", "person", "other"} {
			l.same(run+"'s first task", l.take(run, catalog.Task{ID: "1"}) != nil, true)
			l.same(run+"'s second task", l.take(run, catalog.Task{ID: "2"}) != nil, false)
		}
	})
}
