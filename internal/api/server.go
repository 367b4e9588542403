package api

import (
	"net/http"
	"slices"
	"strings"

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

// Bearer identifies a request by its Authorization header, and by nothing else: with no cookie
// accepted, another site cannot make a browser call the API.
func Bearer(s *fleet.Service) Identify {
	return func(r *http.Request) (access.Principal, error) {
		fields := strings.Fields(r.Header.Get("Authorization"))
		if len(fields) != 2 || !strings.EqualFold(fields[0], "Bearer") {
			return access.Principal{}, fault.Unauthenticated.New("send a token, as `Authorization: Bearer TOKEN`")
		}
		who, err := s.Bearer(r.Context(), access.Hash(fields[1]))
		who.Door = access.API
		return who, err
	}
}

// Fail answers a request with an error.
func Fail(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request, err error) {
	status, body := Explain(s.Logger, who, r, err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, status, body)
}

// Handler serves the routes.
func Handler(s *fleet.Service, identify Identify) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, route Route) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			who, err := identify(r)
			if err == nil {
				err = route.serveRecorded(s, who, w, r)
			}
			if err != nil {
				Fail(s, who, w, r, err)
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
