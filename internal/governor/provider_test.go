package governor_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/governor"
	"github.com/auditfleet/auditfleet/internal/model"
)

// allowance is one of a provider's token buckets. A full one admits any size.
type allowance struct {
	perMinute int64
	size      float64
	used      float64
	served    float64
}

func (a *allowance) wait(n float64) float64 {
	if a.perMinute == 0 {
		return 0
	}
	return (a.used + min(n, a.size) - a.size) / (float64(a.perMinute) / 60)
}

func (a *allowance) take(n float64) { a.used, a.served = a.used+n, a.served+n }

// scenario is a provider and a fleet of agents that call it without a break.
type scenario struct {
	provider   string
	limits     model.Limits
	window     time.Duration // how much of the limit a bucket holds
	headers    bool
	hideWindow bool // headers tell of a minute's bucket, whatever is enforced
	configured bool
	stray      float64 // share of calls throttled for no reason
	others     float64 // share of the request limit that somebody else uses
	drained    bool    // the buckets start empty
	agents     int
	latency    time.Duration
	length     time.Duration
}

type provider struct {
	scenario
	mu                       sync.Mutex
	at                       time.Time
	requests, in, out, total allowance
	calls, throttled, served int
}

func (p *provider) all() []*allowance { return []*allowance{&p.requests, &p.in, &p.out, &p.total} }

func (p *provider) refill() {
	minutes := time.Since(p.at).Minutes()
	p.at = time.Now()
	p.requests.used += minutes * float64(p.requests.perMinute) * p.others
	for _, a := range p.all() {
		a.used = max(a.used-minutes*float64(a.perMinute), 0)
	}
}

func (p *provider) rateInfo() model.RateInfo {
	if !p.headers {
		return model.RateInfo{}
	}
	left := func(a *allowance, step float64) int64 {
		size := a.size
		if p.hideWindow {
			size = float64(a.perMinute)
		}
		if p.provider != "anthropic" || step == 1 {
			return int64(max(size-a.used, 0))
		}
		return int64(math.Round(max(size-a.used, 0)/step) * step)
	}
	return model.RateInfo{Limit: p.limits, Remaining: model.Limits{
		Requests: left(&p.requests, 1), InputTokens: left(&p.in, 1000),
		OutputTokens: left(&p.out, 1000), Tokens: left(&p.total, 1000),
	}}
}

func (p *provider) admit(u model.Usage, maxOutput int64, stray bool) governor.Outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill()
	p.calls++
	in, total := float64(u.Prompt()), float64(u.Prompt())
	switch p.provider {
	case "anthropic":
		in, total = float64(u.Input), float64(u.Input)
	case "openai":
		total = max(total, float64(maxOutput))
	}
	if wait := max(p.requests.wait(1), p.in.wait(in), p.out.wait(1), p.total.wait(total)); wait > 1e-9 || stray {
		p.throttled++
		return governor.Outcome{Throttled: true, RetryAfter: time.Duration(max(math.Ceil(wait), 1)) * time.Second, Rate: p.rateInfo()}
	}
	p.requests.take(1)
	p.in.take(in)
	p.total.take(total)
	return governor.Outcome{Usage: u, Rate: p.rateInfo()}
}

func (p *provider) finish(u model.Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill()
	p.served++
	p.out.take(float64(u.Output))
	if p.provider != "openai" {
		p.total.take(float64(u.Output))
	}
}

// utilisation is the share of the tightest limit that was served.
func (p *provider) utilisation() (share float64) {
	for _, a := range p.all() {
		if a.perMinute > 0 {
			share = max(share, a.served/(float64(a.perMinute)*p.length.Minutes()*(1-p.others)))
		}
	}
	return share
}

func (p *provider) throttledShare() float64 { return float64(p.throttled) / float64(p.calls) }

// run plays the scenario. Call it inside a synctest bubble.
func (s scenario) run(seed uint64) *provider {
	p := &provider{scenario: s, at: time.Now()}
	for i, limit := range []int64{s.limits.Requests, s.limits.InputTokens, s.limits.OutputTokens, s.limits.Tokens} {
		a := p.all()[i]
		a.perMinute, a.size = limit, max(float64(limit)*s.window.Minutes(), 1)
		if s.drained {
			a.used = a.size
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.length)
	defer cancel()
	g := governor.New()
	var agents sync.WaitGroup
	for i := range s.agents {
		agents.Go(func() { p.agent(ctx, g, fmt.Sprint(i), rand.New(rand.NewPCG(seed, uint64(i)))) })
	}
	agents.Wait()
	return p
}

func (p *provider) agent(ctx context.Context, g *governor.Governor, id string, random *rand.Rand) {
	around := func(mean int64) int64 { return mean/2 + random.Int64N(mean+1) }
	for {
		u := model.Usage{Input: around(2000), CacheRead: around(8000), Output: around(300)}
		ask := governor.Ask{
			Provider: p.provider, MaxOutput: 8192, Running: true,
			// Estimates run a fifth low, give or take.
			Prompt: u.Prompt()*8/10 + random.Int64N(200), Cached: u.CacheRead * 8 / 10,
		}
		if p.configured {
			ask.Configured = p.limits
		}
		if g.Wait(ctx, id, ask) != nil {
			return
		}
		time.Sleep(time.Duration(around(int64(20 * time.Millisecond))))
		outcome := p.admit(u, ask.MaxOutput, random.Float64() < p.stray)
		time.Sleep(10 * time.Millisecond)
		if !outcome.Throttled {
			time.Sleep(time.Duration(around(int64(p.latency))))
			p.finish(u)
		}
		g.Done(id, outcome)
	}
}
