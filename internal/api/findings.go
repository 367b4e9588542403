package api

import (
	"net/http"
	"reflect"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/reproduce"
)

// FindingsCSVPath takes the parameters of ListFindings.
const FindingsCSVPath = "/findings.csv"

// The operations on findings. Only what follows /findings/ is a finding's name, since a
// fingerprint can be any word.
var (
	ListFindings = Operation[fleet.FindingQuery, fleet.Page[catalog.Finding]]{http.MethodGet, "/findings",
		"List findings and leads: by default the open ones, the worst first", (*fleet.Service).ListFindings}
	GetFinding = Operation[fleet.FindingRef, fleet.FindingView]{http.MethodGet, "/findings/{id}",
		"Show a finding with its record, history, triage and receipt", (*fleet.Service).GetFinding}
	FindingCheck = Operation[fleet.FindingRef, reproduce.Check]{http.MethodGet, "/findings/{id}/check",
		"Get the check that confirmed a finding, to run it again", (*fleet.Service).FindingCheck}
	AssignFinding = Operation[fleet.FindingAssignment, catalog.Finding]{http.MethodPost, "/findings/{id}/assign",
		"Set a finding's assignee or ticket", (*fleet.Service).AssignFinding}
	SpotCheckFinding = Operation[fleet.SpotCheck, catalog.SpotCheckRate]{http.MethodPost, "/findings/{id}/spot-check",
		"Agree or disagree with a sampled record", (*fleet.Service).SpotCheckFinding}
	FindingFeed = Operation[fleet.FeedQuery, fleet.Feed]{http.MethodGet, "/feed",
		"List every change to findings after a cursor", (*fleet.Service).FindingFeed}
	SampleFindings = Operation[fleet.SampleQuery, fleet.Sample]{http.MethodGet, "/sample",
		"Draw rejected and low records to spot-check", (*fleet.Service).SampleFindings}
	TriageFindings = Operation[fleet.TriageOrder, fleet.Triaged]{http.MethodPost, "/triage",
		"Dismiss, answer, rate or reopen one or more findings", (*fleet.Service).TriageFindings}
	ApproveTriage = Operation[fleet.Approval, fleet.Triaged]{http.MethodPost, "/triage/approve",
		"Approve, as the second person, the pending decisions on findings", (*fleet.Service).ApproveTriage}
	ImportRun = Operation[fleet.ImportOrder, fleet.Imported]{http.MethodPost, "/imports",
		"Give a repository another tool's claims, as leads for its next audit", (*fleet.Service).ImportRun}
)

func findingRoutes() []Route {
	return []Route{ListFindings.Route(), GetFinding.Route(), FindingCheck.Route(), AssignFinding.Route(), SpotCheckFinding.Route(),
		FindingFeed.Route(), SampleFindings.Route(), TriageFindings.Route(), ApproveTriage.Route(), ImportRun.Route(),
		{Method: http.MethodGet, Path: FindingsCSVPath, Summary: "Export findings as CSV",
			In: reflect.TypeFor[fleet.FindingQuery](), Produces: "text/csv", Serve: ServeFindingsCSV}}
}

// ServeFindingsCSV answers a request whose query is a fleet.FindingQuery.
func ServeFindingsCSV(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request) error {
	var q fleet.FindingQuery
	if err := Parameters(r, FindingsCSVPath, &q); err != nil {
		return err
	}
	download := &findingsDownload{ResponseWriter: w}
	err := s.ExportFindings(r.Context(), who, q, download)
	if err != nil && download.begun {
		s.Logger.Warn("an export of findings broke off", "error", err)
		panic(http.ErrAbortHandler) // or half a list would look like a whole one
	}
	return err
}

// findingsDownload becomes a CSV file at its first write, so that an earlier error can still be answered.
type findingsDownload struct {
	http.ResponseWriter
	begun bool
}

func (d *findingsDownload) Write(p []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.Header().Set("Content-Type", "text/csv; charset=utf-8")
		d.Header().Set("Content-Disposition", `attachment; filename="findings.csv"`)
		d.Header().Set("X-Content-Type-Options", "nosniff")
		d.Header().Set("Cache-Control", "no-store")
	}
	return d.ResponseWriter.Write(p)
}
