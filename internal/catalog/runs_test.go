package catalog_test

import (
	"encoding/json"
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
)

func TestCreateRunIsIdempotent(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.quotas = []catalog.Quota{{Team: "a", Per: catalog.Day, Runs: 3, KeptForPeople: 0.6}}
		first := l.start(catalog.Run{ID: "1", Team: "a", Origin: catalog.FromSweep, IdempotencyKey: "k", Request: json.RawMessage(`{"a":1}`)})
		l.same("request", string(first.Request), `{"a":1}`)
		l.same("same id", l.start(catalog.Run{ID: "1", Team: "b"}), first)
		l.same("same key", l.start(catalog.Run{ID: "2", IdempotencyKey: "k"}), first)
		_, err := l.create(catalog.Run{ID: "2", Team: "a", Origin: catalog.FromSweep})
		l.fails(err, catalog.ErrQuota)
		second := l.start(catalog.Run{ID: "2", Team: "a"})
		l.same("number", second.Number, 2)
		_, err = json.Marshal(second)
		l.must(err)
		l.same("number in another repository", l.start(catalog.Run{ID: "3", Team: "a", Repo: "other"}).Number, 1)
		_, err = l.create(catalog.Run{ID: "4", Team: "a"})
		l.fails(err, catalog.ErrQuota)
		l.start(catalog.Run{ID: "4", Team: "b"})
	})
}

func TestRunFilters(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "1", Team: "a", Key: "k"})
		l.start(catalog.Run{ID: "2", Team: "b", Sweep: "weekly"})
		l.start(catalog.Run{ID: "3", Team: "a", Repo: "other"})
		l.must(l.SetRunSource(l.ctx, "2", catalog.Source{Commit: "abc", Tracked: true}))
		l.must(l.PauseRun(l.ctx, "3", ""))
		for want, filters := range map[string][]catalog.RunFilter{
			"321": {{}, {Kind: "audit"}, {Teams: []string{"a", "b"}}},
			"32":  {{Limit: 2}},
			"1":   {{After: "2"}, {Key: "k"}, {Repo: "repo", Teams: []string{"a"}, States: []catalog.RunState{catalog.Running}}},
			"2":   {{Sweep: "weekly"}, {Tracked: new(true)}},
			"3":   {{Repo: "other"}, {States: []catalog.RunState{catalog.Paused}}},
			"":    {{Teams: []string{}}, {Kind: "ask"}, {Repo: "' OR 1=1 --"}},
		} {
			for _, filter := range filters {
				runs, err := l.Runs(l.ctx, filter)
				l.must(err)
				got := ""
				for _, run := range runs {
					got += run.ID
				}
				if got != want {
					t.Errorf("%+v selects %q, want %q", filter, got, want)
				}
			}
		}
	})
}

func TestRunStates(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "r"})
		l.must(l.PauseAll(l.ctx, "bytes \x00\xff"))
		l.same("reason", l.run("r").Reason, "bytes \uFFFD\uFFFD")
		l.same("lease while paused", l.take("r", catalog.Task{ID: "a"}) == nil, true)
		l.must(l.ResumeRun(l.ctx, "r"))
		lease := l.take("r", catalog.Task{ID: "a"})
		l.must(l.CancelRun(l.ctx, "r", "stop"))
		l.end(lease, catalog.Ending{Outcome: catalog.Finished})
		l.take("r", catalog.Task{ID: "b"})
		l.same("halts", l.summary("r").Halts, []catalog.HaltCount{{Code: catalog.HaltCancelled, Reason: "stop", Tasks: 2}})
		l.fails(l.ResumeRun(l.ctx, "r"), catalog.ErrState)
		l.fails(l.ReopenRun(l.ctx, "r", nil), catalog.ErrState)

		l.must(l.EndRun(l.ctx, "r", catalog.Incomplete, "stopped", catalog.HaltCancelled, true))
		l.must(l.EndRun(l.ctx, "r", catalog.Complete, "", "", false))
		run := l.run("r")
		l.same("ended", []any{run.State, run.Partial, run.Ended.IsZero()}, []any{catalog.Incomplete, true, false})
		l.fails(l.CancelRun(l.ctx, "r", ""), catalog.ErrState)

		l.must(l.ReopenRun(l.ctx, "r", nil))
		l.same("reopened", l.summary("r"), catalog.TaskSummary{State: catalog.Running, Waiting: 2})
		tasks, err := l.Tasks(l.ctx, "r")
		l.must(err)
		l.same("endpoint", tasks[0].Endpoint, pricedEndpoint)

		l.fails(l.PauseRun(l.ctx, "missing", ""), catalog.ErrNotFound)
		l.fails(l.SetProgress(l.ctx, "missing", nil), catalog.ErrNotFound)
		_, err = l.RunTasks(l.ctx, "missing")
		l.fails(err, catalog.ErrNotFound)
	})
}
