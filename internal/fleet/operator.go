package fleet

import (
	"context"
	"errors"
	"io"

	"go.temporal.io/api/serviceerror"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/workflows"
)

// Backup writes a backup of the embedded stores. It holds every team's source, so no token gets one.
func (s *Service) Backup(ctx context.Context, who access.Principal, w io.Writer) error {
	if !who.Local {
		return fault.Forbidden.New("a backup is taken on the coordinator's own machine, without --server")
	}
	if s.WriteBackup == nil {
		return fault.Invalid.New("this coordinator's database or object store is external, so a backup of its folder would restore nothing: see docs/operations.md")
	}
	return s.WriteBackup(ctx, w)
}

// Reindex rebuilds what the catalog lacks of the run index, from the object store.
func (s *Service) Reindex(ctx context.Context, who access.Principal, _ None) (activities.Reindexed, error) {
	if err := who.Require(access.Administer); err != nil {
		return activities.Reindexed{}, err
	}
	return s.Deps.Reindex(ctx, func(run string) error {
		err := s.Temporal.TerminateWorkflow(ctx, workflows.RunID(run), "", "the run index was rebuilt")
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
			return nil
		}
		return err
	})
}
