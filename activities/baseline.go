package activities

import (
	"context"

	"github.com/auditfleet/auditfleet/internal/task"
)

// BaselineKind is the kind of a run in which one agent reviews a repository alone. Its input is the scope.
const BaselineKind = "baseline"

// StepBaseline takes a baseline one step on, and reports whether its run has ended.
func (a *Activities) StepBaseline(ctx context.Context, run string) (bool, error) {
	return playErrand(ctx, a.d, run, func(ctx context.Context, e *Errand, scope []string) (*task.Flaws, error) {
		result, err := e.Agent(ctx, task.Baseline, func() (task.Spec, error) {
			return task.Spec{Materials: []task.Material{{Name: task.MaterialMap, Text: e.Snapshot.Map(focusMapBytes)}},
				Assignment: task.Assignment{Files: scope}}, nil
		})
		return result.Flaws, err
	})
}
