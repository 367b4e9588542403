package model

// Usage counts tokens. The four kinds do not overlap.
type Usage struct {
	// Input excludes tokens read from or written to the cache.
	Input      int64 `json:"input" yaml:"input"`
	CacheRead  int64 `json:"cache_read" yaml:"cache_read"`
	CacheWrite int64 `json:"cache_write" yaml:"cache_write"`
	// Output includes reasoning.
	Output int64 `json:"output" yaml:"output"`
}

// Prompt is the size of the whole prompt, cached or not.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Total is the prompt and the output together.
func (u Usage) Total() int64 { return u.Prompt() + u.Output }

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Output + v.Output}
}

// Limits are rates per minute. Zero means unknown.
type Limits struct {
	Requests int64 `json:"requests,omitempty" yaml:"requests,omitempty"`
	// InputTokens counts fresh input and cache writes, but no cache reads.
	InputTokens  int64 `json:"input_tokens,omitempty" yaml:"input_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty" yaml:"output_tokens,omitempty"`
	// Tokens is a single limit on everything. OpenAI charges a request the
	// larger of its output cap and its whole prompt, cache reads included.
	Tokens int64 `json:"tokens,omitempty" yaml:"tokens,omitempty"`
}

// RateInfo is what a response's headers said about rate limits. A field of
// Remaining means something only where the same field of Limit is set.
type RateInfo struct {
	Limit     Limits `json:"limit,omitzero" yaml:"limit,omitempty"`
	Remaining Limits `json:"remaining,omitzero" yaml:"remaining,omitempty"`
}
