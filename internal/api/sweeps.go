package api

import (
	"net/http"
	"reflect"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations on repositories, teams, sweeps and the fleet as a whole.
var (
	ListRepos = Operation[fleet.RepoQuery, fleet.RepoPage]{http.MethodGet, "/repos",
		"List repositories, with how much of each was examined", (*fleet.Service).ListRepos}
	GetRepo = Operation[fleet.RepoRef, fleet.Repo]{http.MethodGet, "/repos/{id}",
		"Show a repository", (*fleet.Service).GetRepo}
	SyncSources = Operation[fleet.None, fleet.Page[catalog.RepoSource]]{http.MethodPost, "/sources/sync",
		"List the sources now, and return those that failed", (*fleet.Service).SyncSources}
	ListTeams = Operation[fleet.None, fleet.Teams]{http.MethodGet, "/teams",
		"List teams, with their use of each quota", (*fleet.Service).ListTeams}
	Statement = Operation[fleet.StatementQuery, fleet.Page[catalog.Call]]{http.MethodGet, "/statement",
		"List every model call with its team, run, price and request id", (*fleet.Service).Statement}

	ListSchedules = Operation[fleet.None, fleet.Page[fleet.Schedule]]{http.MethodGet, "/schedules",
		"List the configured sweeps, and when each starts next", (*fleet.Service).ListSchedules}
	EstimateSweep = Operation[fleet.SweepEstimateOrder, fleet.Page[fleet.ItemEstimate]]{http.MethodPost, "/schedules/{name}/estimate",
		"Estimate a sweep's cost, a page of repositories at a time", (*fleet.Service).EstimateSweep}
	StartSweep = Operation[fleet.SweepOrder, fleet.StartedSweep]{http.MethodPost, "/sweeps",
		"Start a configured sweep, or return the open one of that name", (*fleet.Service).StartSweep}
	ListSweeps = Operation[fleet.SweepQuery, fleet.Page[fleet.Sweep]]{http.MethodGet, "/sweeps",
		"List sweeps, newest first", (*fleet.Service).ListSweeps}
	GetSweep = Operation[fleet.SweepRef, fleet.Sweep]{http.MethodGet, "/sweeps/{id}",
		"Show a sweep and its summary", (*fleet.Service).GetSweep}
	ListSweepItems = Operation[fleet.SweepItemQuery, fleet.Page[catalog.SweepItem]]{http.MethodGet, "/sweeps/{id}/repos",
		"List what became of each repository in a sweep", (*fleet.Service).ListSweepItems}
	PauseSweep = Operation[fleet.SweepRef, fleet.Sweep]{http.MethodPost, "/sweeps/{id}/pause",
		"Pause a sweep and its runs", (*fleet.Service).PauseSweep}
	ResumeSweep = Operation[fleet.SweepRef, fleet.Sweep]{http.MethodPost, "/sweeps/{id}/resume",
		"Resume a sweep", (*fleet.Service).ResumeSweep}
	CancelSweep = Operation[fleet.SweepRef, fleet.Sweep]{http.MethodPost, "/sweeps/{id}/cancel",
		"Cancel a sweep and its runs", (*fleet.Service).CancelSweep}

	PauseFleet = Operation[fleet.FleetPause, fleet.None]{http.MethodPost, "/fleet/pause",
		"Admit no more model calls, of any run", (*fleet.Service).PauseFleet}
	ResumeFleet = Operation[fleet.None, fleet.None]{http.MethodPost, "/fleet/resume",
		"Lift the fleet's pause", (*fleet.Service).ResumeFleet}
	PurgeRepo = Operation[fleet.RepoRef, fleet.Purged]{http.MethodPost, "/repos/{id}/purge",
		"Delete all that is kept of a repository, but for what it cost", (*fleet.Service).PurgeRepo}
	ApplyRetention = Operation[fleet.None, activities.Pruned]{http.MethodPost, "/fleet/prune",
		"Remove the snapshots and transcripts that are past their retention", (*fleet.Service).ApplyRetention}
	GetAdvisories = Operation[fleet.None, activities.AdvisoryStatus]{http.MethodGet, "/advisories",
		"Describe the advisory database", (*fleet.Service).GetAdvisories}

	// PutAdvisories takes what osv.Build writes, and answers as GetAdvisories does.
	PutAdvisories = Route{Method: http.MethodPut, Path: "/advisories", Summary: "Replace the advisory database",
		In: reflect.TypeFor[fleet.None](), Out: reflect.TypeFor[activities.AdvisoryStatus](), Consumes: "application/octet-stream",
		Serve: func(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request) error {
			status, err := s.PutAdvisories(r.Context(), who, r.Body)
			if err == nil {
				writeJSON(w, http.StatusOK, status)
			}
			return err
		}}
)

func sweepRoutes() []Route {
	return []Route{ListRepos.Route(), GetRepo.Route(), SyncSources.Route(), ListTeams.Route(), Statement.Route(),
		ListSchedules.Route(), EstimateSweep.Route(), StartSweep.Route(), ListSweeps.Route(), GetSweep.Route(), ListSweepItems.Route(),
		PauseSweep.Route(), ResumeSweep.Route(), CancelSweep.Route(), PauseFleet.Route(), ResumeFleet.Route(),
		PurgeRepo.Route(), ApplyRetention.Route(), GetAdvisories.Route(), PutAdvisories}
}
