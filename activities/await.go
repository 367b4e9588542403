package activities

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/task"
)

// A step costs time in proportion to the ledger, so a busy run gathers results for a while first.
const (
	gatherPerUnit = 200 * time.Microsecond
	gatherPerTask = 5 * time.Millisecond
	gatherAtMost  = 2 * time.Second
)

// Standing is why a wait ended. With no field set, the planner has something to do.
type Standing struct {
	Cancelled bool `json:"cancelled,omitempty"`
	// ParkedUntil is set when every task that could go on must wait until then.
	ParkedUntil time.Time `json:"parked_until,omitzero"`
}

// Await hands the step's new tasks to the queue, and waits until the run can move.
func (a *Activities) Await(ctx context.Context, step Step) (Standing, error) {
	defer heartbeat(ctx)()
	h, err := a.d.hold(ctx, step)
	if err != nil {
		return Standing{}, err
	}
	units := len(h.checkpoint.State.Units)
	err = a.d.commit(ctx, h)
	h.Unlock()
	if err != nil {
		return Standing{}, err
	}
	tasks, standing, err := a.d.Wait(ctx, step.Run)
	if busy := tasks.Runnable(); busy > 0 {
		select {
		case <-time.After(min(gatherAtMost, time.Duration(units)*gatherPerUnit+time.Duration(busy)*gatherPerTask)):
		case <-ctx.Done():
		}
	}
	return standing, err
}

// Wait returns once some of a run's tasks have ended, or none can run.
func (d *Deps) Wait(ctx context.Context, run string) (catalog.TaskSummary, Standing, error) {
	for {
		tasks, err := d.Dispatcher.Await(ctx, run)
		switch {
		case err != nil || len(tasks.Unabsorbed) > 0:
			return tasks, Standing{}, err
		case tasks.State == catalog.Cancelling || tasks.State.Ended():
			return tasks, Standing{Cancelled: true}, nil
		case tasks.State == catalog.Running && tasks.Runnable() == 0:
			return tasks, Standing{ParkedUntil: tasks.Until.Time}, nil
		}
	}
}

// Wake lets the tasks go on whose wait is over by the workflow's clock.
func (a *Activities) Wake(ctx context.Context, run string, now time.Time) error {
	return a.d.Catalog.Wake(ctx, run, now)
}

// commit makes a checkpoint take effect, now that the workflow has recorded it. The catalog names
// it first: a run resumed from the one before would never see the results that this one absorbs.
func (d *Deps) commit(ctx context.Context, h *held) error {
	if h.committed {
		return nil
	}
	checkpoint, state := h.checkpoint, h.checkpoint.State
	_, request, err := d.load(ctx, state.Run)
	if err != nil {
		return err
	}
	progress, err := json.Marshal(audit.Progress{Progress: state.Progress(), Checkpoint: h.key})
	if err == nil {
		err = d.Catalog.SetProgress(ctx, state.Run, progress)
	}
	if err == nil {
		err = d.Launch(ctx, state.Run, request, checkpoint.Launches)
	}
	if err == nil && len(checkpoint.Absorbed) > 0 {
		err = d.Catalog.Absorb(ctx, state.Run, checkpoint.Absorbed)
	}
	if err == nil && checkpoint.Previous != "" {
		err = d.Store.Delete(ctx, checkpoint.Previous)
	}
	h.committed = err == nil
	return err
}

// Launch stores the agents' specifications and enqueues them. Doing so twice changes nothing.
func (d *Deps) Launch(ctx context.Context, run string, request audit.Request, launches []plan.Launch) error {
	if len(launches) == 0 {
		return nil
	}
	tasks := make([]catalog.Task, len(launches))
	err := each(ctx, launches, func(ctx context.Context, i int, launch plan.Launch) (err error) {
		spec, role := launch.Spec, launch.Spec.Assignment.Role
		tasks[i] = catalog.Task{ID: spec.ID, Role: string(role), Endpoint: request.Models[role], Rank: launch.Rank,
			Verification: role.Judges() || !slices.Contains(task.AuditRoles, role), WantsSandbox: role.Runs() && role != task.Hunter}
		if record := spec.Assignment.Record; record != nil && record.Proof != nil {
			if spec.Assignment.Receipt, err = blob.GetJSON[*contract.Receipt](ctx, d.Store, keys.Receipt(spec.Repo, record.Proof.Receipt)); err != nil {
				return err
			}
		}
		return blob.PutJSON(ctx, d.Store, keys.Task(run, spec.ID), spec)
	})
	if err != nil {
		return err
	}
	return d.Catalog.Enqueue(ctx, run, tasks)
}
