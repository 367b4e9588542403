package fleet

import (
	"context"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/task"
)

// StartBaseline has one agent, on the hunters' model, review what the order would audit.
func (s *Service) StartBaseline(ctx context.Context, who access.Principal, order AuditOrder) (Started, error) {
	options := audit.Options{Ref: order.Ref, Scope: order.Scope, Exclude: order.Exclude, MaxCost: order.MaxCost}
	request, err := s.errandRequest(ctx, who, order.Subject, options, task.Hunter)
	if err != nil {
		return Started{}, err
	}
	request.Models[task.Baseline] = request.Models[task.Hunter]
	return startErrand(ctx, s, who, catalog.Run{Kind: activities.BaselineKind}, request, request.Scope)
}

// BaselineResult is a baseline's run, with its unverified claims once it has made them.
type BaselineResult struct {
	Run    Run         `json:"run"`
	Claims *task.Flaws `json:"claims,omitempty"`
}

// GetBaseline returns how a baseline stands.
func (s *Service) GetBaseline(ctx context.Context, who access.Principal, ref RunRef) (result BaselineResult, err error) {
	result.Run, result.Claims, err = errandOutcome[task.Flaws](ctx, s, who, activities.BaselineKind, ref.ID)
	return result, err
}
