package api

import (
	"net/http"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations on tokens and the audit log.
var (
	CreateToken = Operation[fleet.TokenOrder, fleet.NewToken]{http.MethodPost, "/tokens",
		"Make a token, whose secret is shown this once", (*fleet.Service).CreateToken}
	ListTokens = Operation[fleet.TokenQuery, fleet.Page[catalog.Token]]{http.MethodGet, "/tokens",
		"List tokens", (*fleet.Service).ListTokens}
	RevokeToken = Operation[fleet.TokenRef, catalog.Token]{http.MethodPost, "/tokens/{id}/revoke",
		"Revoke a token, and end its browser sessions", (*fleet.Service).RevokeToken}
	AuditLog = Operation[fleet.LogQuery, fleet.Page[catalog.LogEntry]]{http.MethodGet, "/audit-log",
		"List the changes and transcript reads of some days", (*fleet.Service).AuditLog}
	LoggedCoverage = Operation[fleet.LogQuery, fleet.Page[catalog.EndedAudit]]{http.MethodGet, "/audit-log/coverage",
		"List the audits that ended on some days", (*fleet.Service).LoggedCoverage}
)

func accessRoutes() []Route {
	return []Route{CreateToken.Route(), ListTokens.Route(), RevokeToken.Route(), AuditLog.Route(), LoggedCoverage.Route()}
}
