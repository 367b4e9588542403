package governor

import (
	"math"
	"slices"
	"time"
)

// Rates are in requests a second, and times in seconds.
const (
	startRate = 4
	floorRate = 1.0 / 60
	// ceilingRate is more than any fleet sends. It keeps growth finite.
	ceilingRate = 1e6
	// successGain is what each answered call adds to the rate in the slow start,
	// up to gainCeiling. Faster growth would put many calls in the air at once
	// when the first refusal comes.
	successGain = 2
	gainCeiling = 64
	// pacerBurst lets a late timer catch up.
	pacerBurst = 0.02
	// regularRuns runs of like length between refusals show a real limit.
	regularRuns = 3
	// minRun is the fewest accepted calls from which one interval gives a rate.
	minRun = 5
	// strayCut is what a refusal that proves nothing leaves of the rate.
	strayCut = 0.97

	// After a refusal the rate climbs along a cubic curve, flat at first, that
	// doubles it in the patience. Each refusal that confirms the estimate
	// doubles the patience, so a steady limit is probed seldom, while a stray
	// refusal is soon forgotten.
	firstPatience = 3
	minPatience   = 8
	maxPatience   = 40
	// patientCalls stretches maxPatience where a limit is so low that few calls
	// would lie between probes.
	patientCalls = 200
	// forgetAfter patiences with no refusal, the inferred limit is plainly gone.
	forgetAfter = 4
)

// pacer spaces requests when limits are unknown, or do not explain the refusals.
//
// It begins with a slow start. From the first refusal on it infers the limit:
// the provider's bucket was empty at each refusal, so the calls accepted
// between two of them, over the time between, are at most its rate.
type pacer struct {
	base float64 // the slow start's rate, or the inferred one
	used float64 // a debt of requests, paid off at the current rate

	inferring bool
	runs      []float64 // calls accepted in each of the last intervals
	patience  float64
	climbed   float64 // seconds of sending since the last refusal

	markSeq int64 // the refused call that began this interval
	markAt  time.Time
	unused  int64 // grants since then that were refused or not sent
}

func newPacer() pacer { return pacer{base: startRate} }

func (p *pacer) rate() float64 {
	if !p.inferring {
		return p.base
	}
	// Starting just above the estimate wins back what piled up during the pause.
	// At a low rate little did, and the estimate is coarse, so start below it.
	start := 1.02 - 0.1/(1+p.base)
	climb := p.climbed / p.patience
	return min(p.base*(start+climb*climb*climb), ceilingRate)
}

// advance moves time on, of which sending seconds were outside a pause. The
// slow start doubles each second, but only while calls are held back: an idle
// key has proved nothing.
func (p *pacer) advance(seconds, sending, recent float64, pressed bool) {
	p.used = max(p.used-seconds*p.rate(), 0)
	p.climbed += sending
	if p.inferring && p.climbed > forgetAfter*p.patience {
		*p = pacer{base: max(startRate, 2*recent)}
	}
	if !p.inferring && pressed {
		p.base = min(p.base*math.Exp2(min(sending, 1)), ceilingRate)
	}
}

func (p *pacer) delay() float64 { return max(p.used/p.rate()-pacerBurst, 0) }

// succeeded speeds up the slow start, to no more than a few times the rate
// that is really being sent.
func (p *pacer) succeeded(recent float64) {
	if !p.inferring && p.base < min(startRate+8*recent, gainCeiling) {
		p.base += successGain
	}
}

// refused takes in the first refusal of an episode; sending is about the rate
// that caused it.
func (p *pacer) refused(g *grant, sending float64) {
	if elapsed := g.at.Sub(p.markAt).Seconds(); p.inferring && elapsed > 0 {
		p.infer(float64(max(g.seq-p.markSeq-p.unused, 0)), elapsed)
	} else {
		p.inferring, p.base, p.patience = true, min(max(sending/2, startRate), gainCeiling), firstPatience
	}
	p.markSeq, p.markAt, p.unused, p.used = g.seq, g.at, 0, 0
}

// infer weighs the interval between two refusals. A rate well under the
// estimate is believed only when refusals come in crowds or like clockwork, as
// a bucket's do and stray ones do not.
func (p *pacer) infer(accepted, elapsed float64) {
	sample := accepted / elapsed
	p.runs = append(p.runs[max(len(p.runs)+1-regularRuns, 0):], accepted)
	crowd := p.unused > 1 && accepted >= minRun
	clockwork := len(p.runs) == regularRuns && slices.Max(p.runs) <= 1.5*slices.Min(p.runs)+1
	switch {
	case sample > 1.1*p.base:
		p.base, p.patience = sample, minPatience
	case sample > 0.9*p.base && p.rate() > p.base: // the estimate was right
		p.base = (p.base + sample) / 2
		p.patience = min(max(2*p.patience, 2*minPatience), max(maxPatience, patientCalls/p.base))
	case crowd:
		p.base, p.patience = sample, minPatience
	case clockwork:
		p.base, p.patience = max(sample, p.base/2, floorRate), minPatience
	default: // a stray refusal: go on climbing
		p.base, p.patience = max(p.base*strayCut, floorRate), min(p.patience, minPatience)
		p.climbed = min(p.climbed, p.patience)
		return
	}
	p.climbed = 0
}
