package catalog_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/model"
)

// A token of this endpoint costs one model.USD, or a tenth of that from the cache.
var pricedEndpoint = model.Endpoint{
	Model: "compatible/test", BaseURL: "http://127.0.0.1:1",
	Prices: &model.Price{Input: 1e6, Output: 1e6, CacheWrite: 1e6, CacheRead: 1e5},
}

// ledger plays the dispatcher against a catalog.
type ledger struct {
	*catalog.Catalog
	t      *testing.T
	ctx    context.Context
	quotas []catalog.Quota
	serial int64
}

func eachLedger(t *testing.T, test func(*testing.T, *ledger)) {
	t.Parallel()
	catalogtest.Each(t, func(t *testing.T, c *catalog.Catalog) { test(t, &ledger{Catalog: c, t: t, ctx: t.Context()}) })
}

func (l *ledger) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *ledger) same(what string, got, want any) {
	l.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		l.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (l *ledger) fails(err, want error) {
	l.t.Helper()
	if !errors.Is(err, want) {
		l.t.Errorf("got the error %v, want %v", err, want)
	}
}

func (l *ledger) create(run catalog.Run) (catalog.Run, error) {
	run.Kind = "audit"
	if run.Repo == "" {
		run.Repo = "repo"
	}
	if run.Origin == "" {
		run.Origin = catalog.FromPerson
	}
	return l.CreateRun(l.ctx, run, l.quotas)
}

func (l *ledger) start(run catalog.Run) catalog.Run {
	l.t.Helper()
	run, err := l.create(run)
	l.must(err)
	return run
}

func (l *ledger) run(id string) catalog.Run {
	l.t.Helper()
	run, err := l.Run(l.ctx, id)
	l.must(err)
	return run
}

func (l *ledger) summary(run string) catalog.TaskSummary {
	l.t.Helper()
	summary, err := l.RunTasks(l.ctx, run)
	l.must(err)
	return summary
}

// take enqueues, offers and claims a task. It returns nil if the task did not get that far.
func (l *ledger) take(run string, task catalog.Task) *catalog.Lease {
	l.t.Helper()
	if task.Endpoint.Model == "" {
		task.Endpoint = pricedEndpoint
	}
	l.must(l.Enqueue(l.ctx, run, []catalog.Task{task}))
	offer := catalog.Offer{Run: run, Task: task.ID, Pool: "plain"}
	_, err := l.Queue(l.ctx, []catalog.Offer{offer}, l.quotas)
	l.must(err)
	l.serial++
	lease, err := l.Claim(l.ctx, offer, catalog.Holder{Worker: "w", Instance: "i", Claim: l.serial})
	l.must(err)
	return lease
}

func (l *ledger) reserve(lease *catalog.Lease, call string, worst int64) catalog.Verdict {
	l.t.Helper()
	verdict, err := l.Reserve(l.ctx, catalog.Reservation{Fence: lease.Fence, Call: call, PromptBound: worst}, l.quotas)
	l.must(err)
	return verdict
}

func (l *ledger) settle(call string, usage model.Usage) (first bool) {
	l.t.Helper()
	_, first, err := l.Settle(l.ctx, catalog.Settlement{Call: call, Usage: usage, UsageKnown: true, Billed: true, Succeeded: true, RequestID: "req-" + call})
	l.must(err)
	return first
}

func (l *ledger) end(lease *catalog.Lease, ending catalog.Ending) {
	l.t.Helper()
	ending.Fence = lease.Fence
	_, err := l.End(l.ctx, ending)
	l.must(err)
}

func TestReplicasOpenAndWriteAtOnce(t *testing.T) {
	t.Parallel()
	catalogtest.EachDSN(t, func(t *testing.T, dsn string) {
		var replicas sync.WaitGroup
		for i := range 4 {
			replicas.Go(func() {
				c, err := catalog.Open(t.Context(), dsn)
				if err != nil {
					t.Error(err)
					return
				}
				defer c.Close()
				l := &ledger{Catalog: c, ctx: t.Context(), quotas: []catalog.Quota{{Runs: 30}}}
				var writers sync.WaitGroup
				for j := range 20 {
					writers.Go(func() {
						if _, err := l.create(catalog.Run{ID: fmt.Sprint(i, "-", j)}); err != nil && !errors.Is(err, catalog.ErrQuota) {
							t.Error(err)
						}
					})
				}
				writers.Wait()
			})
		}
		replicas.Wait()
		runs, err := catalogtest.Open(t, dsn).Runs(t.Context(), catalog.RunFilter{})
		if err != nil || len(runs) != 30 || runs[0].Number != 30 {
			t.Fatalf("got %d runs and the error %v, want runs 1 to 30", len(runs), err)
		}
	})
}

// Half of the writes fail after they have inserted a row, among others that share their commit.
func TestFailedWriteLeavesNothingAndSparesOthers(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		l.start(catalog.Run{ID: "r"})
		var writers sync.WaitGroup
		for i := range 60 {
			writers.Go(func() {
				tasks := []catalog.Task{{ID: fmt.Sprint(i)}}
				if i%2 == 0 {
					tasks = append(tasks, catalog.Task{})
				}
				if err := l.Enqueue(l.ctx, "r", tasks); (err != nil) != (i%2 == 0) {
					t.Errorf("write %d: %v", i, err)
				}
			})
		}
		writers.Wait()
		l.same("tasks", l.summary("r").Waiting, 30)
	})
}

