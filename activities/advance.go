package activities

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// resultsPerStep bounds one step's memory and time.
	resultsPerStep = 500
	parallelIO     = 8
)

// held is a run's latest checkpoint. Whoever reads or changes it holds its lock.
type held struct {
	sync.Mutex
	key        string
	checkpoint *audit.Checkpoint
	committed  bool
}

// hold locks the checkpoint with this key, loading it if it is not the one in memory.
func (d *Deps) hold(ctx context.Context, step Step) (*held, error) {
	entry, _ := d.checkpoints.LoadOrStore(step.Run, &held{})
	h := entry.(*held)
	h.Lock()
	if h.key != step.Checkpoint {
		checkpoint, err := audit.LoadCheckpoint(ctx, d.Store, step.Checkpoint)
		if err != nil {
			h.Unlock()
			return nil, err
		}
		h.key, h.checkpoint, h.committed = step.Checkpoint, checkpoint, false
	}
	return h, nil
}

// checkpoint stores a plan under a key of its own.
func (d *Deps) checkpoint(ctx context.Context, checkpoint *audit.Checkpoint, done bool) (Step, error) {
	run := checkpoint.State.Run
	key := keys.Run(run, audit.StateObjects+NewRunID())
	if err := blob.PutJSON(ctx, d.Store, key, checkpoint); err != nil {
		return Step{}, err
	}
	d.checkpoints.Store(run, &held{key: key, checkpoint: checkpoint})
	return Step{Run: run, Checkpoint: key, Done: done}, nil
}

// Advance checks the results of the tasks that have ended, and runs the planner over them.
func (a *Activities) Advance(ctx context.Context, step Step) (Step, error) {
	defer heartbeat(ctx)()
	d := a.d
	h, err := d.hold(ctx, step)
	if err != nil {
		return step, err
	}
	defer h.Unlock()
	state := h.checkpoint.State
	tasks, err := d.Catalog.RunTasks(ctx, step.Run)
	if err != nil {
		return step, err
	}
	snap, err := d.Shelf.Get(ctx, state.Repo, state.Snapshot)
	if err != nil {
		return step, err
	}
	ended := tasks.Unabsorbed[:min(len(tasks.Unabsorbed), resultsPerStep)]
	next := &audit.Checkpoint{State: state, Previous: step.Checkpoint}
	results := make([]task.Result, len(ended))
	for _, done := range ended {
		next.Absorbed = append(next.Absorbed, done.ID)
	}
	err = each(ctx, ended, func(ctx context.Context, i int, done catalog.DoneTask) (err error) {
		results[i], err = d.Collect(ctx, step.Run, snap, done)
		return err
	})
	if err != nil {
		return step, err
	}
	stalled := len(ended) == 0 && tasks.Runnable()+tasks.Parked == 0
	h.key = "" // the state is about to differ from what that key holds
	next.Launches = plan.Step(state, snap, results, stalled)
	return d.checkpoint(ctx, next, len(state.Open()) == 0 || stalled && len(next.Launches) == 0)
}

func each[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelIO)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

// Collect returns a task's result once it has passed the worker's checks again, and keeps its
// receipts where no worker can write. A result that does not pass is a failure.
func (d *Deps) Collect(ctx context.Context, run string, snap *snapshot.Snapshot, done catalog.DoneTask) (task.Result, error) {
	if done.Failure != "" {
		return task.Failed(done.ID, task.WorkerLost, done.Failure), nil
	}
	spec, err := blob.GetJSON[task.Spec](ctx, d.Store, keys.Task(run, done.ID))
	if err != nil {
		return task.Result{}, err
	}
	result, err := blob.GetJSON[task.Result](ctx, d.Store, keys.Result(run, done.ID, done.Epoch))
	if errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrCorrupt) {
		return task.Failed(done.ID, task.WorkerLost, "its result is missing from the object store, or damaged"), nil
	}
	if err == nil {
		err = task.CheckFormat("the result of "+done.ID, result.Format)
	}
	if result.ID = done.ID; err != nil || result.Failure != nil {
		return result, err
	}
	if problem := recheck(&spec, snap, &result); problem != "" {
		return task.Failed(done.ID, task.Invalid, "the coordinator refused the worker's result: "+contract.Clip(contract.Plain(problem), 200)), nil
	}
	for _, receipt := range result.Evidence.Receipts {
		if err := blob.PutJSON(ctx, d.Store, keys.Receipt(spec.Repo, receipt.ID), receipt); err != nil {
			return result, err
		}
	}
	return result, nil
}

func recheck(spec *task.Spec, snap *snapshot.Snapshot, result *task.Result) string {
	problems := task.Check(spec, snap, result)
	for i, receipt := range result.Evidence.Receipts {
		if receipt.ID != task.ReceiptID(spec.ID, i+1) {
			problems = append(problems, fmt.Sprintf("receipt %q is not this agent's", receipt.ID))
		}
	}
	if len(problems) == 0 && len(task.Unreplayed(spec, result)) > 0 {
		return "a confirmation was not replayed"
	}
	if len(problems) == 0 {
		return task.Untried(spec, snap, result)
	}
	return problems[0]
}
