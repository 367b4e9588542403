package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// ending is why a reply stops.
type ending int

const (
	endTurn ending = iota
	endCalls
	endTruncated
	endOverflow
	endRefused
	endUnusable
)

const refusalText = "I can't help with that."

// reply is an Answer made ready for the wire. The same request gets the same
// ids and signature.
type reply struct {
	id, model string
	// signature is empty if the reply has no reasoning.
	signature string
	text      string
	calls     []Call
	ending    ending
	usage     Tokens
}

func (r *reply) callID(prefix string, i int) string { return fmt.Sprintf("%s_%s_%d", prefix, r.id, i) }

func (c *call) compose() *reply {
	req, chain := c.request, c.request.last().chain
	answer := c.options.Brain(req.conv)
	r := &reply{id: hex.EncodeToString(chain[:8]), model: req.conv.Model, usage: c.prompt}
	if answer.Refuse {
		r.ending = endRefused
		return r
	}
	r.text, r.calls = answer.Text, slices.Clone(answer.Calls)
	if len(r.calls) > 0 {
		r.ending = endCalls
	}
	r.usage.Output = 1 + tokens(r.text)
	for i, call := range r.calls {
		r.calls[i].Arguments = cmp.Or(call.Arguments, "{}")
		r.usage.Output += tokens(call.Name) + tokens(call.Arguments)
	}
	outputCap, room := cmp.Or(req.maxOutput, maxOutputTokens), c.options.ContextTokens-c.prompt.prompt()
	switch {
	case c.fault == FaultResend:
		r.ending = endUnusable
	case r.usage.Output > room && room < outputCap:
		r.truncate(room, endOverflow)
	case r.usage.Output > outputCap:
		r.truncate(outputCap, endTruncated)
	}
	if !c.options.NoThinking {
		r.signature = sign(chain, r.text, r.calls)
	}
	return r
}

// truncate keeps the first calls whole and leaves one partial, as a trap for
// a client that would run them.
func (r *reply) truncate(limit int64, why ending) {
	r.ending, r.usage.Output = why, limit
	left := int(limit) * 4
	cut := func(s string) string {
		s = s[:min(len(s), left)]
		left -= len(s)
		return strings.ToValidUTF8(s, "")
	}
	r.text = cut(r.text)
	for i := range r.calls {
		if left == 0 {
			r.calls = r.calls[:i]
			return
		}
		r.calls[i].Arguments = cut(r.calls[i].Arguments)
	}
}

// halves splits a string between characters, so that clients must join deltas.
func halves(s string) []string {
	mid := len(s) / 2
	for mid > 0 && !utf8.RuneStart(s[mid]) {
		mid--
	}
	return []string{s[:mid], s[mid:]}
}

// event is a server-sent event. A nil one is the [DONE] of Chat Completions.
type event obj

func writeEvents(w http.ResponseWriter, events ...event) {
	var buf bytes.Buffer
	for _, e := range events {
		if e == nil {
			buf.WriteString("data: [DONE]\n\n")
			continue
		}
		if name, ok := e["type"].(string); ok {
			buf.WriteString("event: " + name + "\n")
		}
		fmt.Fprintf(&buf, "data: %s\n\n", marshal(e))
	}
	_, _ = w.Write(buf.Bytes()) // A client that has gone needs no answer.
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func (s *Server) respond(ctx context.Context, w http.ResponseWriter, c *call, r *reply) {
	s.begin(c)
	if !c.request.stream {
		if pause(ctx, c.options.Generation) {
			s.served(c)
			writeJSON(w, http.StatusOK, c.protocol.whole(r))
		}
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	events := c.protocol.events(c.request, r)
	writeEvents(w, events[:2]...)
	if c.options.Generation > 0 {
		flush(w)
	}
	if !pause(ctx, c.options.Generation) {
		return
	}
	switch c.fault {
	case "":
		s.served(c)
		writeEvents(w, events[2:]...)
	case FaultResend:
		writeEvents(w, events[2:]...)
	default:
		writeEvents(w, events[2:max(2, len(events)-closingEvents)]...)
		c.breakStream(ctx, w, r)
	}
}

// closingEvents covers the stop reason, the usage and the terminal event in
// every protocol. A broken stream has everything before them, so that a
// careless client sees whole tool calls.
const closingEvents = 3

func (c *call) breakStream(ctx context.Context, w http.ResponseWriter, r *reply) {
	flush(w)
	switch c.fault {
	case FaultStreamError, FaultFailed:
		writeEvents(w, c.protocol.streamError(r, c.fault))
	case FaultStall:
		pause(ctx, c.options.Stall)
		panic(http.ErrAbortHandler)
	case FaultCut:
		panic(http.ErrAbortHandler)
	}
}
