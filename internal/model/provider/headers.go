package provider

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// longestWait is the longest window that a provider has: a monthly cap.
const longestWait = 31 * 24 * time.Hour

// waitInMessage is how OpenAI and Gemini name a wait when they send no header.
var waitInMessage = regexp.MustCompile(`(?:try again|retry) in ((?:[0-9.]+(?:ms|s|m|h))+)`)

func requestID(h http.Header) string {
	return bounded(cmp.Or(h.Get("Request-Id"), h.Get("X-Request-Id"), h.Get("X-Amzn-Requestid")), maxLabel)
}

func rateInfo(h http.Header) model.RateInfo {
	var r model.RateInfo
	anthropic := func(kind string, limit, remaining *int64) {
		readLimit(h.Get("Anthropic-Ratelimit-"+kind+"-Limit"), h.Get("Anthropic-Ratelimit-"+kind+"-Remaining"), limit, remaining)
	}
	openAI := func(kind string, limit, remaining *int64) {
		readLimit(h.Get("X-Ratelimit-Limit-"+kind), h.Get("X-Ratelimit-Remaining-"+kind), limit, remaining)
	}
	anthropic("Requests", &r.Limit.Requests, &r.Remaining.Requests)
	anthropic("Input-Tokens", &r.Limit.InputTokens, &r.Remaining.InputTokens)
	anthropic("Output-Tokens", &r.Limit.OutputTokens, &r.Remaining.OutputTokens)
	// Anthropic's combined limit counts no cache reads, so it bounds
	// InputTokens and is not OpenAI's Tokens.
	anthropic("Tokens", &r.Limit.InputTokens, &r.Remaining.InputTokens)
	if r.Limit.InputTokens == r.Limit.OutputTokens {
		// The combined headers may only repeat the output limit.
		r.Limit.InputTokens, r.Remaining.InputTokens = 0, 0
		anthropic("Input-Tokens", &r.Limit.InputTokens, &r.Remaining.InputTokens)
	}
	openAI("Requests", &r.Limit.Requests, &r.Remaining.Requests)
	openAI("Tokens", &r.Limit.Tokens, &r.Remaining.Tokens)
	openAI("Project-Tokens", &r.Limit.Tokens, &r.Remaining.Tokens)
	return r
}

// readLimit keeps the tighter of the limit in the headers and the one known.
func readLimit(limitText, remainingText string, limit, remaining *int64) {
	n, err := strconv.ParseInt(limitText, 10, 64)
	if err != nil || n <= 0 || *limit > 0 && *limit <= n {
		return
	}
	*limit, *remaining = n, n
	if left, err := strconv.ParseInt(remainingText, 10, 64); err == nil {
		*remaining = min(max(left, 0), n)
	}
}

func retryAfter(h http.Header, message string) time.Duration {
	return min(max(statedWait(h, message), 0), longestWait)
}

func statedWait(h http.Header, message string) time.Duration {
	if d, err := time.ParseDuration(h.Get("Retry-After-Ms") + "ms"); err == nil {
		return d
	}
	if d, err := time.ParseDuration(h.Get("Retry-After") + "s"); err == nil {
		return d
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	if m := waitInMessage.FindStringSubmatch(message); m != nil {
		d, _ := time.ParseDuration(m[1]) // Zero, for no wait named, if malformed.
		return d
	}
	return 0
}
