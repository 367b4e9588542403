package dispatch_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
)

func TestFiveHourWindowParksAndWakes(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		const window = 5 * time.Hour
		d := f.start()
		_, next := f.puppet(queue.Worker{Name: "w", Slots: 2})
		f.enqueue(catalog.Run{ID: "r"}, 3)
		first, second := next(), next()
		f.must(first.Settle(f.ctx, queue.Settlement{Call: f.admit(first), Class: model.Throttled, RetryAfter: window}))
		first.end <- queue.Park{For: window, Reason: "usage window"}
		f.eventually("parked tasks", func() bool { return f.summary("r").Parked == 2 })
		f.wantReleased(second)
		f.enqueue(catalog.Run{ID: "r"}, 4)
		summary, _ := f.drive(d, "r")
		want(t, "parked tasks", summary.Parked, 4)
		want(t, "reason", summary.ParkReason, "usage window")
		want(t, "wait", time.Until(summary.Until.Time).Round(time.Hour), window)
		want(t, "spent", f.run("r").Spent, 0)

		f.must(f.catalog.Wake(f.ctx, "r", summary.Until.Add(-time.Second)))
		want(t, "parked tasks after an early wake", f.summary("r").Parked, 4)
		f.must(f.catalog.Wake(f.ctx, "r", summary.Until.Time))
		for range 4 {
			lease := next()
			f.must(lease.Settle(f.ctx, settlement(f.admit(lease))))
			lease.end <- queue.Done{}
		}
		_, done := f.drive(d, "r")
		want(t, "done tasks", len(done), 4)
	})
}

func TestLongPauseParksWithoutItsWitness(t *testing.T) {
	f := onSQLite(t)
	d := f.start()
	_, next := f.puppet(queue.Worker{Name: "w", Slots: 1})
	f.enqueue(catalog.Run{ID: "r"}, 1)
	lease := next()
	f.must(lease.Settle(f.ctx, queue.Settlement{Call: f.admit(lease), Class: model.Throttled, RetryAfter: time.Hour}))
	lease.end <- queue.Release{}
	f.wantReleased(next())
	summary, _ := f.drive(d, "r")
	want(t, "parked tasks", summary.Parked, 1)
}

func TestPauseResumeAndCancel(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		f.timeout = time.Hour // nothing here may depend on a beat or on polling
		d := f.start()
		_, next := f.puppet(queue.Worker{Name: "w", Slots: 1})
		f.enqueue(catalog.Run{ID: "r"}, 2)
		lease := next()
		call := f.admit(lease)
		f.must(f.catalog.PauseRun(f.ctx, "r", "lunch"))
		f.must(lease.Settle(f.ctx, settlement(call)))
		f.wantReleased(lease)
		short, cancel := context.WithTimeout(f.ctx, 100*time.Millisecond)
		defer cancel()
		if summary, err := d.Await(short, "r"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Await returned for a paused run: %+v, %v", summary, err)
		}
		want(t, "waiting tasks", f.summary("r").Waiting, 2)

		f.must(f.catalog.ResumeRun(f.ctx, "r"))
		lease = next()
		want(t, "task", lease.Task, "t0")
		call = f.admit(lease)
		f.must(f.catalog.CancelRun(f.ctx, "r", "no longer wanted"))
		f.eventually("a cancelled handler", func() bool { return errors.Is(context.Cause(lease.ctx), queue.ErrReleased) })
		f.must(lease.Settle(lease.ctx, settlement(call)))
		summary, _ := f.drive(d, "r")
		want(t, "halts", summary.Halts[0], catalog.HaltCount{Code: catalog.HaltCancelled, Reason: "no longer wanted", Tasks: 2})
		want(t, "spent", f.run("r").Spent, 2*cost)
	})
}

func TestDrain(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		d := f.start()
		w, next := f.puppet(queue.Worker{Name: "w", Slots: 2, Drain: time.Minute})
		f.enqueue(catalog.Run{ID: "r"}, 3)
		finishing, unfinished := next(), next()
		call := f.admit(finishing)
		stopped := make(chan struct{})
		go func() { w.stop(); close(stopped) }()
		f.eventually("draining", func() bool { return f.status(d).Workers[0].Draining })
		f.wantReleased(unfinished)
		f.must(finishing.ctx.Err())
		f.must(finishing.Settle(finishing.ctx, settlement(call)))
		finishing.end <- queue.Done{}
		<-stopped
		summary := f.summary("r")
		want(t, "done tasks", summary.Done, 1)
		want(t, "waiting tasks", summary.Waiting, 2)
		want(t, "spent", f.run("r").Spent, cost)
		want(t, "workers", len(f.status(d).Workers), 0)
	})
}

func TestRejectedKeyHaltsTheRunUntilItHasASuccessor(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		d := f.start()
		f.worker(queue.Worker{Name: "w", Slots: 1}, func(_ context.Context, lease *queue.Lease) queue.Ending {
			if lease.Endpoint.Model == endpoint.Model {
				return queue.Halt{Code: queue.KeyRejected, Reason: "bad key"}
			}
			return queue.Done{}
		})
		f.enqueue(catalog.Run{ID: "r"}, 5)
		summary, _ := f.drive(d, "r")
		want(t, "halts", summary.Halts[0], catalog.HaltCount{Code: catalog.HaltKeyRejected, Reason: "bad key", Tasks: 5})
		f.must(f.catalog.EndRun(f.ctx, "r", catalog.Incomplete, "bad key", catalog.HaltKeyRejected, true))
		successor := endpoint
		successor.Model = "compatible/next"
		f.must(f.catalog.ReopenRun(f.ctx, "r", map[string]model.Endpoint{"hunter": successor}))
		_, done := f.drive(d, "r")
		want(t, "done tasks", len(done), 5)
	})
}
