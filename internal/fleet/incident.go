package fleet

import (
	"context"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/contract"
)

// FleetPause says why the fleet is paused.
type FleetPause struct {
	Reason string `json:"reason,omitempty"`
}

// PauseFleet lets the calls in flight finish, and admits no more until ResumeFleet. It survives restarts.
func (s *Service) PauseFleet(ctx context.Context, who access.Principal, pause FleetPause) (None, error) {
	if err := who.Require(access.Administer); err != nil {
		return None{}, err
	}
	reason := strings.TrimSuffix("paused by "+who.Name+": "+contract.Clip(contract.Plain(pause.Reason), 500), ": ")
	return None{}, s.Catalog.PauseFleet(ctx, reason)
}

// ResumeFleet lifts the fleet's pause.
func (s *Service) ResumeFleet(ctx context.Context, who access.Principal, _ None) (None, error) {
	if err := who.Require(access.Administer); err != nil {
		return None{}, err
	}
	return None{}, s.Catalog.ResumeFleet(ctx)
}
