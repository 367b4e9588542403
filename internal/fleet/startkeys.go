package fleet

import (
	"context"
	"errors"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/catalog"
)

// openOnce gives a repeated idempotency key the run of its first use, and then changes nothing: a
// late retry neither pays again nor cancels the run that has since taken that one's place.
func (s *Service) openOnce(ctx context.Context, order activities.Order) (activities.Opened, error) {
	key := order.Run.IdempotencyKey
	if key == "" {
		return s.Open(ctx, order)
	}
	if run, err := s.Catalog.RunByKey(ctx, key); !errors.Is(err, catalog.ErrNotFound) {
		return activities.Opened{Run: run}, err
	}
	opened, err := s.Open(ctx, order)
	if err == nil && opened.Continued {
		err = s.Catalog.JoinRun(ctx, key, opened.Run.ID)
	}
	return opened, err
}
