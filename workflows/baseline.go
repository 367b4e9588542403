package workflows

import "go.temporal.io/sdk/workflow"

// Baseline has one agent review a whole repository, for an evaluation to compare an audit with.
func Baseline(ctx workflow.Context, run string) error { return errand(ctx, run, do.StepBaseline) }
