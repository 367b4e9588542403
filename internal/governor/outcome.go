package governor

import (
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	// A refusal that names no delay pauses the key for firstBackoff, doubled up
	// to maxDoublings times while nothing succeeds.
	firstBackoff = 500 * time.Millisecond
	maxDoublings = 6
	// outageStreak overloads in a row mean an outage. Fewer are left to each
	// call's own retry.
	outageStreak = 5
	// calmTime is how long bursts stay small after one was refused.
	calmTime = 5 * time.Minute
	// strayShare is the share of calls that may be throttled for no visible
	// reason before the known limits are taken to be incomplete.
	strayShare = 0.15
)

// refusals is what a lane remembers of being turned away.
type refusals struct {
	pausedUntil time.Time
	calmUntil   time.Time
	episodeEnd  int64 // grants up to this one left before we knew of the last refusal
	backoffs    int   // episodes since the last success
	overloads   int   // in a row
	throttled   int64
	stray       float64 // the recent share of calls throttled for no visible reason
}

// refund returns a grant that the provider never counted.
func (l *lane) refund(g *grant) {
	l.pacer.unused++
	l.pacer.used = max(l.pacer.used-1, 0)
	for d := range l.buckets {
		l.buckets[d].settle(g.cost[d], charge{})
	}
}

// settle corrects a call's charge and learns what it can from the outcome.
func (l *lane) settle(c *call, o Outcome, now time.Time) {
	g := c.grant
	throttled := o.Throttled || o.RampSlower
	wasPacing := l.pacing()
	exhausted := l.observe(c, o.Rate, now)
	l.stray *= memory
	switch {
	case throttled:
		l.throttle(g, o, exhausted, wasPacing, now)
		l.refund(g)
		if c.Provider == openai { // it counts refused requests too
			l.buckets[requests].take(g.cost[requests])
		}
	case o.Overloaded:
		l.overloads++
		if o.RetryAfter > 0 || l.overloads >= outageStreak {
			l.pause(g, o.RetryAfter, now)
		}
	case o.Usage != model.Usage{}:
		actual := l.estimator.learn(&c.Ask, g.cold, o.Usage)
		for d := range l.buckets {
			l.buckets[d].settle(g.cost[d], actual[d])
		}
		l.backoffs, l.overloads = 0, 0
		l.pacer.succeeded(l.recent)
		l.prefixes.warm(c)
	}
}

// observe follows a response's headers, and reports whether they show a limit
// that had no room for the call.
func (l *lane) observe(c *call, info model.RateInfo, now time.Time) (exhausted bool) {
	g, remaining := c.grant, amountsOf(info.Remaining)
	for d, limit := range amountsOf(info.Limit) {
		if limit <= 0 {
			continue
		}
		left, coarse := max(remaining[d], 0), rounding(c.Provider, d)
		l.buckets[d].observe(limit, left, coarse, now.Sub(g.at).Seconds(), g.charged[d])
		exhausted = exhausted || left < g.cost[d].total()+coarse
	}
	return exhausted
}

// throttle slows the lane. Calls that left together and were refused together
// are one episode, and slow it once.
func (l *lane) throttle(g *grant, o Outcome, exhausted, wasPacing bool, now time.Time) {
	l.throttled++
	if !exhausted {
		l.stray += 1 - memory
	}
	if first := l.pause(g, o.RetryAfter, now); !first {
		return
	}
	explained := exhausted
	for d := range l.buckets {
		if l.buckets[d].shrink() {
			explained, l.calmUntil = true, now.Add(calmTime)
		}
	}
	if !o.RampSlower && (explained || (!l.pacing() && l.stray < strayShare)) {
		return
	}
	sending := l.recent
	if wasPacing {
		sending = l.pacer.rate()
	}
	l.pacer.refused(g, sending)
}

// pause stops the lane for the delay that the provider named, or else backs
// off. It reports whether g's refusal is the first of an episode.
func (l *lane) pause(g *grant, delay time.Duration, now time.Time) (first bool) {
	if first = g.seq > l.episodeEnd; first {
		if delay <= 0 {
			delay = firstBackoff << min(l.backoffs, maxDoublings)
		}
		l.episodeEnd = l.granted
		l.backoffs++
	}
	if until := now.Add(delay); until.After(l.pausedUntil) {
		l.pausedUntil = until
	}
	return first
}
