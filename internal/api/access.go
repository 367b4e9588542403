package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations on tokens, the audit log and transcripts.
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
	LoggedDecisions = Operation[fleet.LogQuery, fleet.Page[catalog.LoggedDecision]]{http.MethodGet, "/audit-log/decisions",
		"List the triage decisions of some days", (*fleet.Service).LoggedDecisions}
	RunAgents = Operation[fleet.RunRef, fleet.Page[fleet.RunAgent]]{http.MethodGet, "/runs/{id}/agents",
		"List a run's agents", (*fleet.Service).RunAgents}
	Transcript = Operation[fleet.TranscriptRef, fleet.Transcript]{http.MethodGet, "/runs/{id}/agents/{agent}",
		"Read an agent's conversation, which the audit log records", (*fleet.Service).Transcript}
)

func accessRoutes() []Route {
	return []Route{CreateToken.Route(), ListTokens.Route(), RevokeToken.Route(), AuditLog.Route(), LoggedCoverage.Route(),
		LoggedDecisions.Route(), RunAgents.Route(), Transcript.Route(), {
			Method: http.MethodPut, Path: bundlePath, Summary: "Upload the dependencies of a lockfile, as a tar.gz",
			In: reflect.TypeFor[fleet.BundleRef](), Out: reflect.TypeFor[fleet.BundleRef](), Consumes: bundleType, Serve: receiveBundle,
		}}
}

const (
	bundlePath = "/repos/{id}/bundles/{lockfile}"
	bundleType = "application/gzip"
)

func receiveBundle(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request) error {
	var ref fleet.BundleRef
	if err := Parameters(r, bundlePath, &ref); err != nil {
		return err
	}
	ref, err := s.UploadBundle(r.Context(), who, ref, http.MaxBytesReader(w, r.Body, fleet.MaxBundleUpload))
	if err == nil {
		writeJSON(w, http.StatusOK, ref)
	}
	return err
}

// UploadBundle sends a tar.gz of dependencies.
func UploadBundle(ctx context.Context, c *Client, ref fleet.BundleRef, bundle io.Reader) error {
	path := strings.NewReplacer("{id}", url.PathEscape(ref.ID), "{lockfile}", url.PathEscape(ref.Lockfile)).Replace(bundlePath)
	answer, err := c.Do(ctx, http.MethodPut, path, bundleType, bundle)
	if err != nil {
		return err
	}
	return answer.Close()
}
