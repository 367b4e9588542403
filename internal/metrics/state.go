package metrics

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// scrapeTimeout is under Prometheus's own default of ten seconds.
const scrapeTimeout = 5 * time.Second

// state measures the whole fleet, so every coordinator reports the same figures. What cannot be
// measured is left out, and never reported as zero.
type state struct{ *fleet.Service }

// Describe says nothing, which makes this an unchecked collector.
func (state) Describe(chan<- *prometheus.Desc) {}

func (s state) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	g := gauges(out)
	err := errors.Join(s.dispatcher(ctx, g), s.quotas(ctx, g), s.cache(ctx, g))
	if g.set("state_ok", "0 if the catalog did not answer this scrape.", truth(err == nil), nil); err != nil {
		s.Logger.Warn("the fleet's state could not be measured", "error", err)
	}
}

type gauges chan<- prometheus.Metric

type labels = prometheus.Labels

func (g gauges) set(name, help string, value float64, l labels) {
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, l), prometheus.GaugeValue, value)
}

func (s state) dispatcher(ctx context.Context, g gauges) error {
	status, err := s.Dispatcher.Status(ctx)
	if err != nil {
		return err
	}
	q := status.Queue
	for name, tasks := range map[string]int{"waiting": q.Waiting, "queued": q.Queued, "leased": q.Leased, "parked": q.Parked} {
		g.set("tasks", "Tasks that have not ended.", float64(tasks), labels{"state": name})
	}
	g.set("queue_depth", "Tasks that need only a worker.", float64(q.Waiting+q.Queued), nil)
	g.set("queue_oldest_age_seconds", "How long the oldest of them has waited.", status.OldestAge.Seconds(), nil)
	holds := map[string]float64{"fleet_paused": 0, "policy_block": 0, "provider_wait": 0}
	for _, hold := range status.Holds {
		holds[holdKind(hold)]++
	}
	for kind, count := range holds {
		g.set("holds", "Holds that stop calls.", count, labels{"kind": kind})
	}
	if g.set("leader_up", "1 while a coordinator leads.", truth(status.Leader != ""), nil); status.Leader != "" {
		g.workers(status)
	}
	return nil
}

func holdKind(hold catalog.Hold) string {
	switch {
	case hold.Account == "":
		return "fleet_paused"
	case hold.Until.IsZero():
		return "policy_block"
	}
	return "provider_wait"
}

func (g gauges) workers(status dispatch.Status) {
	var sandboxed, slots, busy, waiting float64
	for _, w := range status.Workers {
		sandboxed, slots, busy = sandboxed+truth(w.Sandbox), slots+float64(w.Slots), busy+float64(w.Busy)
	}
	for _, limits := range status.Governor {
		waiting += float64(limits.Waiting)
	}
	g.set("workers", "Live workers.", float64(len(status.Workers)), nil)
	g.set("workers_without_sandbox", "Live workers that can confirm nothing.", float64(len(status.Workers))-sandboxed, nil)
	g.set("worker_slots", "Agents that the live workers can run at once.", slots, nil)
	g.set("worker_slots_busy", "Agents that they are running.", busy, nil)
	g.set("calls_waiting", "Calls that wait for a provider's rate limit.", waiting, nil)
}

// quotas reports, where a team has several limits of one kind and period, the lowest.
func (s state) quotas(ctx context.Context, g gauges) error {
	uses, err := s.Catalog.QuotaUse(ctx, s.Quotas(), time.Now())
	type key struct{ team, per, resource string }
	type measure struct{ used, limit float64 }
	lowest := map[key]measure{}
	for _, u := range uses {
		for resource, m := range map[string]measure{
			"usd": {u.Total.Spent.Float(), u.Quota.USD.Float()}, "tokens": {float64(u.Total.Tokens), float64(u.Quota.Tokens)},
			"runs": {float64(u.Total.Runs), float64(u.Quota.Runs)}, "agents": {float64(u.Agents), float64(u.Quota.Agents)},
		} {
			k := key{u.Quota.Team, string(cmp.Or(u.Quota.Per, catalog.Month)), resource}
			if earlier, seen := lowest[k]; m.limit > 0 && (!seen || m.limit < earlier.limit) {
				lowest[k] = m
			}
		}
	}
	for k, m := range lowest {
		l := labels{"team": k.team, "per": k.per, "resource": k.resource}
		g.set("quota_used", "How much of a quota is used in this period.", m.used, l)
		g.set("quota_limit", "A quota's limit.", m.limit, l)
	}
	return err
}

func (s state) cache(ctx context.Context, g gauges) error {
	start, end := catalog.Day.Bounds(time.Now())
	totals, err := s.Catalog.Spend(ctx, catalog.SpendFilter{From: start, To: end})
	if len(totals) == 1 && totals[0].Usage.Prompt() > 0 {
		usage := totals[0].Usage
		g.set("cache_read_ratio", "The share of this UTC day's prompt tokens that came from the cache.", float64(usage.CacheRead)/float64(usage.Prompt()), nil)
	}
	return err
}
