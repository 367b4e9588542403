package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/auditfleet/auditfleet/activities"
)

// maxQueuedPause bounds the pause between looks at a run that cannot begin yet.
const maxQueuedPause = time.Minute

// Audit takes a run through the six phases. It starts from a step with only Run set.
//
// The planner decides which agents come next: reconnaissance, waves of hunters and critics, and
// alongside them mergers, verifiers and checkers. The workflow makes each of its steps durable,
// and owns every long wait. However many agents a step starts, it adds the same few events.
func Audit(ctx workflow.Context, step activities.Step) error {
	drain(ctx)
	err := audit(ctx, step)
	drain(ctx)
	if err == nil || workflow.IsContinueAsNewError(err) {
		return err
	}
	return fail(ctx, step.Run, err)
}

func audit(ctx workflow.Context, step activities.Step) (err error) {
	for pause := 200 * time.Millisecond; !step.Done; {
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, Audit, step)
		}
		if step.Checkpoint != "" {
			step, err = advance(ctx, step)
		} else if err = workflow.ExecuteActivity(working(ctx), do.Prepare, step.Run).Get(ctx, &step); err == nil && step.Queued {
			err, pause = sleep(ctx, pause), min(2*pause, maxQueuedPause)
		}
		if err != nil {
			return err
		}
	}
	if step.Checkpoint == "" {
		return nil // refused
	}
	return workflow.ExecuteActivity(working(ctx), do.Publish, step).Get(ctx, nil)
}

// advance lets the step's agents work, and then plans the next step or sleeps out a long wait.
func advance(ctx workflow.Context, step activities.Step) (activities.Step, error) {
	standing, err := await(ctx, step.Run, func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(ctx, do.Await, step)
	})
	switch {
	case err != nil || standing == nil:
		return step, err
	case standing.Cancelled:
		step.Done = true
		return step, nil
	}
	var next activities.Step
	err = workflow.ExecuteActivity(working(ctx), do.Advance, step).Get(ctx, &next)
	return next, err
}

// await runs an activity that waits for a run's tasks. It returns nil when the caller should wait
// again: after a signal, or after sleeping out a provider's limit while holding no worker.
func await(ctx workflow.Context, run string, start func(workflow.Context) workflow.Future) (*activities.Standing, error) {
	future, woken := unlessWoken(waiting(ctx), start)
	if woken {
		return nil, nil
	}
	var standing activities.Standing
	if err := future.Get(ctx, &standing); err != nil || standing.ParkedUntil.IsZero() {
		return &standing, err
	}
	if err := sleep(ctx, standing.ParkedUntil.Sub(workflow.Now(ctx))); err != nil {
		return nil, err
	}
	return nil, workflow.ExecuteActivity(working(ctx), do.Wake, run, workflow.Now(ctx)).Get(ctx, nil)
}

// fail ends the run in the catalog, so that nobody waits for a workflow that is gone.
func fail(ctx workflow.Context, run string, cause error) error {
	reason := cause.Error()
	var application *temporal.ApplicationError
	if errors.As(cause, &application) {
		reason = application.Message()
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return errors.Join(cause, workflow.ExecuteActivity(waiting(ctx), do.Fail, run, reason).Get(ctx, nil))
}
