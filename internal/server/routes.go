package server

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/access/session"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/web"
)

// Handler serves everything on the public address.
func Handler(s *fleet.Service, conn *nats.Conn, metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/api/", api.Handler(s, api.Bearer(s)))
	mux.Handle("GET /openapi.json", answering(s, openAPI()))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { plain(w, http.StatusOK, "ok\n") })
	mux.Handle("GET /readyz", newReadiness(s, conn))
	mux.Handle("GET /metrics", answering(s, overseen(s, metrics)))
	mux.Handle("POST /webhooks/push", answering(s, push(s)))
	mux.Handle("/", web.Handler(s, session.New(s)))
	return mux
}

// Metrics serves only the metrics, to anyone.
func Metrics(metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	return mux
}

// fallible writes the answer, unless it returns an error.
type fallible func(http.ResponseWriter, *http.Request) error

// answering reports errors as the API does.
func answering(s *fleet.Service, serve fallible) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			api.Fail(s, access.Principal{}, w, r, err)
		}
	}
}

const maxDeliveryID = 64

// push takes a git host's webhook, whose signature stands in for a token.
func push(s *fleet.Service) fallible {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := s.ReceivePush(r)
		if fault.KindOf(err) != fault.Unauthenticated && fault.KindOf(err) != fault.Invalid { // strangers must not fill the log
			delivery := cmp.Or(r.Header.Get("X-GitHub-Delivery"), r.Header.Get("X-Gitlab-Event-UUID"))
			s.Record(r.Context(), access.Principal{Name: "(git host)", Door: access.Server}, "POST /webhooks/push", "delivery="+contract.Clip(delivery, maxDeliveryID), err)
		}
		if err == nil {
			w.WriteHeader(http.StatusAccepted)
		}
		return err
	}
}

func openAPI() fallible {
	document := sync.OnceValues(api.OpenAPI)
	return func(w http.ResponseWriter, _ *http.Request) error {
		data, err := document()
		if err == nil {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(data) // the caller has gone
		}
		return err
	}
}

// overseen admits those who see every team.
func overseen(s *fleet.Service, next http.Handler) fallible {
	return func(w http.ResponseWriter, r *http.Request) error {
		who, err := api.Bearer(s)(r)
		if err == nil {
			err = who.Require(access.Oversee)
		}
		if err == nil {
			next.ServeHTTP(w, r)
		}
		return err
	}
}
