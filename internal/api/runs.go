package api

import (
	"net/http"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations on runs, and on what they run on.
var (
	Info = Operation[fleet.None, fleet.Info]{http.MethodGet, "/info",
		"Say which build this is, and who is asking", (*fleet.Service).Info}
	Status = Operation[fleet.None, dispatch.Status]{http.MethodGet, "/status",
		"Show the workers, the queue, the providers' limits and any holds", (*fleet.Service).Status}
	LiftHold = Operation[fleet.HoldRef, fleet.None]{http.MethodPost, "/holds/lift",
		"Let calls go to a provider's account again", (*fleet.Service).LiftHold}
	StartAudit = Operation[fleet.AuditOrder, fleet.Started]{http.MethodPost, "/runs",
		"Start an audit, or continue the unfinished one of the same request", (*fleet.Service).StartAudit}
	EstimateAudit = Operation[fleet.AuditOrder, fleet.Estimate]{http.MethodPost, "/estimates",
		"Estimate an audit's cost, with no model call", (*fleet.Service).EstimateAudit}
	ListRuns = Operation[fleet.RunQuery, fleet.Page[fleet.Run]]{http.MethodGet, "/runs",
		"List runs, newest first", (*fleet.Service).ListRuns}
	GetRun = Operation[fleet.RunRef, fleet.Run]{http.MethodGet, "/runs/{id}",
		"Show a run and its progress", (*fleet.Service).GetRun}
	RunResult = Operation[fleet.RunRef, *contract.Run]{http.MethodGet, "/runs/{id}/result",
		"Get the ledger, records and receipts of a run that has ended", (*fleet.Service).RunResult}
	PauseRun = Operation[fleet.RunRef, fleet.Run]{http.MethodPost, "/runs/{id}/pause",
		"Pause a run", (*fleet.Service).PauseRun}
	ResumeRun = Operation[fleet.Resumption, fleet.Run]{http.MethodPost, "/runs/{id}/resume",
		"Resume a run, optionally with a higher cap or another model", (*fleet.Service).ResumeRun}
	CancelRun = Operation[fleet.RunRef, fleet.Run]{http.MethodPost, "/runs/{id}/cancel",
		"Cancel a run, which then writes its partial report", (*fleet.Service).CancelRun}
)

func runRoutes() []Route {
	return []Route{Info.Route(), Status.Route(), LiftHold.Route(), StartAudit.Route(), EstimateAudit.Route(), ListRuns.Route(),
		GetRun.Route(), RunResult.Route(), PauseRun.Route(), ResumeRun.Route(), CancelRun.Route(), StartBaseline.Route(), GetBaseline.Route()}
}
