package agent

import (
	"slices"

	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	// bytesPerToken is the usual ratio, for estimates. Bounds take one token for each byte.
	bytesPerToken = 4
	// framing covers the tokens that a provider adds around a request, and around each message.
	requestFraming = 1500
	messageFraming = 100
)

// Size is how large a request's prompt is, in tokens.
type Size struct {
	// Bound is never exceeded. Prompt is the likely size, and Cached the part likely to be cached.
	Bound, Prompt, Cached int64
	// Prefix is the hash of the shared opening.
	Prefix string
}

// conversation is the history as the model must see it again.
type conversation struct {
	turns []model.Turn
	last  model.Reply
	// calls counts the replies, also those before a restart.
	calls int
	// bytes is the size of all that follows the opening.
	bytes int64
}

func (c *conversation) append(turn Turn) {
	c.turns, c.bytes = c.with(turn)
	c.last = turn.Reply
	c.calls++
}

// with returns the history, and its size, once turn has answered the last reply.
func (c *conversation) with(turn Turn) ([]model.Turn, int64) {
	if turn.Opening != nil {
		return nil, 0
	}
	added := len(c.last.Raw) + len(turn.Note) + messageFraming
	for _, result := range turn.Results {
		added += len(result.Text) + messageFraming
	}
	return append(slices.Clip(c.turns), model.Turn{Reply: c.last.Raw, Results: turn.Results, Note: turn.Note}), c.bytes + int64(added)
}

// next returns the request that sends turn. Once the provider has counted the prompt, only what
// was added since needs a bound.
func (c *conversation) next(opening Opening, turn Turn) (model.Request, Size) {
	turns, bytes := c.with(turn)
	request := model.Request{Prefix: opening.Prefix, Task: opening.Task, Turns: turns}
	if used := c.last.Usage; turn.Opening == nil && c.last.UsageKnown && used.Prompt() > 0 {
		added := bytes - c.bytes
		return request, Size{Bound: used.Total() + added, Prompt: used.Prompt() + added/bytesPerToken, Cached: used.Prompt(), Prefix: opening.Hash}
	}
	shared := prefixBytes(opening.Prefix)
	total := shared + int64(len(opening.Task)) + bytes
	return request, Size{Bound: total + requestFraming, Prompt: total / bytesPerToken, Cached: shared / bytesPerToken, Prefix: opening.Hash}
}

func prefixBytes(prefix *model.Prefix) int64 {
	n := len(prefix.System)
	for _, tool := range prefix.Tools {
		n += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, block := range prefix.Shared {
		n += len(block)
	}
	return int64(n)
}
