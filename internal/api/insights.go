package api

import (
	"net/http"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations that sum up findings, coverage and spend.
var (
	GetOverview = Operation[fleet.OverviewQuery, fleet.Overview]{http.MethodGet, "/overview",
		"Count what is open, with its trend, and how much has been examined", (*fleet.Service).GetOverview}
	RepoTallies = Operation[fleet.TallyQuery, map[string]catalog.RepoTally]{http.MethodGet, "/tallies",
		"Count the findings and leads of some repositories", (*fleet.Service).RepoTallies}
	Outlay = Operation[fleet.OutlayQuery, fleet.OutlayReport]{http.MethodGet, "/spend",
		"Break down a month's spend, with savings and a forecast", (*fleet.Service).Outlay}
	RunCoverage = Operation[fleet.RunRef, fleet.CoverageMap]{http.MethodGet, "/runs/{id}/coverage",
		"Map an audit's surfaces against the attack classes", (*fleet.Service).RunCoverage}
	RunExcerpt = Operation[fleet.ExcerptQuery, fleet.Excerpt]{http.MethodGet, "/runs/{id}/source",
		"Read the source around a line, as a run saw it", (*fleet.Service).RunExcerpt}
)

func insightRoutes() []Route {
	return []Route{GetOverview.Route(), RepoTallies.Route(), Outlay.Route(), RunCoverage.Route(), RunExcerpt.Route()}
}
