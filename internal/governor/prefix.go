package governor

import "time"

// leadTimeout bounds the wait for a prefix's first call, whose worker may have
// died. Another call then leads. If that one is silent too, the provider is
// just slow to answer, and all go.
const leadTimeout = 30 * time.Second

// cacheLifetime is a little under the provider's shortest, counted from the
// start of the last request that used the prefix.
func cacheLifetime(provider string) time.Duration {
	if provider == openai {
		return 29 * time.Minute
	}
	return 290 * time.Second
}

// prefixes holds calls back while the first call on their prefix writes the
// provider's cache. Sent together, each would pay for writing it.
type prefixes struct {
	byName map[string]*prefix
	queue  *queue
	after  func(time.Duration, func()) *time.Timer
}

type prefix struct {
	warmUntil time.Time
	leader    *call
	timeout   *time.Timer
	timedOut  bool // the previous leader stayed silent
	parked    map[*call]struct{}
}

// cold reports whether c would have to write its prefix.
func (ps *prefixes) cold(c *call, now time.Time) bool {
	p := ps.byName[c.Prefix]
	return c.Prefix != "" && (p == nil || !now.Before(p.warmUntil))
}

// park moves c from the queue to its prefix, if another call is warming that.
func (ps *prefixes) park(c *call) bool {
	p := ps.byName[c.Prefix]
	if p == nil || p.leader == nil {
		return false
	}
	ps.queue.remove(c, 0)
	p.parked[c] = struct{}{}
	return true
}

func (ps *prefixes) get(name string) *prefix {
	if ps.byName[name] == nil {
		ps.byName[name] = &prefix{parked: map[*call]struct{}{}}
	}
	return ps.byName[name]
}

// lead makes c, just granted, the call that the others wait for.
func (ps *prefixes) lead(c *call) {
	p := ps.get(c.Prefix)
	p.leader = c
	p.timeout = ps.after(leadTimeout, func() {
		switch {
		case p.leader != c:
		case p.timedOut:
			ps.warm(c)
		default:
			p.timedOut = true
			ps.release(p)
		}
	})
}

// warm records that the provider has c's prefix.
func (ps *prefixes) warm(c *call) {
	until := c.grant.at.Add(cacheLifetime(c.Provider))
	if c.Prefix == "" || !until.After(time.Now()) {
		return
	}
	p := ps.get(c.Prefix)
	if until.After(p.warmUntil) {
		p.warmUntil = until
	}
	p.timedOut = false
	ps.release(p)
}

// leave forgets c. If it was still leading, the next call leads.
func (ps *prefixes) leave(c *call) {
	if p := ps.byName[c.Prefix]; p != nil {
		delete(p.parked, c)
		if p.leader == c {
			ps.release(p)
		}
	}
}

func (ps *prefixes) release(p *prefix) {
	if p.leader == nil {
		return
	}
	p.leader = nil
	p.timeout.Stop()
	for c := range p.parked {
		ps.queue.push(c)
	}
	clear(p.parked)
}

func (ps *prefixes) sweep(now time.Time) {
	for name, p := range ps.byName {
		if p.leader == nil && now.After(p.warmUntil) {
			delete(ps.byName, name)
		}
	}
}
