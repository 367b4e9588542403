package main

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

const (
	// usualMarks puts a candidate in one file of twenty.
	usualMarks = 20
	passFiles  = 120
	// fewFiles is enough for the trials that ask what happens, not how fast.
	fewFiles = 20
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
	return append(all, trial{"pass", 1, (*lab).pass}, trial{"crowd", 1, (*lab).gather}, trial{"idle", 1, (*lab).idle}, trial{"edit", 1, (*lab).edit})
}

func (l *lab) limitRequests() []figure {
	return l.limited(sim.Options{RPM: l.rpm, Burst: requestBurst}, l.rpm, func(_ sim.Stats, kept int64) (int64, bool) { return kept, true })
}

// limitTokens has no share for an audit that lost turns, because the simulator does not bill by the turn.
func (l *lab) limitTokens() []figure {
	return l.limited(sim.Options{TPM: l.tpm, Burst: tokenBurst}, l.tpm, func(s sim.Stats, kept int64) (int64, bool) {
		return s.Tokens.Input + s.Tokens.CacheWrite, kept >= s.Served-s.Repeated
	})
}

// limited measures one audit under a limit. What the limit allowed is its full bucket, and the
// refill from the first reply to the last.
func (l *lab) limited(options sim.Options, limit int64, used func(s sim.Stats, kept int64) (amount int64, known bool)) []figure {
	s := l.set(l.source(l.files, usualMarks), l.agents, options, nil)
	a := s.start()
	result, stats := a.wait(), s.Sim.Stats()
	kept := stats.Served - stats.Repeated
	if s.kept != nil && stats.Served > 0 {
		kept = s.kept()
	} else {
		result.Expect(0)
	}
	elapsed, share := stats.LastServed.Sub(stats.FirstServed), unavailable("it lost turns of unknown size").Error()
	if amount, known := used(stats, kept); known {
		share = percent(float64(amount), float64(limit)*(elapsed+options.Burst).Minutes())
	}
	return []figure{
		{"Served and kept, as a share of the limit", share},
		{"Requests throttled", percent(float64(stats.Throttled), float64(stats.Requests))},
		{"Input billed, as a share of its uncached price", fmt.Sprintf("%.3f", inputShare(stats))},
		{"Worker CPU a turn", fmt.Sprintf("%.1f ms", a.workerCPU().Seconds()*1000/float64(stats.Served))},
		{"Turns", fmt.Sprintf("%d in %.0f s, of %d prompt tokens on average", stats.Served, elapsed.Seconds(), prompt(stats)/stats.Served)},
		{"Outcome", fmt.Sprintf("exit %d, %d turns kept", result.Code, kept)},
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

// gather compares a worker's peak memory with few agents and with many, each in its last call.
func (l *lab) gather() []figure {
	if l.crowd <= l.agents {
		l.Fatal("-crowd must be more than -agents")
	}
	l.crowded = true
	files := l.source(l.crowd, 1)
	run := func(agents int) (*setting, audit, float64) {
		s := l.set(files, agents, sim.Options{RPM: unlimited}, func(c sim.Conversation) bool { return len(c.Turns) == l.turns-1 && l.contender.numerous(c) })
		a := s.start()
		if held := s.awaitHeld(a, agents, time.Minute); held < int64(agents) {
			l.Fatalf("only %d of %d agents ran at once", held, agents)
		}
		return s, a, l.peakMiB(a)
	}
	_, a, few := run(l.agents)
	a.kill()
	s, a, many := run(l.crowd)
	s.release()
	stats := s.finish(a)
	return []figure{
		{"Memory for each further agent", fmt.Sprintf("%.2f MiB", (many-few)/float64(l.crowd-l.agents))},
		{fmt.Sprintf("One worker with %d agents at once", l.crowd), fmt.Sprintf("%.0f MiB; %d turns of %d prompt tokens on average, %d of them repeated",
			many, stats.Served, prompt(stats)/stats.Served, stats.Repeated)},
	}
}

// idle asks whether a model that does no work passes for a clean audit.
func (l *lab) idle() []figure {
	exit := func(behaviour brain.Behaviour) string {
		s := l.set(l.source(fewFiles, 0), l.agents, sim.Options{RPM: unlimited, Brain: brain.New(brain.Options{Behaviour: behaviour})}, nil)
		a := s.start()
		defer a.kill()
		result := a.wait()
		if s.Sim.Stats().Served == 0 {
			l.Fatalf("the audit ended before it had asked the model:\n%s%s", result.Stdout, result.Stderr)
		}
		return fmt.Sprint("exit ", result.Code)
	}
	return []figure{{"A model that answers only `[]`", exit(brain.EmptyList)}, {"A model that only apologises", exit(brain.Apologise)}}
}

// edit commits one more line after an audit, audits again, and watches for that line
// in what the model is sent.
func (l *lab) edit() []figure {
	const line = "eval(added_after_the_review)"
	var shown atomic.Bool
	files := l.source(fewFiles, 0)
	s := l.set(files, l.agents, sim.Options{RPM: unlimited, OnRequest: func(_ *http.Request, body []byte) {
		if bytes.Contains(body, []byte(line)) {
			shown.Store(true)
		}
	}}, nil)
	a := s.start()
	first := s.finish(a).Served
	a.stop()

	edited := slices.Min(slices.Collect(maps.Keys(files)))
	s.Commit(s.repo, map[string]string{edited: files[edited] + "\n" + line + "\n"})
	second, verdict := s.finish(s.start()).Served-first, "not reviewed again"
	if shown.Load() {
		verdict = "reviewed again"
	}
	return []figure{{"A file edited after its review", fmt.Sprintf("%s (%d turns, after %d at first)", verdict, second, first)}}
}

func prompt(s sim.Stats) int64 { return s.Tokens.Input + s.Tokens.CacheRead + s.Tokens.CacheWrite }

func inputShare(s sim.Stats) float64 {
	return (s.Dollars - s.OutputDollars) / (s.UncachedDollars - s.OutputDollars)
}

func percent(part, whole float64) string { return fmt.Sprintf("%.1f%%", 100*part/whole) }
