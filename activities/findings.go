package activities

import (
	"context"

	"github.com/auditfleet/auditfleet/internal/plan"
)

func (d *Deps) standingTriage(context.Context, string) (map[string]plan.Triage, error) {
	return nil, nil
}

func (d *Deps) indexFindings(context.Context, Published) error { return nil }