func direct(t *testing.T, dsn, statement string) {
	t.Helper()
	driver := "sqlite"
	if strings.HasPrefix(dsn, "postgres://") {
		driver = "pgx"
	}
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(statement); err != nil {
		t.Fatal(err)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	catalogtest.EachDSN(t, func(t *testing.T, dsn string) {
		catalogtest.Open(t, dsn)
		direct(t, dsn, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, TRUE)`)
		if _, err := catalog.Open(t.Context(), dsn); err == nil || !strings.Contains(err.Error(), "upgrade auditfleet") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestWritesResumeAfterPostgresDropsItsConnections(t *testing.T) {
	t.Parallel()
	dsn := catalogtest.Postgres(t)
	l := &ledger{Catalog: catalogtest.Open(t, dsn), t: t, ctx: t.Context()}
	l.start(catalog.Run{ID: "before"})
	direct(t, dsn, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	_, _ = l.create(catalog.Run{ID: "after"}) // may be the write that finds the connection dead
	l.same("number", l.start(catalog.Run{ID: "after"}).Number, 2)
}

func TestOpenSQLitePaths(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	odd := filepath.Join(dir, "my données?#%20.db")
	catalogtest.Open(t, odd)
	if info, err := os.Stat(odd + "-wal"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the journal is %v, %v; want a private file", info, err)
	}
	text := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(text, []byte(strings.Repeat("not a database\n", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, dsn := range []string{"", "mysql://db/fleet", filepath.Join(dir, "missing", "catalog.db"), text} {
		if _, err := catalog.Open(t.Context(), dsn); err == nil {
			t.Errorf("%q was opened", dsn)
		}
	}
}

func TestOneLeader(t *testing.T) {
	eachLedger(t, func(t *testing.T, l *ledger) {
		lead := func(holder string, force bool) bool {
			leads, err := l.Lead(l.ctx, holder, time.Hour, force)
			l.must(err)
			return leads
		}
		l.same("leaders", []bool{lead("a", false), lead("b", false), lead("a", false), lead("b", true), lead("a", false)},
			[]bool{true, false, true, true, false})
		l.must(l.Resign(l.ctx, "a"))
		l.same("after a deposed leader resigns", lead("c", false), false)
		l.must(l.Resign(l.ctx, "b"))
		l.same("after the leader resigns", lead("c", false), true)
	})
}
