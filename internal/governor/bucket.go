package governor

import "math"

const (
	// headroom keeps the pace just under the limit, for clock and network jitter.
	headroom = 0.99
	// minBurst, in seconds of the limit, is safe even where a limit for the
	// minute is enforced second by second.
	minBurst = 0.5
	// burstShare and fillShare are how much of the provider's bucket our own
	// bursts may take, and how far everybody's use may drain it. The rest
	// absorbs what others spend before a header tells us.
	burstShare = 0.5
	fillShare  = 0.9
)

// bucket follows one limit with two token buckets, each kept as a debt that
// time pays off. The first paces our calls by their expected cost. The second
// mirrors the provider's, which sees output late and other users too.
//
// A call too big for a bucket goes when that debt is zero, and overdraws it.
type bucket struct {
	configured, learned float64 // a minute; zero if unknown

	used  float64 // our debt
	burst float64 // how large it may get, in seconds of the limit

	owed    float64 // the provider's debt
	deepest float64 // the most that the provider ever said remained
	charged float64 // all that was ever added to owed

	unmetered float64 // seconds that passed before any limit was known
}

func (b *bucket) limit() float64 {
	if b.configured > 0 && (b.learned == 0 || b.configured < b.learned) {
		return b.configured
	}
	return b.learned
}

func (b *bucket) rate() float64 { return b.limit() / 60 * headroom }

func (b *bucket) providerRate() float64 {
	if b.learned > 0 {
		return b.learned / 60
	}
	return b.configured / 60
}

// depth is the size of the provider's bucket, as far as it has shown it.
func (b *bucket) depth() float64 { return max(min(b.deepest, b.learned), b.providerRate()) }

// maxBurst allows a real burst only where headers show room for one. An
// operator's lower limit is a share to keep to, so it is paced evenly.
func (b *bucket) maxBurst() float64 {
	if b.learned == 0 || b.limit() < b.learned {
		return minBurst
	}
	return max(minBurst, burstShare*b.depth()/b.providerRate())
}

// advance pays off debt. With grow, the burst doubles each second.
func (b *bucket) advance(seconds float64, grow bool) {
	if b.limit() == 0 {
		b.unmetered += seconds
		return
	}
	if grow {
		b.burst *= math.Exp2(min(seconds, 1))
	}
	b.burst = min(max(b.burst, minBurst), b.maxBurst())
	seconds, b.unmetered = seconds+b.unmetered, 0
	b.used = max(b.used-seconds*b.rate(), 0)
	b.owed = max(b.owed-seconds*b.providerRate(), 0)
}

// delay returns the seconds until c fits.
func (b *bucket) delay(c charge) float64 {
	if b.limit() == 0 {
		return 0
	}
	ours := b.used - max(b.burst*b.rate()-c.total(), 0)
	theirs := b.owed - max(fillShare*b.depth()-c.upfront, 0)
	return max(ours/b.rate(), theirs/b.providerRate(), 0)
}

// take charges a call that is let go.
func (b *bucket) take(c charge) { b.adjust(c.total(), c.upfront) }

// settle replaces what take charged by what the call really cost.
func (b *bucket) settle(expected, actual charge) {
	b.adjust(actual.total()-expected.total(), actual.total()-expected.upfront)
}

func (b *bucket) adjust(ours, theirs float64) {
	b.used = max(b.used+ours, 0)
	b.owed = max(b.owed+theirs, 0)
	b.charged += theirs
}

// observe follows a header. It described the provider's bucket age seconds
// ago, when our charges stood at chargedThen.
func (b *bucket) observe(limit, remaining, rounding, age, chargedThen float64) {
	if b.limit() == 0 { // only the last minute of an unmetered past can still count
		keep := 60 / max(b.unmetered, 60)
		b.used, b.owed, b.unmetered = b.used*keep, b.owed*keep, b.unmetered*keep
	}
	b.learned = limit
	b.deepest = max(b.deepest, remaining-rounding/2)
	b.advance(0, false)
	then := b.depth() - remaining - rounding
	b.owed = max(b.owed, then-age*b.providerRate()+b.charged-chargedThen)
}

// shrink halves the burst after a refusal, and reports whether it could have
// been the cause.
func (b *bucket) shrink() bool {
	if b.burst <= minBurst || b.used < minBurst*b.rate() {
		return false
	}
	spent := min(b.used, b.burst*b.rate())
	b.burst = max(spent/b.rate()/2, minBurst)
	b.used -= max(spent-b.burst*b.rate(), 0) // the smaller bucket is empty, not overdrawn
	return true
}
