package api

import (
	"net/http"

	"github.com/auditfleet/auditfleet/internal/fleet"
)

// The operations on questions and fixes.
var (
	Ask = Operation[fleet.AskOrder, fleet.Started]{http.MethodPost, "/questions",
		"Start a run that answers one question about a repository", (*fleet.Service).Ask}
	GetAnswer = Operation[fleet.RunRef, fleet.Answer]{http.MethodGet, "/questions/{id}",
		"Show a question's run, and its answer once there is one", (*fleet.Service).GetAnswer}
	StartFix = Operation[fleet.FixOrder, fleet.Started]{http.MethodPost, "/findings/{id}/fix",
		"Start a run that makes and checks a patch for a confirmed finding", (*fleet.Service).StartFix}
	LatestFix = Operation[fleet.FindingRef, fleet.Fix]{http.MethodGet, "/findings/{id}/fix",
		"Get a finding's newest complete fix, or else its newest attempt", (*fleet.Service).LatestFix}
	GetFix = Operation[fleet.RunRef, fleet.Fix]{http.MethodGet, "/fixes/{id}",
		"Show a fix's run, and its patch once there is one", (*fleet.Service).GetFix}
)

func assistRoutes() []Route {
	return []Route{Ask.Route(), GetAnswer.Route(), StartFix.Route(), LatestFix.Route(), GetFix.Route()}
}
