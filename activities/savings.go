package activities

import (
	"context"
	"slices"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
)

// recordCost keeps what the estimate of carry-over's savings needs. An audit that stopped early,
// or looked only at a change, is cheap for another reason, and is left out.
func (d *Deps) recordCost(ctx context.Context, p Published) error {
	r := p.Request
	if p.Run.State != catalog.Complete || r.Profile == contract.ProfileScan || r.Diff != "" || r.Deepen {
		return nil
	}
	kind := audit.Request{Profile: r.Profile, Scope: r.Scope, Exclude: r.Exclude, Budget: r.Budget}.Key()
	carried := slices.ContainsFunc(p.Result.Ledger, func(u contract.Unit) bool { return u.CarriedFrom != "" })
	return d.Catalog.RecordAuditCost(ctx, p.Run, kind, carried)
}
