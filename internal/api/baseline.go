package api

import (
	"net/http"

	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations on an evaluation's baseline.
var (
	StartBaseline = Operation[fleet.AuditOrder, fleet.Started]{http.MethodPost, "/baselines",
		"Have one agent review a repository alone, to compare an audit with", (*fleet.Service).StartBaseline}
	GetBaseline = Operation[fleet.RunRef, fleet.BaselineResult]{http.MethodGet, "/baselines/{id}",
		"Show a baseline's run, and its unverified claims", (*fleet.Service).GetBaseline}
)
