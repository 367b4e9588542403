package workflows

import (
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/auditfleet/auditfleet/activities"
)

const (
	// SweepQueue is the Temporal task queue of sweeps. Only a serving coordinator polls it, so that a
	// single command on the same data folder never starts one.
	SweepQueue = "auditfleet-sweeps"
	// sweepHistory is how many events a sweep gathers before it continues as new. A short history is
	// quick to replay after a crash, and keeps its children far below Temporal's limit.
	sweepHistory = 1000
)

// SweepID is the id of the workflow of a sweep that a person starts.
func SweepID(sweep string) string { return "sweep/" + sweep }

// RegisterSweeps adds the workflows of SweepQueue.
func RegisterSweeps(r worker.WorkflowRegistry) { r.RegisterWorkflow(Sweep) }

// Sweep audits many repositories, each in a child workflow, until every one is accounted for.
//
// The catalog holds the list and each outcome, so the workflow's size does not grow with the fleet.
// The children outlive it when it continues as new, and a child's failure is only an outcome.
func Sweep(ctx workflow.Context, step activities.SweepStep) error {
	if step.ID == "" {
		err := workflow.ExecuteActivity(working(ctx), do.BeginSweep, step.Name, workflow.GetInfo(ctx).WorkflowExecution.ID).Get(ctx, &step.ID)
		if err != nil || step.ID == "" {
			return err
		}
	}
	for workflow.GetInfo(ctx).GetCurrentHistoryLength() < sweepHistory {
		drain(ctx)
		future, woken := unlessWoken(waiting(ctx), func(ctx workflow.Context) workflow.Future {
			return workflow.ExecuteActivity(ctx, do.AdvanceSweep, step)
		})
		if woken {
			continue
		}
		var moves activities.SweepMoves
		if err := future.Get(ctx, &moves); err != nil || moves.Done {
			return err
		}
		for _, run := range moves.Wake {
			_ = workflow.SignalExternalWorkflow(ctx, RunID(run), "", WakeSignal, nil).Get(ctx, nil) // one that has closed needs none
		}
		if step.Launched = launchAudits(ctx, moves); len(step.Launched) < len(moves.Launch) {
			if err := sleep(ctx, time.Second); err != nil {
				return err
			}
		}
	}
	drain(ctx)
	return workflow.NewContinueAsNewError(ctx, Sweep, step)
}

// launchAudits starts the runs' workflows, and returns the runs that now have one. A reopened run
// whose last workflow has not quite closed is left for the next step.
func launchAudits(ctx workflow.Context, moves activities.SweepMoves) (launched []string) {
	children := make([]workflow.ChildWorkflowFuture, len(moves.Launch))
	for i, run := range moves.Launch {
		options := workflow.ChildWorkflowOptions{WorkflowID: RunID(run), TaskQueue: RunQueue,
			ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE}
		children[i] = workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), Audit, activities.Step{Run: run})
	}
	for i, run := range moves.Launch {
		err := children[i].GetChildWorkflowExecution().Get(ctx, nil)
		if temporal.IsWorkflowExecutionAlreadyStartedError(err) && !slices.Contains(moves.Reopened, run) {
			err = workflow.SignalExternalWorkflow(ctx, RunID(run), "", WakeSignal, nil).Get(ctx, nil)
		}
		if err == nil {
			launched = append(launched, run)
		}
	}
	return launched
}
