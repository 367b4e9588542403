package fleet

import (
	"context"

	"github.com/auditfleet/auditfleet/internal/audit"
)

func (s *Service) configured(context.Context, string) (audit.Repository, bool, error) {
	return audit.Repository{}, false, nil
}

func (s *Service) confine(context.Context, *audit.Request) error { return nil }
