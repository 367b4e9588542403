package sim

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// bucket is a token bucket, kept as what has been used so that its limit can
// change at any time. With no limit it admits everything.
type bucket struct {
	perMinute int64
	capacity  float64
	used      float64
	at        time.Time
}

func (b *bucket) refill(perMinute int64, burst time.Duration, now time.Time) {
	b.perMinute, b.capacity = perMinute, max(1, float64(perMinute)*burst.Minutes())
	if now.After(b.at) {
		b.used, b.at = max(0, b.used-now.Sub(b.at).Minutes()*float64(perMinute)), now
	}
}

// wait is the time until n can be taken. A full bucket admits any n.
func (b *bucket) wait(n int64) time.Duration {
	return b.timeToRefill(b.used + min(float64(n), b.capacity) - b.capacity)
}

func (b *bucket) timeToRefill(n float64) time.Duration {
	if b.perMinute == 0 || n <= 0 {
		return 0
	}
	return time.Duration(n / float64(b.perMinute) * float64(time.Minute))
}

func (b *bucket) take(n int64) {
	if b.perMinute > 0 {
		b.used += float64(n)
	}
}

func (b *bucket) remaining() int64 { return int64(max(0, b.capacity-b.used)) }

// limiter holds one model's buckets.
type limiter struct{ requests, tokens, output bucket }

func (l *limiter) refill(o Options, now time.Time) {
	l.requests.refill(o.RPM, o.Burst, now)
	l.tokens.refill(o.TPM, o.Burst, now)
	l.output.refill(o.OutputTPM, o.Burst, now)
}

// limitRules is how one provider counts and reports its limits.
type limitRules interface {
	// admit takes a call's allowance, or says why it cannot.
	admit(l *limiter, prompt Tokens, maxOutput int64) *rejection
	limitHeaders(h http.Header, l *limiter)
}

type anthropicLimits struct{}

func (anthropicLimits) admit(l *limiter, prompt Tokens, _ int64) *rejection {
	cost := prompt.Input + prompt.CacheWrite
	if wait := max(l.requests.wait(1), l.tokens.wait(cost), l.output.wait(1)); wait > 0 {
		return &rejection{kind: throttled, wait: wait}
	}
	l.requests.take(1)
	l.tokens.take(cost)
	return nil
}

func (anthropicLimits) limitHeaders(h http.Header, l *limiter) {
	for name, b := range map[string]*bucket{"requests": &l.requests, "input-tokens": &l.tokens, "output-tokens": &l.output} {
		if b.perMinute == 0 {
			continue
		}
		remaining := b.remaining()
		if name != "requests" {
			remaining = (remaining + 500) / 1000 * 1000
		}
		name = "anthropic-ratelimit-" + name
		h.Set(name+"-limit", strconv.FormatInt(b.perMinute, 10))
		h.Set(name+"-remaining", strconv.FormatInt(remaining, 10))
		h.Set(name+"-reset", b.at.Add(b.timeToRefill(b.used)).UTC().Format(time.RFC3339))
	}
}

type openAILimits struct{}

// admit counts a request even if it then fails for lack of tokens.
func (openAILimits) admit(l *limiter, prompt Tokens, maxOutput int64) *rejection {
	cost := max(prompt.prompt(), maxOutput)
	if l.tokens.perMinute > 0 && cost > l.tokens.perMinute {
		return &rejection{kind: aboveLimit}
	}
	requestWait := l.requests.wait(1)
	if requestWait == 0 {
		l.requests.take(1)
	}
	if wait := max(requestWait, l.tokens.wait(cost)); wait > 0 {
		return &rejection{kind: throttled, wait: wait}
	}
	l.tokens.take(cost)
	return nil
}

func (openAILimits) limitHeaders(h http.Header, l *limiter) {
	for name, b := range map[string]*bucket{"requests": &l.requests, "tokens": &l.tokens} {
		if b.perMinute > 0 {
			h.Set("x-ratelimit-limit-"+name, strconv.FormatInt(b.perMinute, 10))
			h.Set("x-ratelimit-remaining-"+name, strconv.FormatInt(b.remaining(), 10))
			h.Set("x-ratelimit-reset-"+name, b.timeToRefill(b.used).Round(time.Millisecond).String())
		}
	}
}

func setRetryAfter(h http.Header, wait time.Duration) {
	if wait > 0 {
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
}
