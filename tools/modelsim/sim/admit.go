package sim

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

// admit decides an attempt's fate. unreadable is the rejection, if any, that
// its body has already earned.
func (s *Server) admit(c *call, unreadable *rejection, h http.Header) *rejection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unreadable != nil {
		if unreadable.kind == invalid {
			s.stats.Invalid++
			s.stats.LastInvalid = unreadable.message
		}
		return unreadable
	}
	c.started = c.options.Now()
	if rejected := s.checkAccount(c); rejected != nil {
		return rejected
	}
	if c.request.droppedReasoning && !c.options.NoThinking {
		s.stats.DroppedReasoning++
	}
	c.prompt, c.hit = Tokens{Input: c.request.last().tokens}, -1
	if !c.options.NoCache {
		c.prompt, c.longWrites, c.hit = s.cache.lookUp(c.request, c.started)
	}
	if rejected := s.checkLimits(c, h); rejected != nil {
		s.stats.Throttled++
		return rejected
	}
	if c.fault = s.drawFault(c); c.fault != "" {
		s.stats.Faults++
	}
	return faultRejections[c.fault]
}

func (s *Server) checkAccount(c *call) *rejection {
	switch o := c.options; {
	case o.RejectKey:
		return &rejection{kind: badKey}
	case o.UnknownModel || o.RetiredModel == c.request.conv.Model:
		return &rejection{kind: noModel}
	case o.PolicyBlock:
		return &rejection{kind: blocked}
	case o.SpendCap > 0 && s.stats.Dollars >= o.SpendCap:
		return &rejection{kind: outOfMoney}
	case c.request.last().tokens > o.ContextTokens:
		return &rejection{kind: tooLong}
	}
	return nil
}

func (s *Server) checkLimits(c *call, h http.Header) *rejection {
	o := c.options
	if wait := s.windowWait(o, c.started); wait > 0 {
		return &rejection{kind: throttled, message: "The usage limit for this window has been reached.", wait: wait}
	}
	l := s.limiters[c.request.conv.Model]
	if l == nil {
		l = &limiter{}
		s.limiters[strings.Clone(c.request.conv.Model)] = l
	}
	l.refill(o, c.started)
	rejected := c.protocol.admit(l, c.prompt, c.request.maxOutput)
	if !o.NoRateHeaders {
		c.protocol.limitHeaders(h, l)
	}
	if rejected == nil {
		s.windowUsed++
	} else if o.NoRateHeaders {
		rejected.wait = 0
	}
	return rejected
}

func (s *Server) windowWait(o Options, now time.Time) time.Duration {
	if now.Before(o.ClosedUntil) {
		return o.ClosedUntil.Sub(now)
	}
	if !now.Before(s.windowEnd) {
		s.windowEnd, s.windowUsed = now.Add(o.Window), 0
	}
	if o.WindowRequests > 0 && s.windowUsed >= o.WindowRequests {
		return s.windowEnd.Sub(now)
	}
	return 0
}

// identity is the same for identical requests.
func (c *call) identity() cacheKey { return cacheKey{c.request.cacheScope, c.request.last().chain} }

func (s *Server) drawFault(c *call) Fault {
	o, id := c.options, c.identity()
	h := s.seen[id]
	h.attempts++
	s.seen[id] = h
	if o.FaultRate <= 0 {
		return ""
	}
	seed := id.chain
	binary.LittleEndian.PutUint64(seed[:], o.Seed)
	binary.LittleEndian.PutUint64(seed[8:], h.attempts)
	draw := rand.New(rand.NewChaCha8(seed))
	if draw.Float64() >= o.FaultRate {
		return ""
	}
	fault := o.Faults[draw.IntN(len(o.Faults))]
	if !c.request.stream && faultRejections[fault] == nil && fault != FaultHangUp {
		return FaultInternal // There is no stream for it to happen in.
	}
	return fault
}

// bill charges before the reply is sent, as a provider's work is not undone
// when the client leaves.
func (s *Server) bill(c *call, r *reply) {
	bill := charge(c.request.conv.Model, r.usage, c.longWrites)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Bill = s.stats.plus(bill)
	if c.team != "" {
		s.stats.Teams[c.team] = s.stats.Teams[c.team].plus(bill)
	}
	s.limiters[c.request.conv.Model].output.take(r.usage.Output)
}

// begin makes the call's prefix readable by others.
func (s *Server) begin(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.options.NoCache {
		s.cache.store(c.request, c.hit, c.started)
	}
}

func (s *Server) served(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.seen[c.identity()]
	if h.served {
		s.stats.Repeated++
	}
	h.served = true
	s.seen[c.identity()] = h
	s.stats.Served++
	s.stats.LastServed = c.options.Now()
	s.stats.FirstServed = cmp.Or(s.stats.FirstServed, s.stats.LastServed)
}
