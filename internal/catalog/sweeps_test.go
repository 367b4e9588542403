package catalog_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
)

// planSweep starts a sweep with one repository for each letter, which is its team.
func (l *ledger) planSweep(id string, window int, teams string) {
	_, err := l.CreateSweep(l.ctx, catalog.Sweep{ID: id, Name: id, MaxParallel: window})
	l.must(err)
	var items []catalog.SweepItem
	for i, team := range teams {
		items = append(items, catalog.SweepItem{Repo: fmt.Sprintf("%c%d", team, i), Team: string(team)})
	}
	l.must(l.PlanSweep(l.ctx, id, "", items))
}

func (l *ledger) fillSweep(id string) (open []string) {
	l.must(l.FillSweep(l.ctx, id, l.quotas))
	items, err := l.OpenItems(l.ctx, id)
	l.must(err)
	for _, item := range items {
		open = append(open, item.Repo)
	}
	return open
}

func TestLimitedTeamsNeverFillASweepsWindow(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.quotas = []catalog.Quota{{Team: "a", Agents: 3}, {Team: "a", Agents: 1}, {Team: "a", Agents: 2}}
		l.planSweep("agents", 4, "aaaabb")
		l.same("with one agent", l.fillSweep("agents"), []string{"a0", "b4", "b5"})

		l.planSweep("money", 3, "ppppppqq")
		l.same("at first", l.fillSweep("money"), []string{"p0", "p1", "p2"})
		for _, repo := range []string{"p0", "p1", "p2"} {
			l.must(l.SettleItem(l.ctx, "money", repo, catalog.ItemOutOfQuota, "", ""))
		}
		l.same("out of quota", l.fillSweep("money"), []string{"p3", "q6", "q7"})
		l.must(l.SettleItem(l.ctx, "money", "q6", catalog.ItemComplete, "", ""))
		l.same("when nobody else waits", l.fillSweep("money"), []string{"p3", "p4", "q7"})
	})
}

func TestASweepsSummarySurvivesAPurge(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.must(l.SyncRepos(l.ctx, nil, []catalog.Repo{{ID: "a0", Name: "Acme/A_0", Team: "a"}, {ID: "b1", Name: "acme/ab0", Team: "b"}}))
		l.planSweep("s", 2, "ab")
		l.fillSweep("s")
		if joined, err := l.CreateSweep(l.ctx, catalog.Sweep{ID: "other", Name: "s"}); err != nil || joined.ID != "s" {
			t.Fatalf("a second start gave %q, %v", joined.ID, err)
		}
		run, err := l.CreateRun(l.ctx, catalog.Run{ID: "r", Kind: "audit", Repo: "a0", Team: "a", Origin: catalog.FromSweep, Tracked: true}, nil)
		l.must(err)
		l.must(l.SteerSweep(l.ctx, "s", catalog.SweepPaused, ""))
		l.must(l.SetItemRun(l.ctx, "s", "a0", run, false))
		open, err := l.OpenItems(l.ctx, "s")
		l.must(err)
		l.same("a run opened during a pause", open[0].RunState, catalog.Paused)
		if err := l.PurgeRepo(l.ctx, "a0"); !errors.Is(err, catalog.ErrState) {
			t.Fatalf("a purge under an open run gave %v", err)
		}
		l.must(l.EndRun(l.ctx, "r", catalog.Complete, "", "", false))
		found, err := l.Repos(l.ctx, catalog.RepoFilter{Search: "a_0", Coverage: catalog.FullyExamined})
		l.must(err)
		l.same("examined repositories", len(found), 1)

		l.must(l.PurgeRepo(l.ctx, "a0"))
		if _, err := l.Run(l.ctx, "r"); !errors.Is(err, catalog.ErrNotFound) {
			t.Errorf("after a purge its run gives %v", err)
		}
		l.must(l.SettleItem(l.ctx, "s", "b1", catalog.ItemCancelled, "", ""))
		l.must(l.EndSweep(l.ctx, "s", catalog.SweepFinished))
		sweep, err := l.Sweep(l.ctx, "s")
		l.must(err)
		totals, err := l.SweepTotals(l.ctx, sweep, nil)
		l.must(err)
		l.same("totals", totals, []catalog.SweepTotal{{Outcome: catalog.ItemCancelled, Repos: 2}})
	})
}

func TestOnlyARunWithoutProgressIsStuck(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		for _, id := range []string{"idle", "paused", "busy"} {
			_, err := l.CreateRun(l.ctx, catalog.Run{ID: id, Kind: "audit", Repo: id, Origin: catalog.FromSweep}, nil)
			l.must(err)
		}
		l.must(l.PauseRun(l.ctx, "paused", ""))
		since := time.Now().Add(time.Millisecond)
		time.Sleep(2 * time.Millisecond)
		l.must(l.SetProgress(l.ctx, "busy", []byte("{}")))
		stuck, err := l.StuckRuns(l.ctx, since)
		if l.must(err); len(stuck) != 1 || stuck[0].ID != "idle" {
			t.Errorf("stuck: %+v", stuck)
		}
	})
}

func TestTwoCoordinatorsTakeANoticeOrChoreOnce(t *testing.T) {
	t.Parallel()
	catalogtest.EachDSN(t, func(t *testing.T, dsn string) {
		var notices, chores atomic.Int32
		var group sync.WaitGroup
		for _, c := range []*catalog.Catalog{catalogtest.Open(t, dsn), catalogtest.Open(t, dsn)} {
			group.Go(func() {
				for i := range 10 {
					name := fmt.Sprint(i)
					posted := c.PostNotices(t.Context(), []catalog.Notice{{ID: name, Receiver: "r"}})
					notice, err := c.TakeNotice(t.Context(), time.Hour)
					if err == nil {
						notices.Add(1)
						err = c.RescheduleNotice(t.Context(), notice, time.Time{}, "")
					} else if errors.Is(err, catalog.ErrNotFound) {
						err = nil
					}
					due, taken := c.TakeChore(t.Context(), name, time.Hour)
					if due {
						chores.Add(1)
					}
					if err := errors.Join(posted, err, taken); err != nil {
						t.Error(err)
					}
				}
			})
		}
		if group.Wait(); notices.Load() != 10 || chores.Load() != 10 {
			t.Errorf("of 10 each, %d notices and %d chores were taken", notices.Load(), chores.Load())
		}
	})
}

// BenchmarkSweepStep gives one repository its turn and its outcome, in a sweep of 10,000.
func BenchmarkSweepStep(b *testing.B) {
	c, ctx := catalogtest.SQLite(b), b.Context()
	items := make([]catalog.SweepItem, 10_000)
	for i := range items {
		items[i] = catalog.SweepItem{Repo: fmt.Sprint(i), Team: fmt.Sprint(i % 25)}
	}
	_, err := c.CreateSweep(ctx, catalog.Sweep{ID: "s", MaxParallel: 32})
	err = errors.Join(err, c.PlanSweep(ctx, "s", "", items))
	for i := 0; err == nil && b.Loop(); i++ {
		err = errors.Join(c.FillSweep(ctx, "s", nil), c.SettleItem(ctx, "s", fmt.Sprint(i), catalog.ItemComplete, "", ""))
	}
	if err != nil {
		b.Fatal(err)
	}
}
