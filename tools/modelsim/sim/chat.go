package sim

import (
	"cmp"
	"fmt"

	"github.com/tidwall/gjson"
)

// chat is Chat Completions, as a gateway serves it: the model's name decides
// how prompts are cached, and reasoning_content carries the signature.
type chat struct{ openAILimits }

var finishReasons = map[ending]string{
	endTurn: "stop", endCalls: "tool_calls", endTruncated: "length",
	endOverflow: "length", endRefused: "stop", endUnusable: "malformed_function_call",
}

func (chat) errorBody(r rejection) (int, obj) { return openAIError(r) }

func (chat) parse(r *request) {
	root := r.doc.root.Map()
	r.cache, r.maxOutput = chatCache(r.conv.Model), cmp.Or(root["max_completion_tokens"].Int(), root["max_tokens"].Int())
	r.cacheScope = fmt.Sprint("chat ", r.conv.Model, " ", root["reasoning_effort"], " ", root["prompt_cache_key"])
	r.wantUsage = root["stream_options"].Get("include_usage").Bool()
	if choice := root["tool_choice"]; r.cache == claudeCache && (choice.IsObject() || choice.Str == "required") {
		r.failf("tool_choice: a forced choice is not supported for this model")
	}
	for _, tool := range root["tools"].Array() {
		r.tool(tool.Get("function"), "parameters")
	}
	for _, m := range root["messages"].Array() {
		parseChatMessage(r, m)
	}
}

func parseChatMessage(r *request, m gjson.Result) {
	if m.Get("role").Str == "tool" {
		r.labelledResult(m.Get("tool_call_id").Str, m.Get("content"))
		return
	}
	if reasoning := m.Get("reasoning_content").Str; reasoning != "" {
		r.thought(reasoning)
	}
	parseRole(r, m)
	for _, c := range m.Get("tool_calls").Array() {
		arguments := r.doc.text(c.Get("function.arguments").Str)
		if !gjson.Valid(arguments.value) {
			r.failf("tool_calls: arguments must be JSON")
		}
		r.called(c.Get("id").Str, c.Get("function.name").Str, arguments)
	}
}

func chatEnvelope(r *reply, object string, choices ...obj) obj {
	return obj{"id": "chatcmpl-" + r.id, "object": object, "created": 0, "model": r.model, "choices": append([]obj{}, choices...)}
}

func chatChunk(r *reply, delta obj, finish any) event {
	return chatEnvelope(r, "chat.completion.chunk", obj{"index": 0, "delta": delta, "finish_reason": finish})
}

func chatCall(r *reply, i int, arguments string) obj {
	return obj{"index": i, "id": r.callID("call", i), "type": "function", "function": obj{"name": r.calls[i].Name, "arguments": arguments}}
}

func (chat) whole(r *reply) obj {
	m := obj{"role": "assistant", "content": r.text, "reasoning_content": r.signature}
	if r.ending == endRefused {
		m["refusal"] = refusalText
	}
	var calls []obj
	for i, c := range r.calls {
		calls = append(calls, chatCall(r, i, c.Arguments))
		m["tool_calls"] = calls
	}
	body := chatEnvelope(r, "chat.completion", obj{"index": 0, "message": m, "finish_reason": finishReasons[r.ending]})
	body["usage"] = openAIUsage(r.usage, "prompt", "completion")
	return body
}

func (chat) events(req *request, r *reply) []event {
	events := []event{chatChunk(r, obj{"role": "assistant"}, nil), chatChunk(r, obj{"content": ""}, nil)}
	stream := func(field, value string) {
		for _, piece := range halves(value) {
			if piece != "" {
				events = append(events, chatChunk(r, obj{field: piece}, nil))
			}
		}
	}
	stream("reasoning_content", r.signature)
	stream("content", r.text)
	if r.ending == endRefused {
		stream("refusal", refusalText)
	}
	for i, c := range r.calls {
		pieces := halves(c.Arguments)
		events = append(events,
			chatChunk(r, obj{"tool_calls": []obj{chatCall(r, i, pieces[0])}}, nil),
			chatChunk(r, obj{"tool_calls": []obj{{"index": i, "function": obj{"arguments": pieces[1]}}}}, nil))
	}
	events = append(events, chatChunk(r, obj{}, finishReasons[r.ending]))
	if req.wantUsage {
		usage := chatEnvelope(r, "chat.completion.chunk")
		usage["usage"] = openAIUsage(r.usage, "prompt", "completion")
		events = append(events, usage)
	}
	return append(events, nil)
}

// streamError has OpenRouter's form for FaultFailed.
func (chat) streamError(r *reply, fault Fault) event {
	if fault == FaultStreamError {
		_, body := openAIError(rejection{kind: overloaded})
		return body
	}
	chunk := chatChunk(r, obj{}, "error")
	chunk["error"] = obj{"code": 502, "message": "The upstream provider disconnected."}
	return chunk
}
