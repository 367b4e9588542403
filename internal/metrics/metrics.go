// Package metrics is a coordinator's Prometheus metrics. Every label takes its values from the
// configuration or from a fixed list: none names a repository, a run, a worker or an account.
package metrics

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/version"
)

const (
	prefix = "auditfleet_"
	// maxScrapes at once is room for a pair of Prometheus servers and an autoscaler.
	maxScrapes = 8
)

// Metrics is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry

	calls, turns, tokens, dollars, uncached, throttled, endings, requests *prometheus.CounterVec

	wait     prometheus.Histogram
	reloadOK prometheus.Gauge
}

// New returns metrics that have counted nothing.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	factory.NewGauge(prometheus.GaugeOpts{Name: prefix + "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()}}).Set(1)
	m := &Metrics{registry: registry,
		calls:     counter("model_calls_total", "Attempts to call a model, by how they ended.", "model", "outcome"),
		turns:     counter("turns_total", "Model calls that succeeded.", "team", "role", "model"),
		tokens:    counter("tokens_total", "Tokens used.", "team", "model", "kind"),
		dollars:   counter("dollars_total", "Dollars spent.", "team", "model"),
		uncached:  counter("uncached_dollars_total", "What the same calls would have cost with no prompt cache.", "team", "model"),
		throttled: counter("throttled_total", "Calls that a provider turned away for their rate.", "model"),
		endings:   counter("task_endings_total", "Leases of tasks that ended, by how.", "role", "outcome"),
		requests:  counter("http_requests_total", "Requests on the public address.", "code"),
		wait: factory.NewHistogram(prometheus.HistogramOpts{Name: prefix + "admission_wait_seconds",
			Help: "How long a call waited for rate limits and money.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 9)}),
		reloadOK: factory.NewGauge(prometheus.GaugeOpts{Name: prefix + "config_reload_ok", Help: "0 if the last reload of the configuration failed."}),
	}
	m.reloadOK.Set(1)
	return m
}

// Observer counts what the dispatcher does while this coordinator leads.
func (m *Metrics) Observer() dispatch.Observer {
	return dispatch.Observer{
		Admitted: func(_ catalog.Lease, waited time.Duration) { m.wait.Observe(waited.Seconds()) },
		Settled:  m.settled,
		Ended:    func(e catalog.Ended) { m.endings.WithLabelValues(e.Role, string(e.Outcome)).Inc() },
	}
}

func (m *Metrics) settled(call catalog.Call, settlement queue.Settlement) {
	m.calls.WithLabelValues(call.Model, cmp.Or(string(settlement.Class), "ok")).Inc()
	throttled := m.throttled.WithLabelValues(call.Model) // at zero from the first call, so that a rate sees the first refusal
	switch settlement.Class {
	case "":
		m.turns.WithLabelValues(call.Team, call.Role, call.Model).Inc()
	case model.Throttled, model.RampSlower:
		throttled.Inc()
	}
	// A counter panics if it is made to fall, and these figures began at a provider.
	add := func(counter prometheus.Counter, amount float64) { counter.Add(max(0, amount)) }
	u := call.Usage
	for kind, tokens := range map[string]int64{"input": u.Input, "cache_read": u.CacheRead, "cache_write": u.CacheWrite, "output": u.Output} {
		add(m.tokens.WithLabelValues(call.Team, call.Model, kind), float64(tokens))
	}
	add(m.dollars.WithLabelValues(call.Team, call.Model), call.Cost.Float())
	add(m.uncached.WithLabelValues(call.Team, call.Model), call.Uncached.Float())
}

// Reloaded notes how a reload of the configuration went.
func (m *Metrics) Reloaded(err error) { m.reloadOK.Set(truth(err == nil)) }

// Count counts a handler's requests.
func (m *Metrics) Count(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, next)
}

// Handler serves the counters, and the state of the fleet as of each scrape. Call it once.
func (m *Metrics) Handler(s *fleet.Service) http.Handler {
	m.registry.MustRegister(state{s})
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
