package sim

import (
	"fmt"
	"maps"

	"github.com/tidwall/gjson"
)

// responses is OpenAI's Responses API, without stored responses.
type responses struct{ openAILimits }

var incompleteReasons = map[ending]string{endTruncated: "max_output_tokens", endOverflow: "max_output_tokens", endUnusable: "max_messages"}

func (responses) errorBody(r rejection) (int, obj) { return openAIError(r) }

func (responses) parse(r *request) {
	root := r.doc.root.Map()
	r.cache, r.maxOutput = gptCache, root["max_output_tokens"].Int()
	r.cacheScope = fmt.Sprint("responses ", r.conv.Model, " ", root["reasoning"].Get("effort"), " ", root["prompt_cache_key"])
	if root["previous_response_id"].Str != "" {
		r.failf("previous_response_id: the simulator stores no responses")
	}
	for _, tool := range root["tools"].Array() {
		r.tool(tool, "parameters")
	}
	r.eachText(root["instructions"], r.system)
	if input := root["input"]; input.Type == gjson.String {
		r.eachText(input, r.user)
		return
	}
	for _, item := range root["input"].Array() {
		parseItem(r, item)
	}
}

func parseItem(r *request, item gjson.Result) {
	switch item.Get("type").Str {
	case "reasoning":
		r.thought(item.Get("encrypted_content").Str)
	case "function_call":
		r.called(item.Get("call_id").Str, item.Get("name").Str, r.doc.text(item.Get("arguments").Str))
	case "function_call_output":
		r.labelledResult(item.Get("call_id").Str, item.Get("output"))
	default:
		parseRole(r, item)
	}
}

// parseRole reads a message of text on either of OpenAI's protocols.
func parseRole(r *request, m gjson.Result) {
	switch content := m.Get("content"); m.Get("role").Str {
	case "system", "developer":
		r.eachText(content, r.system)
	case "user":
		r.eachText(content, r.user)
		r.openingDone = true
	case "assistant":
		r.eachText(content, r.said)
	default:
		r.failf("a message needs a known role")
	}
}

func outputItems(r *reply) []obj {
	items := []obj{}
	if r.signature != "" {
		items = append(items, obj{"type": "reasoning", "id": "rs_" + r.id, "summary": []obj{}, "encrypted_content": r.signature})
	}
	if r.text != "" || r.ending == endRefused {
		part, phase := obj{"type": "output_text", "text": r.text, "annotations": []obj{}}, "final_answer"
		if r.ending == endRefused {
			part = obj{"type": "refusal", "refusal": refusalText}
		}
		if len(r.calls) > 0 {
			phase = "commentary"
		}
		items = append(items, obj{"type": "message", "id": "msg_" + r.id, "role": "assistant", "status": "completed", "phase": phase, "content": []obj{part}})
	}
	for i, c := range r.calls {
		items = append(items, obj{
			"type": "function_call", "id": r.callID("fc", i), "call_id": r.callID("call", i),
			"status": "completed", "name": c.Name, "arguments": c.Arguments,
		})
	}
	return items
}

func responseEnvelope(r *reply, status string) obj {
	return obj{"id": "resp_" + r.id, "object": "response", "created_at": 0, "model": r.model, "status": status, "output": []obj{}, "error": nil}
}

func (responses) whole(r *reply) obj {
	response := responseEnvelope(r, "completed")
	if reason := incompleteReasons[r.ending]; reason != "" {
		response["status"], response["incomplete_details"] = "incomplete", obj{"reason": reason}
	}
	response["output"], response["usage"] = outputItems(r), openAIUsage(r.usage, "input", "output")
	return response
}

func openAIUsage(t Tokens, in, out string) obj {
	return obj{
		in + "_tokens": t.prompt(), out + "_tokens": t.Output, "total_tokens": t.prompt() + t.Output,
		in + "_tokens_details":  obj{"cached_tokens": t.CacheRead, "cache_write_tokens": t.CacheWrite},
		out + "_tokens_details": obj{"reasoning_tokens": 0},
	}
}

func (p responses) events(_ *request, r *reply) []event {
	response := p.whole(r)
	events := []event{
		{"type": "response.created", "response": responseEnvelope(r, "in_progress")},
		{"type": "response.in_progress", "response": responseEnvelope(r, "in_progress")},
	}
	for i, item := range outputItems(r) {
		events = append(events, itemEvents(r, i, item)...)
	}
	events = append(events, event{"type": fmt.Sprint("response.", response["status"]), "response": response})
	for i, e := range events {
		e["sequence_number"] = i
	}
	return events
}

// itemEvents gives encrypted reasoning only in the item's last event.
func itemEvents(r *reply, index int, item obj) []event {
	started := maps.Clone(item)
	events := []event{{"type": "response.output_item.added", "item": started}}
	switch item["type"] {
	case "reasoning":
		delete(started, "encrypted_content")
	case "function_call":
		started["arguments"], started["status"] = "", "in_progress"
		for _, piece := range halves(item["arguments"].(string)) {
			events = append(events, event{"type": "response.function_call_arguments.delta", "delta": piece})
		}
		events = append(events, event{"type": "response.function_call_arguments.done", "arguments": item["arguments"]})
	case "message":
		started["content"], started["status"] = []obj{}, "in_progress"
		if r.ending != endRefused {
			events = append(events,
				event{"type": "response.content_part.added", "content_index": 0, "part": obj{"type": "output_text", "text": "", "annotations": []obj{}}},
				event{"type": "response.output_text.delta", "content_index": 0, "delta": r.text})
		}
	}
	events = append(events, event{"type": "response.output_item.done", "item": item})
	for _, e := range events {
		e["output_index"], e["item_id"] = index, item["id"]
	}
	return events
}

func (responses) streamError(r *reply, fault Fault) event {
	if fault == FaultStreamError {
		e := openAIErrors[overloaded]
		return event{"type": "error", "code": e.code, "message": e.message, "param": nil}
	}
	response, e := responseEnvelope(r, "failed"), openAIErrors[internal]
	response["error"] = obj{"code": e.code, "message": e.message}
	return event{"type": "response.failed", "response": response}
}
