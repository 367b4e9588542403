package server

import (
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// Handler serves everything on the public address.
func Handler(s *fleet.Service, conn *nats.Conn) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.Handle(api.Prefix+"/", api.Handler(s, api.Bearer(s)))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { plain(w, http.StatusOK, "ok\n") })
	mux.Handle("GET /readyz", newReadiness(s, conn))
	return mux, nil
}
