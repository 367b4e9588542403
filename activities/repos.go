package activities

import (
	"context"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/checkout"
)

type forgeCache struct{}

func (d *Deps) credential(context.Context, audit.Repository) (*checkout.Credential, error) {
	return nil, nil
}
