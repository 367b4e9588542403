package provider

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/model"
)

// chat is Chat Completions. Reply.Raw is an assistant message.
//
// Many servers reject fields that they do not know, so cache breakpoints go
// only to the families of models that need them, as told by the model's name.
type chat struct{ endpoint model.Endpoint }

var chatStops = map[string]model.Stop{
	"stop":           model.StopDone,
	"tool_calls":     model.StopDone,
	"length":         model.StopTruncated,
	"model_length":   model.StopOverflow,
	"content_filter": model.StopRefused,
	"safety":         model.StopRefused,
	"refusal":        model.StopRefused,
}

func (chat) path() string        { return "chat/completions" }
func (chat) newDecoder() decoder { return &chatDecoder{message: newObject()} }

func chatCaching(id string) caching {
	switch id = strings.ToLower(id); {
	case strings.Contains(id, "claude"):
		return claudeCaching
	case strings.Contains("/"+id, "/gpt-") && !beforeBreakpoints.MatchString(id):
		return gptCaching
	}
	return automaticCaching
}

func (c chat) encode(req model.Request) (body, error) {
	e, cache := c.endpoint, chatCaching(c.endpoint.ID())
	prefix, err := req.Prefix.Encoded("chat/"+string(cache), cache.encodeChatPrefix)
	if err != nil {
		return nil, err
	}
	var w writer
	w.raw(`{"stream":true,"stream_options":{"include_usage":true},`)
	w.field("model", e.ID())
	if cache == gptCaching || e.Cloud == model.Azure || e.Host() == "api.openai.com" {
		w.field("store", false)
		w.field("prompt_cache_key", prefix.Key)
		w.field("max_completion_tokens", e.MaxOutput())
	} else {
		w.field("max_tokens", e.MaxOutput())
	}
	if e.Effort != "" {
		w.field("reasoning_effort", e.Effort)
	}
	w.share(prefix.Bytes)
	marks := cache.movingMarks(req)
	w.value(part{"text", req.Task, marks[0]})
	w.raw("]}")
	for i, turn := range req.Turns {
		cache.writeChatTurn(&w, turn, marks[i+1])
	}
	return w.finish()
}

func (c caching) writeChatTurn(w *writer, turn model.Turn, last mark) {
	if kept(turn) {
		w.raw(",")
		w.share(turn.Reply)
	}
	for i, r := range turn.Results {
		var m mark
		if i == len(turn.Results)-1 && blank(turn.Note) {
			m = last
		}
		w.next(struct {
			message
			CallID string `json:"tool_call_id"`
		}{message{"tool", c.chatContent(part{"text", labelledResult(r), m})}, r.CallID})
	}
	if !blank(turn.Note) {
		w.next(message{"user", c.chatContent(part{"text", turn.Note, last})})
	}
}

// chatContent is a plain string, which every server takes, unless the model
// may need a breakpoint on it.
func (c caching) chatContent(p part) any {
	if c == automaticCaching {
		return p.Text
	}
	return []part{p}
}

