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
)

func assistRoutes() []Route {
	return []Route{Ask.Route(), GetAnswer.Route()}
}
