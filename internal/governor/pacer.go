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
	// successGain is what each answered call adds to the rate in the slow start.
	successGain = 2
	// pacerBurst lets a late timer catch up.
	pacerBurst = 0.1
	// samplesKept is how many refusals it takes to forget a higher rate.
	samplesKept = 8

	// After a refusal the rate climbs along a cubic curve, flat at first, that
	// doubles it in the patience. Each refusal that confirms the estimate
	// doubles the patience, so a steady limit is probed seldom, while a stray
	// refusal is soon forgotten.
	firstPatience = 3
	minPatience   = 8
	maxPatience   = 40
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
	samples   []float64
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
	return min(p.base*(1.02+math.Pow(p.climbed/p.patience, 3)), ceilingRate)
}

// advance moves time on, of which sending seconds were outside a pause. The
// slow start doubles each second, but only while calls are held back: an idle
// key has proved nothing.
func (p *pacer) advance(seconds, sending float64, pressed bool) {
	p.used = max(p.used-seconds*p.rate(), 0)
	p.climbed += sending
	if !p.inferring && pressed {
		p.base = min(p.base*math.Exp2(min(sending, 1)), ceilingRate)
	}
}

func (p *pacer) delay() float64 { return max(p.used/p.rate()-pacerBurst, 0) }

// succeeded speeds up the slow start, to no more than a few times the rate
// that is really being sent.
func (p *pacer) succeeded(recent float64) {
	if !p.inferring && p.base < startRate+8*recent {
		p.base += successGain
	}
}

// refused takes in the first refusal of an episode; sending is about the rate
// that caused it.
func (p *pacer) refused(g *grant, sending float64) {
	if elapsed := g.at.Sub(p.markAt).Seconds(); p.inferring && elapsed > 0 {
		p.infer(float64(g.seq-p.markSeq-p.unused) / elapsed)
	} else {
		p.inferring, p.base, p.patience = true, max(sending/2, startRate/2), firstPatience
	}
	p.markSeq, p.markAt, p.unused, p.climbed, p.used = g.seq, g.at, 0, 0, 0
}

func (p *pacer) infer(sample float64) {
	if math.Abs(sample-p.base) < p.base/10 {
		p.patience = min(max(2*p.patience, 2*minPatience), maxPatience)
	} else {
		p.patience = minPatience
	}
	p.samples = append(p.samples[max(len(p.samples)+1-samplesKept, 0):], sample)
	p.base = max(slices.Max(p.samples), p.base/2, floorRate)
}
