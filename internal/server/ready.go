package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.temporal.io/sdk/client"

	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/keys"
)

const (
	probeTimeout = 2 * time.Second
	// probeFresh keeps callers, who need no token, from putting load on the stores.
	probeFresh = time.Second
)

type store struct {
	name  string
	check func(context.Context) error
}

// readiness answers whether every store does. Causes name hosts, so they go only to the log.
type readiness struct {
	stores []store
	logger *slog.Logger

	mu      sync.Mutex
	checked time.Time
	status  int
	report  string
}

func newReadiness(s *fleet.Service, conn *nats.Conn) *readiness {
	return &readiness{logger: s.Logger, stores: []store{
		{"database", s.Catalog.Ping},
		{"nats", conn.FlushWithContext},
		{"s3", func(ctx context.Context) error {
			_, err := s.Store.Exists(ctx, keys.Advisories)
			return err
		}},
		{"temporal", func(ctx context.Context) error {
			_, err := s.Temporal.CheckHealth(ctx, &client.CheckHealthRequest{})
			return err
		}},
	}}
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.mu.Lock()
	if time.Since(r.checked) > probeFresh {
		r.status, r.report = r.probe()
		r.checked = time.Now()
	}
	status, report := r.status, r.report
	r.mu.Unlock()
	plain(w, status, report)
}

func (r *readiness) probe() (status int, report string) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	errs := make([]error, len(r.stores))
	var group sync.WaitGroup
	for i, store := range r.stores {
		group.Go(func() { errs[i] = store.check(ctx) })
	}
	group.Wait()
	status = http.StatusOK
	var lines strings.Builder
	for i, store := range r.stores {
		verdict := "ok"
		if errs[i] != nil {
			status, verdict = http.StatusServiceUnavailable, "failing"
			r.logger.Warn("a store does not answer", "store", store.name, "error", errs[i])
		}
		lines.WriteString(store.name + ": " + verdict + "\n")
	}
	return status, lines.String()
}

func plain(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // the caller has gone
}
