package model

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"sync"
)

// Price is in dollars for a million tokens.
type Price struct {
	Input  USD `json:"input" yaml:"input"`
	Output USD `json:"output" yaml:"output"`
	// CacheWrite is for the provider's shortest cache lifetime. If zero it is
	// taken as 1.25 times Input, which is what providers usually charge.
	CacheWrite USD `json:"cache_write,omitempty" yaml:"cache_write,omitempty"`
	// CacheRead, if zero, is taken as Input.
	CacheRead USD `json:"cache_read,omitempty" yaml:"cache_read,omitempty"`
	// Long, if set, prices the whole of a call whose prompt has more than
	// LongAbove tokens.
	Long      *Price `json:"long,omitempty" yaml:"long,omitempty"`
	LongAbove int64  `json:"long_above,omitempty" yaml:"long_above,omitempty"`
}

// Cost is the price of one call, rounded up. Because of the long-context
// step, the cost of summed usage is not the sum of the costs.
func (p Price) Cost(u Usage) USD {
	if p.isLong(u.Prompt()) {
		return p.Long.Cost(u)
	}
	return perMillion(USD(u.Input)*p.Input + USD(u.CacheRead)*p.read() + USD(u.CacheWrite)*p.write() + USD(u.Output)*p.Output)
}

// Uncached is what one call would have cost with no prompt cache.
func (p Price) Uncached(u Usage) USD { return p.Cost(Usage{Input: u.Prompt(), Output: u.Output}) }

// Worst is at least the Cost of any call with at most that many prompt and
// output tokens.
func (p Price) Worst(promptTokens, maxOutput int64) USD {
	worst := perMillion(USD(promptTokens)*max(p.Input, p.read(), p.write()) + USD(maxOutput)*p.Output)
	if p.isLong(promptTokens) {
		return max(worst, p.Long.Worst(promptTokens, maxOutput))
	}
	return worst
}

func (p Price) isLong(prompt int64) bool { return p.Long != nil && prompt > p.LongAbove }
func (p Price) read() USD                { return cmp.Or(p.CacheRead, p.Input) }
func (p Price) write() USD               { return cmp.Or(p.CacheWrite, p.Input*5/4) }

func perMillion(total USD) USD { return (total + 999_999) / 1_000_000 }

func (p Price) validate() error {
	// The bound keeps tokens times price far from overflow.
	const dearest = 10_000 * dollar
	rates := [...]USD{p.Input, p.Output, p.CacheRead, p.CacheWrite}
	for _, rate := range rates {
		if rate < 0 || rate > dearest {
			return errors.New("prices are dollars for a million tokens, from 0 to 10000")
		}
	}
	if (p.Input == 0) != (p.Output == 0) {
		return errors.New("prices needs both input and output; set both to 0 for a model that costs nothing")
	}
	if (p.Long != nil) != (p.LongAbove > 0) {
		return errors.New("prices.long and prices.long_above go together: set both or neither")
	}
	if p.Long != nil {
		return p.Long.validate()
	}
	return nil
}

// known is one row of the table of models.
type known struct {
	Context int   `json:"context"`
	Price   Price `json:"price"`
}

//go:embed models.json
var modelsJSON []byte

var knownModels = sync.OnceValue(func() map[string]known {
	var table map[string]known
	if err := json.Unmarshal(modelsJSON, &table); err != nil {
		panic("the embedded table of models is malformed: " + err.Error())
	}
	return table
})
