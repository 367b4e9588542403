package workflows

import (
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func registerAssistance(r worker.WorkflowRegistry) {
	r.RegisterWorkflow(Ask)
	r.RegisterWorkflow(Fix)
}

// Ask has one agent answer a question about a repository.
func Ask(ctx workflow.Context, run string) error { return errand(ctx, run, do.StepAsk) }

// Fix has one agent patch a finding, code check the patch, and another agent review it.
func Fix(ctx workflow.Context, run string) error { return errand(ctx, run, do.StepFix) }
