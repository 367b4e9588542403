package dispatch

import (
	"context"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
)

// Await blocks until the run's workflow has something to do, and returns how its tasks then stand:
// some are done and not absorbed, none can run, one more has parked, or the run has changed state.
// A paused run returns only for done tasks or a change of state. Await works on any coordinator.
func (d *Dispatcher) Await(ctx context.Context, run string) (catalog.TaskSummary, error) {
	changed := make(chan struct{}, 1)
	d.mu.Lock()
	d.awaiting[changed] = run
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.awaiting, changed)
	}()

	now, err := d.cfg.Catalog.RunTasks(ctx, run)
	for before, poll := now, time.Tick(d.pace); err == nil && !worthWaking(before, now); {
		select {
		case <-ctx.Done():
			return now, ctx.Err()
		case <-changed:
		case <-poll:
		}
		before = now
		now, err = d.cfg.Catalog.RunTasks(ctx, run)
	}
	return now, err
}

func worthWaking(before, now catalog.TaskSummary) bool {
	if len(now.Unabsorbed) > 0 || now.State != before.State {
		return true
	}
	return now.State != catalog.Paused && (now.Runnable() == 0 || now.Parked > before.Parked)
}
