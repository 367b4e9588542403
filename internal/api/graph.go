package api

import (
	"net/http"

	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations across repositories.
var (
	ListDependents = Operation[fleet.DependentsQuery, fleet.Dependents]{http.MethodGet, "/dependents",
		"List the repositories that use a package, and at which version", (*fleet.Service).ListDependents}
	ListConsumers = Operation[fleet.FindingRef, fleet.Consumers]{http.MethodGet, "/findings/{id}/consumers",
		"Show whether a library's finding is reachable in each repository that uses the library", (*fleet.Service).ListConsumers}
	TraceFinding = Operation[fleet.TraceOrder, fleet.Tracing]{http.MethodPost, "/findings/{id}/trace",
		"Audit a finding's unexamined consumers now, at a named team's cost", (*fleet.Service).TraceFinding}
	StartVariants = Operation[fleet.VariantsOrder, fleet.Started]{http.MethodPost, "/findings/{id}/variants",
		"Start a hunt for a finding's mistake in other repositories, at a named team's cost", (*fleet.Service).StartVariants}
	GetVariants = Operation[fleet.RunRef, fleet.Variants]{http.MethodGet, "/variants/{id}",
		"Show a hunt's searches, and what became of each repository and hit", (*fleet.Service).GetVariants}
	ListGroups = Operation[fleet.GroupQuery, fleet.Page[fleet.Group]]{http.MethodGet, "/groups",
		"List the groups of findings that one fix would close", (*fleet.Service).ListGroups}
	ReviewGroups = Operation[fleet.GroupReviewOrder, fleet.GroupReview]{http.MethodPost, "/groups/review",
		"Have a model judge near matches, at a named team's cost", (*fleet.Service).ReviewGroups}
)

func graphRoutes() []Route {
	return []Route{ListDependents.Route(), ListConsumers.Route(), TraceFinding.Route(), StartVariants.Route(), GetVariants.Route(),
		ListGroups.Route(), ReviewGroups.Route()}
}
