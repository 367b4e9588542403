package sim

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// errorLabel opens a failed tool result on protocols that have no error flag.
const errorLabel = "[tool error] "

// request is built block by block by a protocol's parser. Its methods enforce
// the rules that all providers share; the first one broken is kept in err.
type request struct {
	doc       document
	conv      Conversation
	stream    bool
	maxOutput int64
	// wantUsage is a Chat Completions client asking for usage in its stream.
	wantUsage bool
	// cacheScope holds whatever, outside the prompt, separates caches.
	cacheScope string
	cache      cacheRules
	blocks     []block
	err        error

	openingDone      bool
	reply            *replayed
	pending          []string // ids of the latest turn's calls, "" once answered
	droppedReasoning bool
}

// block is a place where a cache entry can end.
type block struct {
	// chain and tokens cover the prompt up to and including this block.
	chain  digest
	tokens int64
	// marked is a breakpoint; long, one that asks for the longer lifetime.
	marked, long bool
}

// replayed is an assistant turn while it is being read.
type replayed struct {
	before    digest
	signature string
}

func (r *request) failf(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

func (r *request) last() block {
	if len(r.blocks) == 0 {
		return block{}
	}
	return r.blocks[len(r.blocks)-1]
}

func (r *request) add(kind string, t text) {
	b := r.last()
	r.blocks = append(r.blocks, block{
		chain:  sha256.Sum256(slices.Concat(b.chain[:], t.sum[:], []byte(kind))),
		tokens: b.tokens + tokens(t.value),
	})
}

// mark sets a breakpoint on the latest block if the element carries one.
func (r *request) mark(element gjson.Result) {
	m := element.Get(r.cache.field)
	if m.IsObject() && len(r.blocks) > 0 {
		b, ttl := &r.blocks[len(r.blocks)-1], m.Get("ttl").Str
		b.marked, b.long = true, ttl == "1h" || ttl == "12h"
	}
}

// eachText visits content that is either a string or a list of parts.
func (r *request) eachText(content gjson.Result, visit func(text)) {
	if content.Type == gjson.String {
		visit(r.doc.text(content.Str))
		return
	}
	for _, part := range content.Array() {
		visit(r.doc.text(part.Get("text").Str))
		r.mark(part)
	}
}

func (r *request) tool(definition gjson.Result, schemaField string) {
	name := definition.Get("name").Str
	r.conv.Tools = append(r.conv.Tools, name)
	r.add("tool "+name, r.doc.text(definition.Get("description").Str))
	r.add("schema", newText(r.doc.json(definition.Get(schemaField))))
	r.mark(definition)
}

func (r *request) system(t text) {
	if r.openingDone {
		r.user(t)
		return
	}
	r.conv.System = joinLines(r.conv.System, t.value)
	r.add("system", t)
}

func (r *request) user(t text) {
	r.endReply()
	r.requireResults()
	r.add("user", t)
	if !r.openingDone {
		r.conv.Opening = append(r.conv.Opening, t.value)
		return
	}
	if len(r.conv.Turns) == 0 || r.turn().Note != "" {
		r.conv.Turns = append(r.conv.Turns, Turn{})
	}
	r.turn().Note = t.value
}

func (r *request) turn() *Turn { return &r.conv.Turns[len(r.conv.Turns)-1] }

// beginReply starts an assistant turn, unless one is open.
func (r *request) beginReply() {
	if r.reply != nil {
		return
	}
	if len(r.conv.Opening) == 0 {
		r.failf("the first message must be the user's")
	}
	r.requireResults()
	r.openingDone, r.pending = true, nil
	r.reply = &replayed{before: r.last().chain}
	r.conv.Turns = append(r.conv.Turns, Turn{})
}

func (r *request) thought(signature string) {
	r.beginReply()
	r.reply.signature = signature
	r.add("thinking "+signature, text{})
}

func (r *request) said(t text) {
	r.beginReply()
	r.turn().Text += t.value
	r.add("assistant", t)
}

func (r *request) called(id, name string, arguments text) {
	r.beginReply()
	if id == "" || slices.Contains(r.pending, id) {
		r.failf("every tool call needs an id of its own")
	}
	r.pending = append(r.pending, id)
	r.turn().Calls = append(r.turn().Calls, Call{Name: name, Arguments: arguments.value})
	r.add("call "+id+" "+name, arguments)
}

func (r *request) endReply() {
	if r.reply == nil {
		return
	}
	switch turn := r.turn(); r.reply.signature {
	case "":
		r.droppedReasoning = true
	case sign(r.reply.before, turn.Text, turn.Calls):
	default:
		r.failf("the reasoning of turn %d is bound to a different conversation", len(r.conv.Turns))
	}
	r.reply = nil
}

// result takes content as one block, whatever its parts.
func (r *request) result(id string, content gjson.Result, isError bool) {
	r.endReply()
	i := slices.Index(r.pending, id)
	if i < 0 || id == "" {
		r.failf("the tool result for %q answers no open call of the previous turn", id)
		return
	}
	r.pending[i] = ""
	t, parts := r.doc.text(content.Str), content.Get("#.text").Array()
	for n, part := range parts {
		if n == 0 {
			t = r.doc.text(part.Str)
		} else {
			t = newText(joinLines(t.value, r.doc.text(part.Str).value))
		}
	}
	r.add("result "+id, t)
	for _, part := range content.Array() {
		r.mark(part)
	}
	call := &r.turn().Calls[i]
	call.Result, call.IsError = t.value, isError
}

// labelledResult is for the protocols whose results have no error flag.
func (r *request) labelledResult(id string, content gjson.Result) {
	i := slices.Index(r.pending, id)
	if r.result(id, content, false); r.err == nil {
		call := &r.turn().Calls[i]
		call.Result, call.IsError = strings.CutPrefix(call.Result, errorLabel)
	}
}

func (r *request) requireResults() {
	for _, id := range r.pending {
		if id != "" {
			r.failf("tool call %q has no result immediately after it", id)
		}
	}
}

// finish checks the request as a whole.
func (r *request) finish() error {
	if r.reply != nil {
		r.failf("the conversation must end with a user message: prefill is not supported")
	}
	r.requireResults()
	if r.conv.Model == "" || len(r.conv.Opening) == 0 {
		return cmp.Or(r.err, errors.New("a model and a user message are required"))
	}
	if r.maxOutput > maxOutputTokens {
		r.failf("the output cap of %d tokens is above the model's %d", r.maxOutput, maxOutputTokens)
	}
	r.placeBreakpoints()
	return r.err
}

// sign binds a reply to everything before it.
func sign(before digest, said string, calls []Call) string {
	h := sha256.New()
	h.Write(before[:])
	h.Write([]byte(strings.TrimSpace(said)))
	for _, c := range calls {
		h.Write([]byte("\x00" + c.Name))
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

func joinLines(a, b string) string {
	if a == "" {
		return b
	}
	return a + "\n" + b
}
