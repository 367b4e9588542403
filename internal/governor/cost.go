package governor

import (
	"github.com/auditfleet/auditfleet/internal/model"
)

// The things that providers limit, as indexes of amounts.
const (
	requests = iota
	inputTokens
	outputTokens
	totalTokens
	dimensions
)

const (
	anthropic = "anthropic"
	openai    = "openai"

	// firstOutputGuess stands in for a reply's length until one has been seen.
	firstOutputGuess = 500
	// memory is the weight that averages keep at each new call: about the last 30 count.
	memory = 0.97
)

type amounts [dimensions]float64

func amountsOf(l model.Limits) amounts {
	return amounts{float64(l.Requests), float64(l.InputTokens), float64(l.OutputTokens), float64(l.Tokens)}
}

func (a amounts) limits() model.Limits {
	return model.Limits{
		Requests: int64(a[requests]), InputTokens: int64(a[inputTokens]),
		OutputTokens: int64(a[outputTokens]), Tokens: int64(a[totalTokens]),
	}
}

// charge is what a call takes from one limit: a part when the provider admits
// it, and a part as its output is written.
type charge struct{ upfront, later float64 }

func (c charge) total() float64 { return c.upfront + c.later }

type cost [dimensions]charge

// count prices a call as its provider does.
func count(ask *Ask, prompt, cached, output float64) cost {
	if ask.Provider == anthropic { // cache reads are free of the limit
		prompt = max(prompt-cached, 0)
	}
	c := cost{requests: {1, 0}, inputTokens: {prompt, 0}, outputTokens: {0, output}, totalTokens: {prompt, output}}
	if ask.Provider == openai { // the larger of the prompt and the cap, whatever is written
		c[totalTokens] = charge{max(prompt, float64(ask.MaxOutput)), 0}
	}
	return c
}

// rounding is how coarse the provider's figure for what remains may be.
func rounding(provider string, dimension int) float64 {
	if provider == anthropic && dimension != requests {
		return 1000
	}
	return 1
}

// ratio is a running quotient of sums, in which old calls fade.
type ratio struct{ actual, expected float64 }

func (r *ratio) add(actual, expected float64) {
	r.actual, r.expected = r.actual*memory+actual, r.expected*memory+expected
}

func (r ratio) or(fallback float64) float64 {
	if r.expected < 1 {
		return fallback
	}
	return r.actual / r.expected
}

// estimator predicts a call's cost, correcting the caller's figures by how
// recent ones turned out: a gateway may defeat the cache, and tokenizers differ.
type estimator struct{ prompt, cached, output ratio }

func (e *estimator) predict(ask *Ask, cold bool) cost {
	cached := float64(ask.Cached) * e.cached.or(1)
	if cold {
		cached = 0
	}
	output := e.output.or(firstOutputGuess)
	if ask.MaxOutput > 0 {
		output = min(output, float64(ask.MaxOutput))
	}
	return count(ask, float64(max(ask.Prompt, 0))*e.prompt.or(1), cached, output)
}

// learn returns what the call really cost.
func (e *estimator) learn(ask *Ask, cold bool, u model.Usage) cost {
	prompt := float64(u.Prompt())
	if ask.Prompt > 0 {
		e.prompt.add(prompt, float64(ask.Prompt))
	}
	if ask.Cached > 0 && !cold {
		e.cached.add(float64(u.CacheRead), float64(ask.Cached))
	}
	e.output.add(float64(u.Output), 1)
	return count(ask, prompt, float64(u.CacheRead), float64(u.Output))
}
