package provider

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/model"
)

// body is a request in pieces, of which the largest is shared between agents.
type body [][]byte

func (b body) open() io.ReadCloser {
	pieces := net.Buffers(slices.Clone(b))
	return io.NopCloser(struct{ io.Reader }{&pieces})
}

func (b body) size() (n int64) {
	for _, piece := range b {
		n += int64(len(piece))
	}
	return n
}

// writer assembles JSON from literals and values. Its first error sticks.
type writer struct {
	buf    bytes.Buffer
	pieces body
	err    error
}

func (w *writer) raw(literal string) { w.buf.WriteString(literal) }

func (w *writer) value(v any) {
	enc := json.NewEncoder(&w.buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		w.err = cmp.Or(w.err, err)
		return
	}
	w.buf.Truncate(w.buf.Len() - 1) // Encode ends with a newline.
}

// field writes a member of an object that more members will follow.
func (w *writer) field(name string, v any) {
	w.raw(`"` + name + `":`)
	w.value(v)
	w.raw(",")
}

// next writes a further element of an array.
func (w *writer) next(v any) {
	w.raw(",")
	w.value(v)
}

// share adds JSON without copying it.
func (w *writer) share(encoded []byte) {
	w.pieces = append(w.pieces, w.buf.Bytes(), encoded)
	w.buf = bytes.Buffer{}
}

// finish closes the list of messages and the request.
func (w *writer) finish() (body, error) {
	w.raw("]}")
	return append(w.pieces, w.buf.Bytes()), w.err
}

// encoding ends a prefix, leaving the first user message open for the task.
//
// Its key depends only on the most widely shared part, so that agents whose
// later blocks differ still meet in the same cache.
func (w *writer) encoding(p *model.Prefix) (model.Encoding, error) {
	sum := sha256.New()
	sum.Write([]byte(p.System))
	if blocks := sharedBlocks(p); len(blocks) > 0 {
		sum.Write([]byte(blocks[0]))
	}
	return model.Encoding{Bytes: w.buf.Bytes(), Key: hex.EncodeToString(sum.Sum(nil)[:16])}, w.err
}

// part is a block of text in any of the protocols.
type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
	mark
}

// mark is a cache breakpoint, or nothing.
type mark struct {
	Claude json.RawMessage `json:"cache_control,omitempty"`
	GPT    json.RawMessage `json:"prompt_cache_breakpoint,omitempty"`
}

// caching is the way in which a family of models is told what to cache.
type caching string

const (
	automaticCaching caching = "automatic"
	claudeCaching    caching = "claude"
	gptCaching       caching = "gpt"
)

// maxBreakpoints is the providers' limit. One goes to the latest message.
const maxBreakpoints = 4

var (
	claudeMark = mark{Claude: json.RawMessage(`{"type":"ephemeral"}`)}
	gptMark    = mark{GPT: json.RawMessage(`{"mode":"explicit"}`)}
	// beforeBreakpoints matches OpenAI's models up to GPT-5.5, which cache
	// every prefix by themselves.
	beforeBreakpoints = regexp.MustCompile(`(^|/)(o\d|gpt-(3|4|oss|5($|-|\.[0-5])))`)
)

func (c caching) markIf(wanted bool) mark {
	switch {
	case wanted && c == claudeCaching:
		return claudeMark
	case wanted && c == gptCaching:
		return gptMark
	}
	return mark{}
}

// systemPart has a breakpoint of its own where one is to spare.
func (c caching) systemPart(kind string, p *model.Prefix) []part {
	return []part{{kind, p.System, c.markIf(len(sharedBlocks(p)) < maxBreakpoints-2)}}
}

// openUserMessage writes the shared blocks. If there are more blocks than
// breakpoints, the first ones and the last get them.
func (c caching) openUserMessage(w *writer, kind string, p *model.Prefix) {
	w.raw(`{"role":"user","content":[`)
	blocks := sharedBlocks(p)
	for i, text := range blocks {
		w.value(part{kind, text, c.markIf(i < maxBreakpoints-2 || i == len(blocks)-1)})
		w.raw(",")
	}
}

// movingMarks says which user messages end in a breakpoint: index 0 is the
// task and index i+1 the answer to turn i. The latest does. So does the one
// before, where a breakpoint is to spare, because Claude looks back only 20
// blocks for an earlier entry and one turn of many calls is longer than that.
// GPT models mark the latest message themselves.
func (c caching) movingMarks(req model.Request) []mark {
	marks := make([]mark, len(req.Turns)+1)
	left := 2
	if len(sharedBlocks(req.Prefix)) > maxBreakpoints-2 {
		left = 1
	}
	for i := len(req.Turns); i >= 0 && left > 0 && c == claudeCaching; i-- {
		if i == 0 || len(req.Turns[i-1].Results) > 0 || !blank(req.Turns[i-1].Note) {
			marks[i] = claudeMark
			left--
		}
	}
	return marks
}

// sharedBlocks leaves out blank blocks, which providers reject.
func sharedBlocks(p *model.Prefix) []string { return slices.DeleteFunc(slices.Clone(p.Shared), blank) }

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// kept reports whether a turn has a reply to replay. An empty one comes back
// from some stores as null.
func kept(t model.Turn) bool { return len(t.Reply) > 0 && string(t.Reply) != "null" }

func resultText(r model.Result) string {
	if blank(r.Text) {
		return "(no output)"
	}
	return r.Text
}

// labelledResult is for the protocols whose results have no error flag.
func labelledResult(r model.Result) string {
	if r.IsError {
		return "[tool error] " + resultText(r)
	}
	return resultText(r)
}

// message is a user or system message.
type message struct {
	Role    string `json:"role"`
	Content any    `json:"content"`
}

// function describes a tool on both of OpenAI's protocols.
type function struct {
	Type        string          `json:"type,omitempty"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      *bool           `json:"strict,omitempty"`
}
