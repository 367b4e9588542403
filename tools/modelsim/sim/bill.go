package sim

import (
	"strings"
	"time"
)

// Stats is the server's own account of what it was asked and what it did.
type Stats struct {
	// Requests counts every attempt.
	Requests int64 `json:"requests"`
	// Throttled counts 429s for a rate limit or usage window, but not faults.
	Throttled int64 `json:"throttled"`
	Faults    int64 `json:"faults"`
	// Invalid counts requests that broke a provider's rule.
	Invalid int64 `json:"invalid"`
	// LastInvalid says which rule the latest of them broke.
	LastInvalid string `json:"last_invalid,omitempty"`
	// Served counts replies sent in full, and Repeated those among them whose
	// request had been served in full before.
	Served   int64 `json:"served"`
	Repeated int64 `json:"repeated"`
	// DroppedReasoning counts requests that replayed a turn without its signed
	// reasoning, which providers allow but which costs quality.
	DroppedReasoning int64     `json:"dropped_reasoning"`
	FirstServed      time.Time `json:"first_served,omitzero"`
	LastServed       time.Time `json:"last_served,omitzero"`
	PeakConcurrency  int64     `json:"peak_concurrency"`
	Bill
	// Teams splits the bill by the X-Team request header.
	Teams map[string]Bill `json:"teams"`
}

// Bill covers every attempt whose response began, also if it then failed or
// the client left.
type Bill struct {
	Tokens  Tokens  `json:"tokens"`
	Dollars float64 `json:"dollars"`
	// UncachedDollars is what the same calls would cost with no cache.
	UncachedDollars float64 `json:"uncached_dollars"`
	// OutputDollars is the part of either amount that paid for output.
	OutputDollars float64 `json:"output_dollars"`
}

// Tokens counts by kind. The kinds do not overlap.
type Tokens struct {
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"`
}

func (t Tokens) prompt() int64 { return t.Input + t.CacheRead + t.CacheWrite }

func (b Bill) plus(c Bill) Bill {
	t, u := b.Tokens, c.Tokens
	return Bill{
		Tokens{t.Input + u.Input, t.CacheRead + u.CacheRead, t.CacheWrite + u.CacheWrite, t.Output + u.Output},
		b.Dollars + c.Dollars, b.UncachedDollars + c.UncachedDollars, b.OutputDollars + c.OutputDollars,
	}
}

// listPrice is dollars for a million tokens of input and of cache reads, by
// family. Every family charges five times its input price for output. An
// unknown model is priced as Sonnet and Sol are.
func listPrice(model string) (input, read float64) {
	for _, p := range []struct {
		family      string
		input, read float64
	}{
		{"fable", 8, 0.2}, {"mythos", 8, 0.2}, {"opus", 4, 0.2}, {"haiku", 0.1, 0.01},
		{"astra", 8, 0.4}, {"terra", 1, 0.05}, {"luna", 0.1, 0.01}, {"argon", 4, 0.2}, {"neon", 3, 0.15},
	} {
		if strings.Contains(model, p.family) {
			return p.input, p.read
		}
	}
	return 2, 0.1
}

// charge prices one call. longWrites is the part of its cache writes that
// asked for the longer lifetime.
func charge(model string, t Tokens, longWrites int64) Bill {
	input, read := listPrice(model)
	promptScale, outputScale, longWrite := 1e-6, 1e-6, 2.0
	switch gpt := strings.Contains(model, "gpt-"); {
	case gpt && t.prompt() > 272_000:
		promptScale, outputScale, longWrite = 2e-6, 1.5e-6, 2.5
	case gpt:
		longWrite = 2.5
	case strings.Contains(model, "haiku") && t.prompt() > 100_000:
		promptScale, outputScale = 5e-6, 5e-6
	}
	fresh := float64(t.Input) + 1.25*float64(t.CacheWrite-longWrites) + longWrite*float64(longWrites)
	output := float64(t.Output) * 5 * input * outputScale
	return Bill{
		Tokens:          t,
		Dollars:         (fresh*input+float64(t.CacheRead)*read)*promptScale + output,
		UncachedDollars: float64(t.prompt())*input*promptScale + output,
		OutputDollars:   output,
	}
}
