package governor

import (
	"math"
	"sync"
	"time"
)

const (
	// recheck bounds a sleep while calls are held back, since rates and bursts
	// grow meanwhile.
	recheck = 0.1 // seconds
	// maxOvertaken is how long calls of higher standing may keep a large call
	// from gathering the room that it needs.
	maxOvertaken = 5 * time.Second
)

// lane is the state of one key. The governor's lock guards it.
type lane struct {
	mu    *sync.Mutex
	timer *time.Timer
	at    time.Time // the state below is as of this moment

	queue    queue
	prefixes prefixes
	// large is a call that came first once but needs a whole burst to itself.
	large      *call
	largeSince time.Time

	buckets   [dimensions]bucket
	pacer     pacer
	estimator estimator
	pressed   [dimensions]bool // which limits hold back the next call
	paced     bool             // whether the pacer does
	recent    float64          // requests sent in about the last second

	refusals
	waiting, inFlight int
	granted           int64
}

// grant is what a call was charged, and when.
type grant struct {
	seq     int64
	at      time.Time
	cost    cost
	cold    bool
	charged amounts // each bucket's running total, this call included
}

func newLane(mu *sync.Mutex, now time.Time) *lane {
	l := &lane{mu: mu, at: now, pacer: newPacer()}
	l.prefixes = prefixes{byName: map[string]*prefix{}, queue: &l.queue, after: l.after}
	return l
}

// after runs change under the lock once d has passed, and then dispatches.
func (l *lane) after(d time.Duration, change func()) *time.Timer {
	return time.AfterFunc(d, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		change()
		l.dispatch(time.Now())
	})
}

func (l *lane) add(c *call, now time.Time) {
	l.advance(now)
	for d, limit := range amountsOf(c.Configured) {
		if limit > 0 {
			l.buckets[d].configured = limit
		}
	}
	l.waiting++
	l.queue.push(c)
}

// remove forgets a call, waiting or granted.
func (l *lane) remove(c *call) {
	if c.grant != nil {
		l.inFlight--
	} else {
		l.unqueue(c, 0)
	}
	l.prefixes.leave(c)
}

func (l *lane) unqueue(c *call, share float64) {
	l.waiting--
	if c.index >= 0 {
		l.queue.remove(c, share)
	}
	if l.large == c {
		l.large = nil
	}
}

func (l *lane) advance(now time.Time) {
	seconds := now.Sub(l.at).Seconds()
	sending := min(max(now.Sub(l.pausedUntil).Seconds(), 0), seconds)
	l.at = now
	l.recent *= math.Exp(-seconds)
	l.pacer.advance(seconds, sending, l.recent, l.paced)
	for d := range l.buckets {
		l.buckets[d].advance(seconds, l.pressed[d] && now.After(l.calmUntil))
	}
}

// dispatch grants every call that may go now, and sets the timer for the next.
func (l *lane) dispatch(now time.Time) {
	l.advance(now)
	l.pressed, l.paced = [dimensions]bool{}, false
	for c := l.next(now); c != nil; c = l.next(now) {
		if now.Before(l.pausedUntil) {
			l.wakeIn(l.pausedUntil.Sub(now))
			return
		}
		if l.prefixes.park(c) {
			continue
		}
		cold := l.prefixes.cold(c, now)
		price := l.estimator.predict(&c.Ask, cold)
		if seconds := l.delay(price); seconds > 0 {
			if l.large == nil && l.share(price) > minBurst {
				l.large, l.largeSince = c, now
			}
			l.wakeIn(time.Duration(min(seconds, recheck)*float64(time.Second)) + time.Microsecond)
			return
		}
		l.admit(c, &grant{at: now, cost: price, cold: cold})
	}
}

func (l *lane) next(now time.Time) *call {
	if l.large != nil && l.large.index < 0 { // parked on its prefix
		l.large = nil
	}
	if l.large != nil && now.Sub(l.largeSince) > maxOvertaken {
		return l.large
	}
	return l.queue.head()
}

func (l *lane) wakeIn(d time.Duration) {
	if l.timer == nil {
		l.timer = l.after(d, func() {})
	} else {
		l.timer.Reset(d)
	}
}

// delay returns the seconds until a call of this price fits every limit, and
// notes which ones hold it back.
func (l *lane) delay(price cost) float64 {
	var longest float64
	if l.pacing() {
		longest = l.pacer.delay()
		l.paced = longest > 0
	}
	for d := range l.buckets {
		seconds := l.buckets[d].delay(price[d])
		l.pressed[d] = seconds > 0
		longest = max(longest, seconds)
	}
	return longest
}

// pacing reports whether the pacer applies. Known limits end the slow start.
func (l *lane) pacing() bool {
	return l.pacer.inferring || l.limits((*bucket).limit) == amounts{}
}

// share is the seconds of the tightest limit that a price takes. With no limit
// known, all calls count alike.
func (l *lane) share(price cost) float64 {
	share := 1e-6
	for d := range l.buckets {
		if rate := l.buckets[d].rate(); rate > 0 {
			share = max(share, price[d].total()/rate)
		}
	}
	return share
}

func (l *lane) admit(c *call, g *grant) {
	l.unqueue(c, l.share(g.cost))
	l.inFlight++
	l.granted++
	l.recent++
	if l.pacing() {
		l.pacer.used++
	}
	for d := range l.buckets {
		l.buckets[d].take(g.cost[d])
		g.charged[d] = l.buckets[d].charged
	}
	g.seq, c.grant = l.granted, g
	if g.cold {
		l.prefixes.lead(c)
	}
	c.verdict <- nil
}

func (l *lane) limits(of func(*bucket) float64) amounts {
	var a amounts
	for d := range l.buckets {
		a[d] = of(&l.buckets[d])
	}
	return a
}

func (l *lane) status(key Key, now time.Time) Status {
	s := Status{
		Key:        key,
		Limits:     l.limits((*bucket).limit).limits(),
		Learned:    l.limits(func(b *bucket) float64 { return b.learned }).limits(),
		Configured: l.limits(func(b *bucket) float64 { return b.configured }).limits(),
		Waiting:    l.waiting,
		InFlight:   l.inFlight,
		Granted:    l.granted,
		Throttled:  l.throttled,
	}
	if l.pacer.inferring {
		s.Inferred = int64(math.Round(l.pacer.base * 60))
	}
	if l.pausedUntil.After(now) {
		s.PausedUntil = l.pausedUntil
	}
	return s
}
