package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

const (
	// usualMarks puts a candidate in one file of twenty.
	usualMarks = 20
	passFiles  = 120
	crowd      = 1000
	// A provider may enforce its limit second by second. The token bucket must hold one prompt.
	requestBurst = time.Second
	tokenBurst   = 2 * time.Second
)

type figure struct{ measure, value string }

// trial gives the same measures, in the same order, for every contender.
type trial struct {
	name    string
	workers int
	measure func(*lab) []figure
}

func trials() []trial {
	var all []trial
	for _, workers := range []int{1, 3} {
		all = append(all, trial{fmt.Sprint("requests/", workers), workers, (*lab).limitRequests},
			trial{fmt.Sprint("tokens/", workers), workers, (*lab).limitTokens}, trial{fmt.Sprint("kill/", workers), workers, (*lab).kill})
	}
	return append(all, trial{"pass", 1, (*lab).pass}, trial{"crowd", 1, (*lab).crowd})
}

func (l *lab) limitRequests() []figure {
	return l.limited(sim.Options{RPM: l.rpm, Burst: requestBurst}, l.rpm, func(s sim.Stats) int64 { return s.Served - s.Repeated })
}

func (l *lab) limitTokens() []figure {
	return l.limited(sim.Options{TPM: l.tpm, Burst: tokenBurst}, l.tpm, func(s sim.Stats) int64 { return s.Tokens.Input + s.Tokens.CacheWrite })
}

// limited measures a whole audit under a limit. What the limit allowed is its full bucket, and the
// refill from the first reply to the last.
func (l *lab) limited(options sim.Options, limit int64, used func(sim.Stats) int64) []figure {
	s := l.set(l.source(l.files, usualMarks), l.agents, options, nil)
	a := s.start()
	stats := s.finish(a)
	elapsed := stats.LastServed.Sub(stats.FirstServed)
	return []figure{
		{"Served and kept, as a share of the limit", percent(float64(used(stats)), float64(limit)*(elapsed+options.Burst).Minutes())},
		{"Requests throttled", percent(float64(stats.Throttled), float64(stats.Requests))},
		{"Input billed, as a share of its uncached price", fmt.Sprintf("%.3f", inputShare(stats))},
		{"Worker CPU a turn", fmt.Sprintf("%.1f ms", a.workerCPU().Seconds()*1000/float64(stats.Served))},
		{"Turns", fmt.Sprintf("%d in %.0f s, of %d prompt tokens on average", stats.Served, elapsed.Seconds(), prompt(stats)/stats.Served)},
	}
}

// kill takes the worst moment: half-way, with a call in flight for every running agent. It compares
// the calls billed with those of an audit that was left alone.
func (l *lab) kill() []figure {
	files := l.source(l.files, usualMarks)
	calm := l.set(files, l.agents, sim.Options{RPM: unlimited}, nil)
	usual := calm.finish(calm.start()).Requests

	var calls atomic.Int64
	s := l.set(files, l.agents, sim.Options{RPM: unlimited}, func(sim.Conversation) bool { return calls.Add(1) > usual/2 })
	a := s.start()
	running := s.awaitHeld(a, l.agents, 3*time.Second)
	a.kill()
	s.release()
	again := s.finish(s.start()).Requests - usual
	return []figure{{"Turns paid again after kill -9, for each running agent", fmt.Sprintf("%.2f (%d for %d)", float64(again)/float64(running), again, running)}}
}

// pass audits files that hold no candidate. Everything that the contender needs for that is counted.
func (l *lab) pass() []figure {
	files, size := l.source(passFiles, 0), 0
	for _, text := range files {
		size += len(text)
	}
	s := l.set(files, l.agents, sim.Options{RPM: unlimited}, nil)
	stats := s.finish(s.start())
	return []figure{{fmt.Sprintf("Input billed for one pass over %d files (%d KB), in uncached tokens", passFiles, size/1000),
		fmt.Sprintf("%.2fM", inputShare(stats)*float64(prompt(stats))/1e6)}}
}

// crowd compares a worker's peak memory with few agents and with many, each in its last call.
func (l *lab) crowd() []figure {
	files := l.source(crowd, 1)
	gather := func(agents int) (*setting, audit, float64) {
		s := l.set(files, agents, sim.Options{RPM: unlimited}, func(c sim.Conversation) bool { return len(c.Turns) == l.turns-1 && l.contender.numerous(c) })
		a := s.start()
		if held := s.awaitHeld(a, agents, time.Minute); held < int64(agents) {
			l.Fatalf("only %d of %d agents ran at once", held, agents)
		}
		return s, a, l.peakMiB(a)
	}
	_, a, few := gather(l.agents)
	a.kill()
	s, a, many := gather(crowd)
	s.release()
	stats := s.finish(a)
	return []figure{
		{"Memory for each further agent", fmt.Sprintf("%.2f MiB", (many-few)/float64(crowd-l.agents))},
		{fmt.Sprintf("One worker with %d agents at once", crowd), fmt.Sprintf("%.0f MiB; %d turns of %d prompt tokens on average, %d of them repeated",
			many, stats.Served, prompt(stats)/stats.Served, stats.Repeated)},
	}
}

func prompt(s sim.Stats) int64 { return s.Tokens.Input + s.Tokens.CacheRead + s.Tokens.CacheWrite }

func inputShare(s sim.Stats) float64 {
	return (s.Dollars - s.OutputDollars) / (s.UncachedDollars - s.OutputDollars)
}

func percent(part, whole float64) string { return fmt.Sprintf("%.1f%%", 100*part/whole) }
