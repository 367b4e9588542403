package api

import (
	"net/http"
	"slices"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// Routes lists every route below Prefix.
func Routes() []Route {
	return slices.Concat(runRoutes(), findingRoutes(), sweepRoutes(), accessRoutes(), operatorRoutes(), assistRoutes(), graphRoutes(), insightRoutes())
}

// Identify says who made a request, or returns a fault.
type Identify func(*http.Request) (access.Principal, error)

// Handler serves the routes.
func Handler(s *fleet.Service, identify Identify) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, route Route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			who, err := identify(r)
			if err == nil {
				err = route.Serve(s, who, w, r)
			}
			if err != nil {
				status, body := Explain(s.Logger, who, r, err)
				writeJSON(w, status, body)
			}
		})
	}
	for _, route := range Routes() {
		handle(route.Method+" "+Prefix+route.Path, route)
	}
	handle("/", Route{Serve: func(_ *fleet.Service, _ access.Principal, _ http.ResponseWriter, r *http.Request) error {
		return fault.NotFound.New("there is no operation %s %q: see /openapi.json", r.Method, r.URL.Path)
	}})
	return mux
}
