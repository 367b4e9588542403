package workflows

import (
	"context"

	"go.temporal.io/sdk/workflow"
)

// errand is the workflow of a run that calls on one agent at a time. Step is the activity that
// takes in what has ended, starts the next agent, and reports whether the run is over.
func errand(ctx workflow.Context, run string, step func(context.Context, string) (bool, error)) error {
	drain(ctx)
	err := stepErrand(ctx, run, step)
	drain(ctx)
	if err == nil || workflow.IsContinueAsNewError(err) {
		return err
	}
	return fail(ctx, run, err)
}

func stepErrand(ctx workflow.Context, run string, step func(context.Context, string) (bool, error)) error {
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		var ended bool
		if err := workflow.ExecuteActivity(working(ctx), step, run).Get(ctx, &ended); err != nil || ended {
			return err
		}
		_, err := await(ctx, run, func(ctx workflow.Context) workflow.Future {
			return workflow.ExecuteActivity(ctx, do.AwaitErrand, run)
		})
		if err != nil {
			return err
		}
	}
	return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, run)
}
