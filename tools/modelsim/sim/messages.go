package sim

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// messages is Anthropic's Messages API.
type messages struct{ anthropicLimits }

var messagesStops = map[ending]string{
	endTurn: "end_turn", endCalls: "tool_use", endTruncated: "max_tokens",
	endOverflow: "model_context_window_exceeded", endRefused: "refusal", endUnusable: "schema_enforcement_failed",
}

func (messages) errorBody(r rejection) (int, obj) { return anthropicError(r) }

func (messages) parse(r *request) {
	root := r.doc.root.Map()
	r.cache, r.maxOutput = claudeCache, root["max_tokens"].Int()
	r.cacheScope = fmt.Sprint("messages ", r.conv.Model, " ", root["output_config"].Get("effort"))
	if r.maxOutput < 1 {
		r.failf("max_tokens: a positive number is required")
	}
	if choice := root["tool_choice"].Get("type").Str; choice == "any" || choice == "tool" {
		r.failf("tool_choice: type %q is not supported for this model", choice)
	}
	for _, tool := range root["tools"].Array() {
		r.tool(tool, "input_schema")
	}
	r.eachText(root["system"], r.system)
	for _, m := range root["messages"].Array() {
		parseMessage(r, m.Get("role").Str, m.Get("content"))
		r.openingDone = true
	}
}

func parseMessage(r *request, role string, content gjson.Result) {
	visit := r.user
	if role == "assistant" {
		visit = r.said
	}
	if content.Type == gjson.String {
		r.eachText(content, visit)
		return
	}
	blocks := content.Array()
	if len(blocks) == 0 {
		r.failf("messages: content must not be empty")
	}
	for _, b := range blocks {
		switch b.Get("type").Str {
		case "text":
			t := r.doc.text(b.Get("text").Str)
			if strings.TrimSpace(t.value) == "" {
				r.failf("messages: text content blocks must contain non-whitespace text")
			}
			visit(t)
		case "thinking":
			r.thought(b.Get("signature").Str)
		case "tool_use":
			if !b.Get("input").IsObject() {
				r.failf("tool_use.input: an object is required")
			}
			r.called(b.Get("id").Str, b.Get("name").Str, newText(r.doc.json(b.Get("input"))))
		case "tool_result":
			r.result(b.Get("tool_use_id").Str, b.Get("content"), b.Get("is_error").Bool())
		default:
			r.add("other", newText(r.doc.json(b)))
		}
		r.mark(b)
	}
	if role != "assistant" {
		r.requireResults()
	}
}

func messagesUsage(t Tokens) obj {
	return obj{
		"input_tokens": t.Input, "cache_read_input_tokens": t.CacheRead,
		"cache_creation_input_tokens": t.CacheWrite, "output_tokens": t.Output,
	}
}

func messagesStop(r *reply) obj {
	stop := obj{"stop_reason": messagesStops[r.ending], "stop_sequence": nil}
	if r.ending == endRefused {
		stop["stop_details"] = obj{"type": "refusal", "category": "cyber"}
	}
	return stop
}

func messagesEnvelope(r *reply, into obj, content []obj, usage Tokens) obj {
	into["id"], into["type"], into["role"], into["model"] = "msg_"+r.id, "message", "assistant", r.model
	into["content"], into["usage"] = content, messagesUsage(usage)
	return into
}

func (messages) whole(r *reply) obj {
	content := []obj{}
	if r.signature != "" {
		content = append(content, obj{"type": "thinking", "thinking": "", "signature": r.signature})
	}
	if r.text != "" {
		content = append(content, obj{"type": "text", "text": r.text})
	}
	for i, c := range r.calls {
		input := json.RawMessage(c.Arguments)
		if !json.Valid(input) {
			input = json.RawMessage("{}")
		}
		content = append(content, obj{"type": "tool_use", "id": r.callID("toolu", i), "name": c.Name, "input": input})
	}
	return messagesEnvelope(r, messagesStop(r), content, r.usage)
}

func (messages) events(_ *request, r *reply) []event {
	early := r.usage
	early.Output = min(1, early.Output)
	events := []event{{"type": "message_start", "message": messagesEnvelope(r, obj{"stop_reason": nil}, []obj{}, early)}, {"type": "ping"}}
	index := 0
	block := func(start obj, kind, field string, pieces []string) {
		events = append(events, event{"type": "content_block_start", "index": index, "content_block": start})
		for _, piece := range pieces {
			events = append(events, event{"type": "content_block_delta", "index": index, "delta": obj{"type": kind, field: piece}})
		}
		events = append(events, event{"type": "content_block_stop", "index": index})
		index++
	}
	if r.signature != "" {
		block(obj{"type": "thinking", "thinking": "", "signature": ""}, "signature_delta", "signature", []string{r.signature})
	}
	if r.text != "" {
		block(obj{"type": "text", "text": ""}, "text_delta", "text", halves(r.text))
	}
	for i, c := range r.calls {
		block(obj{"type": "tool_use", "id": r.callID("toolu", i), "name": c.Name, "input": obj{}}, "input_json_delta", "partial_json", halves(c.Arguments))
	}
	return append(events,
		event{"type": "message_delta", "delta": messagesStop(r), "usage": messagesUsage(r.usage)},
		event{"type": "message_stop"})
}

func (messages) streamError(_ *reply, fault Fault) event {
	kind := overloaded
	if fault == FaultFailed {
		kind = internal
	}
	_, body := anthropicError(rejection{kind: kind})
	return body
}
