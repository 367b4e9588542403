package governor_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// Each limit allows about 600 of the scenario's turns a minute.
var limited = map[string]scenario{
	"requests":          {provider: "anthropic", limits: model.Limits{Requests: 600}},
	"input":             {provider: "anthropic", limits: model.Limits{Requests: 5000, InputTokens: 1_200_000}},
	"output":            {provider: "anthropic", limits: model.Limits{Requests: 5000, OutputTokens: 180_000}},
	"openai tokens":     {provider: "openai", limits: model.Limits{Requests: 5000, Tokens: 6_000_000}},
	"compatible tokens": {provider: "compatible", limits: model.Limits{Tokens: 6_000_000}},
}

// expect plays s with 64 agents for a minute, unless it says otherwise.
func expect(t *testing.T, name string, s scenario, minServed, maxThrottled float64) {
	if s.agents == 0 {
		s.agents = 64
	}
	if s.length == 0 {
		s.length = time.Minute
	}
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			p := s.run(1)
			t.Logf("served %.3f of the limit, throttled %.3f of %d calls", p.utilisation(), p.throttledShare(), p.calls)
			if p.utilisation() < minServed || p.throttledShare() > maxThrottled {
				t.Errorf("want at least %.2f served and at most %.2f throttled", minServed, maxThrottled)
			}
		})
	})
}

func TestUsesALimitWithoutHittingIt(t *testing.T) {
	for limit, s := range limited {
		for _, s.window = range []time.Duration{time.Second, time.Minute} {
			for _, s.latency = range []time.Duration{50 * time.Millisecond, 2 * time.Second} {
				name := fmt.Sprintf("%s/window %v/latency %v/", limit, s.window, s.latency)
				headers, configured := s, s
				headers.headers, configured.configured = true, true
				expect(t, name+"headers", headers, 0.95, 0.02)
				expect(t, name+"configured", configured, 0.95, 0.02)
				if limit == "output" && s.latency > time.Second { // a refusal comes long after its cause
					expect(t, name+"inferred", s, 0.75, 0.07)
				} else {
					expect(t, name+"inferred", s, 0.90, 0.035)
				}
			}
		}
	}
}

func TestAwkwardProviders(t *testing.T) {
	base := scenario{provider: "anthropic", limits: model.Limits{Requests: 600}, headers: true, window: time.Minute, latency: time.Second}
	vary := func(change func(*scenario)) scenario {
		s := base
		change(&s)
		return s
	}
	expect(t, "headers hide a limit for the second", vary(func(s *scenario) { s.window, s.hideWindow = time.Second, true }), 0.95, 0.02)
	expect(t, "headers hide a limit for ten seconds", vary(func(s *scenario) { s.window, s.hideWindow = 10*time.Second, true }), 0.95, 0.02)
	expect(t, "the limit was just used up", vary(func(s *scenario) { s.drained = true }), 0.95, 0.02)
	expect(t, "somebody else takes half", vary(func(s *scenario) { s.others, s.length = 0.5, 5*time.Minute }), 0.95, 0.02)
	expect(t, "1000 agents", vary(func(s *scenario) { s.limits.Requests, s.agents, s.window = 6000, 1000, time.Second }), 0.92, 0.02)
	expect(t, "every call is bigger than the bucket", vary(func(s *scenario) {
		s.limits, s.window, s.length = model.Limits{InputTokens: 30_000}, time.Second, 10*time.Minute
	}), 0.95, 0.05)
	expect(t, "a low limit and no headers", vary(func(s *scenario) {
		s.limits.Requests, s.headers, s.length = 30, false, 20*time.Minute
	}), 0.95, 0.05)
}

func TestAnUnlimitedServerIsNotHeldBack(t *testing.T) {
	for name, tc := range map[string]struct {
		scenario
		want int
	}{
		// Unpaced, 64 agents would make about 2,400 calls in these 20 s.
		"no headers": {scenario{}, 2000},
		"headers":    {scenario{headers: true, limits: model.Limits{Requests: 1e6}}, 2200},
		// Each stray refusal asks for a pause of a second.
		"stray refusals":              {scenario{stray: 0.01}, 700},
		"stray refusals with headers": {scenario{stray: 0.01, headers: true, limits: model.Limits{Requests: 1e6}}, 1200},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := tc.scenario
				s.agents, s.latency, s.length, s.window = 64, 500*time.Millisecond, 20*time.Second, time.Minute
				p := s.run(1)
				t.Logf("served %d calls", p.served)
				if p.served < tc.want {
					t.Errorf("want at least %d", tc.want)
				}
			})
		})
	}
}
