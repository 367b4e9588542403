package provider

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/model"
)

// decoder builds one reply from the events of a stream.
type decoder interface {
	// take consumes an event. It reports whether the model has begun to
	// answer, and whether this was the last event.
	take(event gjson.Result) (begun, last bool, failed *failure)
	// reply is what has arrived so far. Its Stop is empty until the terminal
	// event has come.
	reply() model.Reply
}

// readStream returns a reply only if the stream reached its terminal event.
// With a failure, the reply holds only usage that can be relied on.
func readStream(res *http.Response, d decoder, onStart func()) (model.Reply, *failure) {
	events := ssestream.NewDecoder(res)
	for seen := false; events.Next(); seen = true {
		data := strings.TrimSpace(string(events.Event().Data))
		if data == "[DONE]" {
			break
		}
		if data == "" {
			continue
		}
		if !gjson.Valid(data) {
			return d.reply(), brokenStream("an event was not JSON")
		}
		event := gjson.Parse(data)
		if isError(event) {
			failed := classify(http.StatusOK, res.Header, event)
			failed.billed = seen
			return d.reply(), failed
		}
		begun, last, failed := d.take(event)
		if failed != nil {
			return d.reply(), failed
		}
		if begun && onStart != nil {
			onStart()
			onStart = nil
		}
		if last {
			break
		}
	}
	reply := d.reply()
	switch {
	case reply.Stop != "":
		return settle(reply), nil
	case events.Err() != nil:
		return reply, brokenStream("the stream broke off: " + events.Err().Error())
	}
	return reply, brokenStream("the stream ended before its last event")
}

func isError(event gjson.Result) bool {
	inner := event.Get("error")
	return inner.IsObject() || inner.Str != "" || event.Get("type").Str == "error"
}

func brokenStream(detail string) *failure {
	return &failure{class: model.Overloaded, detail: detail, billed: true}
}

// settle removes whatever the stop reason forbids running or replaying.
func settle(r model.Reply) model.Reply {
	if r.Stop == model.StopPause && len(r.Calls) > 0 {
		r.Stop = model.StopDone // Calls must be answered before the turn goes on.
	}
	if r.Stop != model.StopDone && r.Stop != model.StopPause {
		r.Raw, r.Calls = nil, nil
	}
	if r.Stop == model.StopRefused {
		r.Refusal = cmp.Or(bounded(r.Refusal, maxLabel), "unspecified")
	}
	r.Reason = bounded(r.Reason, maxLabel)
	return r
}

// stopFor never takes an unknown reason for a finished turn.
func stopFor(known map[string]model.Stop, reason string) model.Stop {
	return cmp.Or(known[reason], model.StopResend)
}

// replayable encodes a reply as encoding/json would store it, so that it is
// the same bytes before and after it is saved.
func replayable(v any) json.RawMessage {
	raw, _ := json.Marshal(v) // Every raw value in v comes from a validated event.
	return raw
}

// arguments takes a call with no arguments as one with an empty object.
func arguments(text string) json.RawMessage {
	if blank(text) {
		return json.RawMessage("{}")
	}
	return json.RawMessage(text)
}

// objectArguments is what is replayed where servers parse the history:
// malformed arguments would make them reject every later request.
func objectArguments(args json.RawMessage) json.RawMessage {
	if json.Valid(args) && gjson.ParseBytes(args).IsObject() {
		return args
	}
	return replayable(map[string]string{"INVALID_JSON": string(args)})
}

// inclusiveUsage reads OpenAI's form, whose input count includes the cache.
func inclusiveUsage(prompt, read, write, output int64) (model.Usage, bool) {
	read, write = max(read, 0), max(write, 0)
	return model.Usage{Input: max(prompt-read-write, 0), CacheRead: read, CacheWrite: write, Output: max(output, 0)}, prompt > 0
}

// object is a JSON object that is built from deltas. It keeps members that
// this program does not know, so that they are replayed.
type object struct {
	members map[string]json.RawMessage
	texts   map[string]*strings.Builder
}

func newObject() *object {
	return &object{map[string]json.RawMessage{}, map[string]*strings.Builder{}}
}

// set replaces a member, unless the value is null.
func (o *object) set(name string, value gjson.Result) {
	if value.Type != gjson.Null {
		o.members[name] = json.RawMessage(value.Raw)
	}
}

// extend appends to a string member.
func (o *object) extend(name, text string) {
	if o.texts[name] == nil {
		start := o.text(name)
		o.texts[name] = &strings.Builder{}
		o.texts[name].WriteString(start)
	}
	o.texts[name].WriteString(text)
}

func (o *object) text(name string) string {
	if b := o.texts[name]; b != nil {
		return b.String()
	}
	return gjson.ParseBytes(o.members[name]).Str
}

func (o *object) finished() map[string]json.RawMessage {
	for name, b := range o.texts {
		o.members[name] = replayable(b.String())
	}
	return o.members
}
