package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/model"
)

// responses is OpenAI's Responses API. Reply.Raw is an array of output items.
type responses struct{ endpoint model.Endpoint }

var responsesStops = map[string]model.Stop{
	"completed":         model.StopDone,
	"max_output_tokens": model.StopTruncated,
	"content_filter":    model.StopRefused,
}

func (responses) path() string        { return "responses" }
func (responses) newDecoder() decoder { return &responsesDecoder{} }

func (r responses) encode(req model.Request) (body, error) {
	e, cache := r.endpoint, gptCaching
	if beforeBreakpoints.MatchString(e.ID()) {
		cache = automaticCaching
	}
	prefix, err := req.Prefix.Encoded("responses/"+string(cache), cache.encodeResponsesPrefix)
	if err != nil {
		return nil, err
	}
	var w writer
	w.raw(`{"stream":true,"store":false,"include":["reasoning.encrypted_content"],`)
	w.field("model", e.ID())
	w.field("max_output_tokens", e.MaxOutput())
	w.field("prompt_cache_key", prefix.Key)
	if e.Effort != "" {
		w.field("reasoning", map[string]string{"effort": e.Effort})
	}
	if e.AccessProgram != "" {
		w.field("access_programs", map[string]string{"cyber": e.AccessProgram})
	}
	w.share(prefix.Bytes)
	w.value(part{Type: "input_text", Text: req.Task})
	w.raw("]}")
	for _, turn := range req.Turns {
		writeResponsesTurn(&w, turn)
	}
	return w.finish()
}

func writeResponsesTurn(w *writer, turn model.Turn) {
	if kept(turn) {
		items, opened := bytes.CutPrefix(bytes.TrimSpace(turn.Reply), []byte("["))
		if !opened {
			w.err = errors.New("the conversation began on another provider and must start afresh")
		}
		w.raw(",")
		w.share(bytes.TrimSuffix(items, []byte("]")))
	}
	for _, r := range turn.Results {
		w.next(struct {
			Type   string `json:"type"`
			CallID string `json:"call_id"`
			Output string `json:"output"`
		}{"function_call_output", r.CallID, labelledResult(r)})
	}
	if !blank(turn.Note) {
		w.next(message{"user", []part{{Type: "input_text", Text: turn.Note}}})
	}
}

// encodeResponsesPrefix sends the system prompt as a message, because
// instructions cannot carry a breakpoint.
func (c caching) encodeResponsesPrefix(p *model.Prefix) (model.Encoding, error) {
	var tools []function
	for _, t := range p.Tools {
		tools = append(tools, function{"function", t.Name, t.Description, t.Schema, new(false)})
	}
	var w writer
	if len(tools) > 0 {
		w.field("tools", tools)
	}
	w.raw(`"input":[`)
	if !blank(p.System) {
		w.value(message{"developer", c.systemPart("input_text", p)})
		w.raw(",")
	}
	c.openUserMessage(&w, "input_text", p)
	return w.encoding(p)
}

type responsesDecoder struct {
	items []gjson.Result
	out   model.Reply
}

func (d *responsesDecoder) take(event gjson.Result) (begun, last bool, failed *failure) {
	switch kind := event.Get("type").Str; kind {
	case "response.output_item.added":
		return true, false, nil
	case "response.output_item.done":
		d.items = append(d.items, event.Get("item"))
		return true, false, nil
	case "response.completed", "response.incomplete", "response.failed":
		return true, true, d.finish(kind, event.Get("response"))
	}
	return false, false, nil
}

func (d *responsesDecoder) finish(kind string, response gjson.Result) *failure {
	u := response.Get("usage")
	d.out.Usage, d.out.UsageKnown = inclusiveUsage(u.Get("input_tokens").Int(), u.Get("input_tokens_details.cached_tokens").Int(),
		u.Get("input_tokens_details.cache_write_tokens").Int(), u.Get("output_tokens").Int())
	status := response.Get("status").Str
	if kind == "response.failed" || status == "failed" {
		failed := classify(http.StatusOK, nil, response)
		failed.billed = true
		return failed
	}
	// The items of output_item.done are the ones to replay. Some gateways send
	// them only here.
	if output := response.Get("output").Array(); len(output) > len(d.items) {
		d.items = output
	}
	if kind == "response.incomplete" {
		status = "incomplete"
	}
	d.out.Reason = cmp.Or(response.Get("incomplete_details.reason").Str, status, "completed")
	d.out.Stop = stopFor(responsesStops, d.out.Reason)
	return nil
}

func (d *responsesDecoder) reply() model.Reply {
	out := d.out
	if out.Stop == "" {
		return out
	}
	var items []json.RawMessage
	answered := false
	for _, item := range d.items {
		if !item.IsObject() {
			continue
		}
		items = append(items, json.RawMessage(item.Raw))
		switch item.Get("type").Str {
		case "function_call":
			answered = true
			out.Calls = append(out.Calls, model.Call{ID: item.Get("call_id").Str, Name: item.Get("name").Str, Arguments: arguments(item.Get("arguments").Str)})
		case "message":
			answered = true
			for _, content := range item.Get("content").Array() {
				out.Text += content.Get("text").Str + content.Get("refusal").Str
				if content.Get("type").Str == "refusal" {
					out.Stop = model.StopRefused
				}
			}
		}
	}
	if out.Reason == "content_filter" {
		out.Refusal = out.Reason
	}
	// The API rejects reasoning that nothing follows.
	if answered {
		out.Raw = replayable(items)
	}
	return out
}
