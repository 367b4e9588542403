package workflows

import (
	"errors"

	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/auditfleet/auditfleet/activities"
)

func registerVariants(r worker.WorkflowRegistry) {
	r.RegisterWorkflow(Variants)
	r.RegisterWorkflow(Grouping)
}

// Variants has one agent write searches for a finding's mistake, code run them over many
// repositories, and an audit of each repository with hits verify those. The audits outlive it.
func Variants(ctx workflow.Context, run string) error {
	hunted := errand(ctx, run, do.StepVariants)
	if workflow.IsContinueAsNewError(hunted) {
		return hunted
	}
	var moves activities.SweepMoves
	err := workflow.ExecuteActivity(working(ctx), do.VariantAudits, run).Get(ctx, &moves.Launch)
	launchAudits(ctx, moves)
	return errors.Join(hunted, err)
}

// Grouping has agents judge short lists of similar findings, a few lists each.
func Grouping(ctx workflow.Context, run string) error { return errand(ctx, run, do.StepGrouping) }
