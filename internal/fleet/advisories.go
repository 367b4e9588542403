package fleet

import (
	"context"
	"io"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// maxAdvisories is several times the size of a database of every ecosystem.
const maxAdvisories = 256 << 20

// GetAdvisories describes the advisory database.
func (s *Service) GetAdvisories(ctx context.Context, who access.Principal, _ None) (activities.AdvisoryStatus, error) {
	if err := who.Require(access.Read); err != nil {
		return activities.AdvisoryStatus{}, err
	}
	return s.AdvisoryStatus(ctx)
}

// PutAdvisories replaces the advisory database. Each repository's next run matches against it.
func (s *Service) PutAdvisories(ctx context.Context, who access.Principal, database io.Reader) (activities.AdvisoryStatus, error) {
	if err := who.Require(access.Administer); err != nil {
		return activities.AdvisoryStatus{}, err
	}
	data, err := io.ReadAll(io.LimitReader(database, maxAdvisories+1))
	if err != nil {
		return activities.AdvisoryStatus{}, fault.Invalid.Wrap(err)
	}
	if len(data) > maxAdvisories {
		return activities.AdvisoryStatus{}, fault.Invalid.New("the advisory database is over %d MiB: choose fewer ecosystems", maxAdvisories>>20)
	}
	return s.StoreAdvisories(ctx, data)
}
