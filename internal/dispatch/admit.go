package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/governor"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
)

const (
	// maxTokens is far more than any call has, and small enough that no sum of prices overflows.
	maxTokens = 100_000_000
	// longestPause is the longest pause of a provider's that a task sits out on a worker.
	longestPause = 5 * time.Minute
)

// admission follows a call from its first request to its settlement. It outlives each request, so
// that a call keeps its place in line while its worker asks again.
type admission struct {
	holder queue.Holder
	cancel context.CancelFunc
	// decided is closed once reply and err are set.
	decided chan struct{}
	reply   queue.AdmitReply
	err     error
}

// admit holds a request until its call is decided, or for one beat. Every request is fenced anew,
// so a call that waits still learns of a pause or a hold.
func (l *leader) admit(r queue.AdmitRequest) (queue.AdmitReply, error) {
	if r.Call == "" || !plausible(r.Ask.PromptBound, r.Ask.Prompt, r.Ask.Cached, r.Ask.MaxOutput) {
		return queue.AdmitReply{}, fmt.Errorf("%w: a call needs an id, and token counts from 0 to %d", queue.ErrRefused, maxTokens)
	}
	lease, err := l.check(fenceOf(r.Fence))
	if err != nil {
		return queue.AdmitReply{}, err
	}
	if lease == nil {
		l.withdraw(r.Call)
		return queue.AdmitReply{Released: true}, nil
	}
	a := l.admission(r, *lease)
	select {
	case <-a.decided:
		return a.reply, a.err
	case <-time.After(l.pace):
		return queue.AdmitReply{}, nil
	}
}

func plausible(counts ...int64) bool {
	for _, n := range counts {
		if n < 0 || n > maxTokens {
			return false
		}
	}
	return true
}

func keyOf(endpoint model.Endpoint) governor.Key {
	return governor.Key{Account: endpoint.Account(), Model: endpoint.Model}
}

// check returns the lease if it may make a call. It parks the task under a long pause that no
// worker has turned into a hold, as when the one that met it died.
func (l *leader) check(fence catalog.Fence) (*catalog.Lease, error) {
	lease, err := l.cfg.Catalog.Check(l.ctx, fence)
	if lease == nil {
		return nil, err
	}
	if pause := time.Until(l.governor.PausedUntil(keyOf(lease.Endpoint))); pause > longestPause {
		return nil, l.endLeases(catalog.Ending{
			Fence: fence, Outcome: catalog.SetAside, For: pause, Reason: "the provider's limit for " + lease.Endpoint.Model + " is used up",
		})
	}
	return lease, nil
}

// admission returns the call's admission, and starts it if it is new.
func (l *leader) admission(r queue.AdmitRequest, lease catalog.Lease) *admission {
	l.callsMu.Lock()
	defer l.callsMu.Unlock()
	if a := l.calls[r.Call]; a != nil {
		return a
	}
	ctx, cancel := context.WithCancel(l.ctx)
	a := &admission{holder: r.Holder, cancel: cancel, decided: make(chan struct{})}
	l.calls[r.Call] = a
	l.running.Go(func() {
		defer close(a.decided)
		began := time.Now()
		admitted, err := l.decide(ctx, r, lease)
		if ctx.Err() == nil { // a call that was withdrawn meanwhile has no answer
			a.reply, a.err = queue.AdmitReply{Admitted: admitted, Released: !admitted}, err
		}
		if !a.reply.Admitted {
			l.withdraw(r.Call)
		} else if observe := l.cfg.Observer.Admitted; observe != nil {
			observe(lease, time.Since(began))
		}
	})
	return a
}

// decide waits for the rate limit, and then reserves the call's worst case. A call that must wait
// for money gives its grant back meanwhile.
func (l *leader) decide(ctx context.Context, r queue.AdmitRequest, lease catalog.Lease) (bool, error) {
	ask := governor.Ask{
		Key: keyOf(lease.Endpoint), Provider: lease.Endpoint.Provider(), Configured: lease.Endpoint.Limits,
		Prompt: r.Ask.Prompt, Cached: r.Ask.Cached, MaxOutput: r.Ask.MaxOutput, Running: r.Ask.Running, Prefix: r.Ask.Prefix,
		Urgent: lease.Origin == catalog.FromPerson, Team: lease.Team, Weight: l.cfg.Policy().weight(lease.Team), Since: time.Now(),
	}
	reservation := catalog.Reservation{Fence: lease.Fence, Call: r.Call, PromptBound: r.Ask.PromptBound, MaxOutput: r.Ask.MaxOutput}
	place := newPlace(lease.Run, r.Ask.Running)
	defer l.lines.leave(place)
	for {
		if err := l.governor.Wait(ctx, r.Call, ask); err != nil {
			return false, err
		}
		verdict, err := l.cfg.Catalog.Reserve(ctx, reservation, l.cfg.Policy().Quotas)
		if verdict.Wait == "" {
			return verdict.Admitted, err
		}
		l.governor.Cancel(r.Call)
		l.lines.join(verdict.Wait, place)
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-place.turn:
		case <-place.yield:
			return false, l.endLeases(catalog.Ending{
				Fence: lease.Fence, Outcome: catalog.Released, Reason: "the money that it needs is reserved for calls in flight",
			})
		}
	}
}

// forget ends the tracking of a call, and its wait if it has not been decided.
func (l *leader) forget(call string) {
	l.callsMu.Lock()
	defer l.callsMu.Unlock()
	if a := l.calls[call]; a != nil {
		a.cancel()
		delete(l.calls, call)
	}
}

// withdraw forgets a call that was never made.
func (l *leader) withdraw(call string) {
	l.forget(call)
	l.governor.Cancel(call)
}

// dropCalls forgets the calls of holders that will settle no more. Those that were granted may have
// been made, so the governor does not get them back.
func (l *leader) dropCalls(gone func(queue.Holder) bool) {
	l.callsMu.Lock()
	defer l.callsMu.Unlock()
	for call, a := range l.calls {
		if gone(a.holder) {
			a.cancel()
			delete(l.calls, call)
			l.governor.Done(call, governor.Outcome{})
		}
	}
}

func (l *leader) started(n queue.StartedNotice) (struct{}, error) {
	l.governor.Started(n.Call)
	return struct{}{}, nil
}

// settle tells the governor first, so that a refusal slows other calls without waiting for a disk.
func (l *leader) settle(s queue.Settlement) (struct{}, error) {
	if u := s.Usage; !plausible(u.Input, u.CacheRead, u.CacheWrite, u.Output) {
		s.Usage, s.UsageKnown = model.Usage{}, false
	}
	l.governor.Done(s.Call, governor.Outcome{
		Usage: s.Usage, Rate: s.Rate, RetryAfter: s.RetryAfter,
		Throttled: s.Class == model.Throttled, RampSlower: s.Class == model.RampSlower, Overloaded: s.Class == model.Overloaded,
	})
	l.forget(s.Call)
	call, first, err := l.cfg.Catalog.Settle(l.ctx, catalog.Settlement{
		Call: s.Call, Usage: s.Usage, UsageKnown: s.UsageKnown, Billed: s.Billed, RequestID: s.RequestID,
		Succeeded: s.Billed && s.Class == "",
	})
	if errors.Is(err, catalog.ErrNotFound) {
		return struct{}{}, fmt.Errorf("%w: %w", queue.ErrRefused, err)
	}
	if err != nil {
		return struct{}{}, err
	}
	l.lines.nudge(call.Budgets())
	if observe := l.cfg.Observer.Settled; first && observe != nil {
		observe(call, s)
	}
	return struct{}{}, nil
}