func (c caching) encodeChatPrefix(p *model.Prefix) (model.Encoding, error) {
	type tool struct {
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	var tools []tool
	for _, t := range p.Tools {
		tools = append(tools, tool{"function", function{Name: t.Name, Description: t.Description, Parameters: t.Schema}})
	}
	var w writer
	if len(tools) > 0 {
		w.field("tools", tools)
	}
	w.raw(`"messages":[`)
	if !blank(p.System) {
		w.value(message{"system", c.chatContent(c.systemPart("text", p)[0])})
		w.raw(",")
	}
	c.openUserMessage(&w, "text", p)
	return w.encoding(p)
}

type chatDecoder struct {
	message *object
	calls   []*chatCall
	// details is OpenRouter's reasoning_details, and thinking is LiteLLM's
	// thinking_blocks.
	details, thinking []*object
	out               model.Reply
}

type chatCall struct {
	index    int64
	call     *object
	function *object
}

func (d *chatDecoder) take(event gjson.Result) (begun, last bool, failed *failure) {
	if u := event.Get("usage"); u.IsObject() {
		d.takeUsage(u)
	}
	choice := event.Get("choices.0")
	reason := strings.ToLower(choice.Get("finish_reason").Str)
	if reason == "error" || isError(choice) {
		failed = classify(http.StatusOK, nil, choice)
		failed.billed = true
		return false, false, failed
	}
	for name, value := range choice.Get("delta").Map() {
		d.takeDelta(name, value)
	}
	if reason != "" {
		d.out.Reason, d.out.Stop = reason, stopFor(chatStops, reason)
	}
	// Usage follows the finish reason, so the stream is read to its end.
	return choice.Exists(), false, nil
}

func (d *chatDecoder) takeUsage(u gjson.Result) {
	prompt := u.Get("prompt_tokens").Int()
	read := cmp.Or(u.Get("prompt_tokens_details.cached_tokens").Int(), u.Get("cache_read_input_tokens").Int(), u.Get("prompt_cache_hit_tokens").Int())
	write := cmp.Or(u.Get("prompt_tokens_details.cache_write_tokens").Int(), u.Get("cache_creation_input_tokens").Int())
	// Gemini counts its reasoning in the total alone.
	output := max(u.Get("completion_tokens").Int(), u.Get("total_tokens").Int()-prompt)
	if usage, known := inclusiveUsage(prompt, read, write, output); known {
		d.out.Usage, d.out.UsageKnown = usage, true
	}
}

func (d *chatDecoder) takeDelta(name string, value gjson.Result) {
	switch name {
	case "content", "refusal", "reasoning", "reasoning_content":
		if value.Str != "" {
			d.message.extend(name, value.Str)
		}
	case "tool_calls":
		for _, delta := range value.Array() {
			d.takeCall(delta)
		}
	case "reasoning_details":
		d.details = takeReasoning(d.details, value)
	case "thinking_blocks":
		d.thinking = takeReasoning(d.thinking, value)
	case "extra_content":
		d.message.set(name, value)
	}
}

// takeCall also serves servers that give every call the same index, or none:
// a new id starts a new call.
func (d *chatDecoder) takeCall(delta gjson.Result) {
	index, id := delta.Get("index").Int(), delta.Get("id").Str
	var c *chatCall
	for _, earlier := range slices.Backward(d.calls) {
		if earlier.index == index && (id == "" || id == earlier.call.text("id")) {
			c = earlier
			break
		}
	}
	if c == nil {
		c = &chatCall{index, newObject(), newObject()}
		c.call.extend("id", cmp.Or(id, "call_"+rand.Text()))
		c.call.extend("type", "function")
		d.calls = append(d.calls, c)
	}
	if name := delta.Get("function.name"); name.Str != "" {
		c.function.set("name", name)
	}
	c.function.extend("arguments", delta.Get("function.arguments").String())
	c.call.set("extra_content", delta.Get("extra_content")) // Gemini's thought signature.
}

// takeReasoning joins the fragments of each block of reasoning. A block ends
// with its signature, and an encrypted one comes whole.
func takeReasoning(blocks []*object, deltas gjson.Result) []*object {
	for _, delta := range deltas.Array() {
		if n := len(blocks); n == 0 || !continues(blocks[n-1], delta) {
			blocks = append(blocks, newObject())
		}
		block := blocks[len(blocks)-1]
		for name, value := range delta.Map() {
			if name == "text" || name == "summary" || name == "thinking" {
				block.extend(name, value.Str)
			} else {
				block.set(name, value)
			}
		}
	}
	return blocks
}

func continues(block *object, delta gjson.Result) bool {
	return block.text("type") == delta.Get("type").Str && string(block.members["index"]) == delta.Get("index").Raw &&
		block.text("signature") == "" && block.text("data") == ""
}

func (d *chatDecoder) reply() model.Reply {
	out := d.out
	out.UsageKnown = out.UsageKnown && out.Stop != "" // Some servers send running totals.
	out.Text = d.message.text("content")
	if refusal := d.message.text("refusal"); refusal != "" && out.Stop != "" {
		out.Stop, out.Text = model.StopRefused, refusal
	} else if out.Stop == model.StopRefused {
		out.Refusal = out.Reason
	}
	var calls []*object
	for _, c := range d.calls {
		name, args := c.function.text("name"), arguments(c.function.text("arguments"))
		out.Calls = append(out.Calls, model.Call{ID: c.call.text("id"), Name: name, Arguments: args})
		c.call.members["function"] = replayable(map[string]string{"name": name, "arguments": string(objectArguments(args))})
		calls = append(calls, c.call)
	}
	if out.Text == "" && len(calls) == 0 {
		return out
	}
	raw := d.message.finished()
	raw["role"] = json.RawMessage(`"assistant"`)
	if out.Text == "" {
		raw["content"] = json.RawMessage("null")
	}
	for name, list := range map[string][]*object{"tool_calls": calls, "reasoning_details": d.details, "thinking_blocks": d.thinking} {
		if len(list) > 0 {
			raw[name] = replayableList(list)
		}
	}
	out.Raw = replayable(raw)
	return out
}

func replayableList(objects []*object) json.RawMessage {
	list := make([]map[string]json.RawMessage, len(objects))
	for i, o := range objects {
		list[i] = o.finished()
	}
	return replayable(list)
}
