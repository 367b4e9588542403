// Package governor paces the whole fleet's model calls, for each provider
// account and model, so that they use a rate limit without running into it.
//
// A caller asks with Wait, says Started when the response begins, and ends
// with Done, or with Cancel if it sent nothing. All state is in memory: a new
// governor starts slowly and learns the limits again within seconds.
package governor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// grantLifetime is longer than any model call. A grant not reported by then
// belongs to a worker that died.
const grantLifetime = 30 * time.Minute

// ErrSuperseded ends a Wait whose id has asked again, or was cancelled.
var ErrSuperseded = errors.New("the call was withdrawn or has asked again")

// Key names what a provider limits.
type Key struct {
	Account string `json:"account"`
	Model   string `json:"model"`
}

// Ask describes a call that wants to go.
type Ask struct {
	Key
	// Provider is anthropic, openai or compatible. Each counts tokens its own way.
	Provider string
	// Configured holds the operator's limits. Where the provider reports one
	// too, the lower applies. Zero means not set.
	Configured model.Limits
	// Prompt estimates the whole prompt in tokens, and Cached the part of it
	// expected to come from the cache. Reported usage corrects a steady bias.
	Prompt, Cached int64
	// MaxOutput is the request's output cap.
	MaxOutput int64
	// Running marks a conversation under way. These are served first.
	Running bool
	// Urgent marks a person's request, which goes ahead of sweeps.
	Urgent bool
	// Team and Weight share the limit among calls of equal standing. A weight
	// below 1 counts as 1.
	Team   string
	Weight int
	// Since orders a team's calls, so that one asking again keeps its place.
	// Zero means now.
	Since time.Time
	// Prefix names the cached prompt prefix, if any. The first call on a cold
	// prefix goes alone, so that the others read the cache that it writes.
	Prefix string
}

// Outcome is how a call ended. The zero value is a failure that says nothing
// about limits.
type Outcome struct {
	Usage model.Usage
	// Rate is what the response's headers said, also on an error.
	Rate model.RateInfo
	// Throttled means that a rate limit refused the call, RampSlower that
	// traffic grew too fast, and Overloaded that the provider had no room.
	Throttled, RampSlower, Overloaded bool
	// RetryAfter, on any of those three, pauses every call on the key.
	RetryAfter time.Duration
}

// Status is one key's state, for dashboards.
type Status struct {
	Key
	// Limits are those in force: for each, the lower of Learned and Configured.
	Limits     model.Limits `json:"limits"`
	Learned    model.Limits `json:"learned"`
	Configured model.Limits `json:"configured"`
	// Inferred is the requests a minute deduced from refusals, or zero.
	Inferred int64 `json:"inferred,omitempty"`
	Waiting  int   `json:"waiting"`
	InFlight int   `json:"in_flight"`
	// Granted and Throttled count calls since the governor was made.
	Granted     int64     `json:"granted"`
	Throttled   int64     `json:"throttled"`
	PausedUntil time.Time `json:"paused_until,omitzero"`
}

// Governor is safe for concurrent use. It runs no goroutine of its own.
type Governor struct {
	mu    sync.Mutex
	lanes map[Key]*lane
	calls map[string]*call // waiting or in flight
	asked int64
	swept time.Time
}

// call is one Wait, from its arrival until it is reported.
type call struct {
	Ask
	lane    *lane
	arrival int64      // breaks ties in Since
	verdict chan error // receives once
	index   int        // in its team's heap, or -1
	grant   *grant     // nil while it waits
}

// New returns a governor that knows no limits yet.
func New() *Governor {
	return &Governor{lanes: map[Key]*lane{}, calls: map[string]*call{}, swept: time.Now()}
}

// Wait blocks until the call may go. After an error nothing is held. Using an
// id again ends its earlier wait, or forgets its earlier grant.
//
// Wait sits out a pause of any length: check PausedUntil first, or bound ctx,
// to park the work instead.
func (g *Governor) Wait(ctx context.Context, id string, ask Ask) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := g.enqueue(id, ask)
	select {
	case err := <-c.verdict:
		return err
	case <-ctx.Done():
		g.update(id, func(current *call, _ time.Time) {
			if current == c {
				g.cancel(id, c)
			}
		})
		return ctx.Err()
	}
}

func (g *Governor) enqueue(id string, ask Ask) *call {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.sweep(now)
	if old := g.calls[id]; old != nil {
		g.forget(id, old)
		old.lane.dispatch(now)
	}
	l := g.lanes[ask.Key]
	if l == nil {
		l = newLane(&g.mu, now)
		g.lanes[ask.Key] = l
	}
	if ask.Since.IsZero() {
		ask.Since = now
	}
	g.asked++
	c := &call{Ask: ask, lane: l, arrival: g.asked, verdict: make(chan error, 1), index: -1}
	g.calls[id] = c
	l.add(c, now)
	l.dispatch(now)
	return c
}

// Started says that the call's response has begun, so its prefix is cached.
func (g *Governor) Started(id string) {
	g.update(id, func(c *call, _ time.Time) {
		if c.grant != nil {
			c.lane.prefixes.warm(c)
		}
	})
}

// Cancel gives back a grant that was not used, or ends a wait.
func (g *Governor) Cancel(id string) {
	g.update(id, func(c *call, _ time.Time) { g.cancel(id, c) })
}

// Done settles a grant and learns from its outcome. An id that is unknown, or
// was reported already, is ignored.
func (g *Governor) Done(id string, o Outcome) {
	g.update(id, func(c *call, now time.Time) {
		if c.grant != nil {
			c.lane.settle(c, o, now)
			g.forget(id, c)
		}
	})
}

// PausedUntil returns when calls on key may go again, or zero if they may now.
func (g *Governor) PausedUntil(key Key) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l := g.lanes[key]; l != nil && l.pausedUntil.After(time.Now()) {
		return l.pausedUntil
	}
	return time.Time{}
}

// Resume ends a pause early, for an operator who knows that its cause is gone.
func (g *Governor) Resume(key Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l := g.lanes[key]; l != nil {
		now := time.Now()
		l.advance(now)
		l.pausedUntil, l.pacer = time.Time{}, newPacer()
		l.dispatch(now)
	}
}

// Status describes every key seen so far, by account and then model.
func (g *Governor) Status() []Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.sweep(now)
	all := make([]Status, 0, len(g.lanes))
	for key, l := range g.lanes {
		all = append(all, l.status(key, now))
	}
	slices.SortFunc(all, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Model, b.Model))
	})
	return all
}

// update applies change to the call named id, if there is one, and then lets
// go whatever that made room for.
func (g *Governor) update(id string, change func(*call, time.Time)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.calls[id]; c != nil {
		now := time.Now()
		c.lane.advance(now)
		change(c, now)
		c.lane.dispatch(now)
	}
}

func (g *Governor) cancel(id string, c *call) {
	if c.grant != nil {
		c.lane.refund(c.grant)
	}
	g.forget(id, c)
}

func (g *Governor) forget(id string, c *call) {
	delete(g.calls, id)
	c.lane.remove(c)
	if c.grant == nil {
		c.verdict <- ErrSuperseded
	}
}

// sweep drops what has expired, at most once a minute.
func (g *Governor) sweep(now time.Time) {
	if now.Sub(g.swept) < time.Minute {
		return
	}
	g.swept = now
	for id, c := range g.calls {
		if c.grant != nil && now.Sub(c.grant.at) > grantLifetime {
			g.forget(id, c)
		}
	}
	for _, l := range g.lanes {
		l.prefixes.sweep(now)
	}
}
