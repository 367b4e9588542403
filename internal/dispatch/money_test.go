package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
)

func TestEveryCallIsChargedOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		var bill atomic.Int64
		d := f.start()
		f.worker(queue.Worker{Name: "a", Slots: 7}, agent(3, &bill))
		f.worker(queue.Worker{Name: "b", Slots: 7}, agent(3, &bill))
		f.enqueue(catalog.Run{ID: "r"}, 40)
		_, done := f.drive(d, "r")
		want(t, "done tasks", len(done), 40)
		run := f.run("r")
		want(t, "bill", bill.Load(), 120*cost)
		want(t, "spent", run.Spent, 120*cost)
		want(t, "reserved", run.Reserved, 0)
		want(t, "calls", run.Calls, 120)
		want(t, "calls in flight", f.status(d).Governor[0].InFlight, 0)
	})
}

// Both coordinators insist on leading, and each has its own connections to the database.
func TestCapsHoldWith200AgentsAndTwoLeaders(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		const runCap, quota = 60 * worst, 80 * worst
		f.policy.Quotas = []catalog.Quota{{Team: "limited", USD: quota}}
		d := f.start()
		f.coordinator(catalogtest.Open(t, f.dsn), true)
		f.enqueue(catalog.Run{ID: "capped", MaxCost: runCap}, 100)
		f.enqueue(catalog.Run{ID: "one", Team: "limited"}, 50)
		f.enqueue(catalog.Run{ID: "two", Team: "limited"}, 50)
		var capped, limited atomic.Int64
		for i := range 4 {
			f.worker(queue.Worker{Name: fmt.Sprint(i), Slots: 50}, func(ctx context.Context, lease *queue.Lease) queue.Ending {
				if lease.Team == "" {
					return agent(5, &capped)(ctx, lease)
				}
				return agent(5, &limited)(ctx, lease)
			})
		}
		for run, code := range map[string]catalog.Halt{"capped": catalog.HaltCostCap, "one": catalog.HaltQuota, "two": catalog.HaltQuota} {
			if summary, _ := f.drive(d, run); len(summary.Halts) != 1 || summary.Halts[0].Code != code {
				t.Errorf("run %s has the halts %+v, want %s", run, summary.Halts, code)
			}
		}
		// Each limit is used to within one worst case, and not exceeded.
		for limit, bill := range map[int64]int64{runCap * catalog.SearchPercent / 100: capped.Load(), quota: limited.Load()} {
			if bill > limit || bill <= limit-worst {
				t.Errorf("the bill is %d under a limit of %d", bill, limit)
			}
		}
		want(t, "spent under the cap", f.run("capped").Spent, model.USD(capped.Load()))
		want(t, "spent under the quota", f.run("one").Spent+f.run("two").Spent, model.USD(limited.Load()))
	})
}

func TestCallWaitsForAReservationToSettle(t *testing.T) {
	f := onSQLite(t)
	f.start()
	_, next := f.puppet(queue.Worker{Name: "w", Slots: 2})
	f.enqueue(catalog.Run{ID: "r", MaxCost: worst + cost}, 2, func(_ int, task *catalog.Task) { task.Verification = true })
	first, second := next(), next()
	call := f.admit(first)
	short, cancel := context.WithTimeout(f.ctx, 100*time.Millisecond)
	defer cancel()
	if _, err := second.Admit(short, ask); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the second call did not wait: %v", err)
	}
	// The call that gave up is admitted now, unknown to its worker, whose ending must disown it.
	f.must(first.Settle(f.ctx, settlement(call)))
	f.eventually("the second admission", func() bool { return f.run("r").Reserved == worst })
	second.end <- queue.Done{}
	f.eventually("the ending", func() bool { return f.summary("r").Done == 1 })
	want(t, "spent", f.run("r").Spent, cost)
	want(t, "reserved", f.run("r").Reserved, 0)
}

func TestTasksWaitingForMoneyYieldTheirSlots(t *testing.T) {
	f := onSQLite(t)
	f.timeout = time.Second
	f.policy.Quotas = []catalog.Quota{{Team: "poor", USD: worst}}
	d := f.start()
	var admitted atomic.Bool
	f.worker(queue.Worker{Name: "w", Slots: 4}, func(ctx context.Context, lease *queue.Lease) queue.Ending {
		if lease.Team != "poor" {
			return queue.Done{}
		}
		if _, err := lease.Admit(ctx, ask); err == nil {
			admitted.Store(true)
			<-ctx.Done()
		}
		return queue.Release{}
	})
	f.enqueue(catalog.Run{ID: "poor", Team: "poor"}, 20)
	f.eventually("a full worker", func() bool { return admitted.Load() && f.summary("poor").Leased == 4 })
	f.enqueue(catalog.Run{ID: "rich", Team: "rich"}, 5)
	_, done := f.drive(d, "rich")
	want(t, "done tasks", len(done), 5)
}

func TestImplausibleTokenCounts(t *testing.T) {
	f := onSQLite(t)
	f.start()
	_, next := f.puppet(queue.Worker{Name: "w", Slots: 1})
	f.enqueue(catalog.Run{ID: "r"}, 1)
	lease := next()
	if _, err := lease.Admit(f.ctx, queue.Ask{PromptBound: -1}); err == nil || !strings.Contains(err.Error(), "token counts") {
		t.Errorf("a negative bound gave %v", err)
	}
	negative := settlement(f.admit(lease))
	negative.Usage.Output = -5000
	f.must(lease.Settle(f.ctx, negative))
	want(t, "spent", f.run("r").Spent, worst)
	if err := lease.Settle(f.ctx, settlement("unknown")); !errors.Is(err, queue.ErrRefused) {
		t.Errorf("settling an unknown call gave %v", err)
	}
}
