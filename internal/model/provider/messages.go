package provider

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/model"
)

// messages is Anthropic's Messages API. Reply.Raw is an assistant message.
type messages struct{ endpoint model.Endpoint }

var messagesStops = map[string]model.Stop{
	"end_turn":                      model.StopDone,
	"stop_sequence":                 model.StopDone,
	"tool_use":                      model.StopDone,
	"max_tokens":                    model.StopTruncated,
	"model_context_window_exceeded": model.StopOverflow,
	"pause_turn":                    model.StopPause,
	"refusal":                       model.StopRefused,
	"schema_enforcement_failed":     model.StopResend,
}

func (messages) path() string        { return "v1/messages" }
func (messages) newDecoder() decoder { return &messagesDecoder{} }

func (m messages) encode(req model.Request) (body, error) {
	prefix, err := req.Prefix.Encoded("messages", encodeMessagesPrefix)
	if err != nil {
		return nil, err
	}
	var w writer
	w.raw(`{"stream":true,`)
	w.field("model", m.endpoint.ID())
	w.field("max_tokens", m.endpoint.MaxOutput())
	if effort := m.endpoint.Effort; effort != "" {
		w.field("output_config", map[string]string{"effort": effort})
	}
	w.share(prefix.Bytes)
	marks := claudeCaching.movingMarks(req)
	w.value(part{"text", req.Task, marks[0]})
	w.raw("]}")
	for i, turn := range req.Turns {
		if kept(turn) {
			w.raw(",")
			w.share(turn.Reply)
		}
		if blocks := answerBlocks(turn, marks[i+1]); len(blocks) > 0 {
			w.next(message{"user", blocks})
		}
	}
	return w.finish()
}

func encodeMessagesPrefix(p *model.Prefix) (model.Encoding, error) {
	type tool struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Schema      json.RawMessage `json:"input_schema"`
	}
	var tools []tool
	for _, t := range p.Tools {
		tools = append(tools, tool(t))
	}
	var w writer
	if len(tools) > 0 {
		w.field("tools", tools)
	}
	if !blank(p.System) {
		w.field("system", claudeCaching.systemPart("text", p))
	}
	w.raw(`"messages":[`)
	claudeCaching.openUserMessage(&w, "text", p)
	return w.encoding(p)
}

// userBlock is a tool result or a note.
type userBlock struct {
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`
	ToolUseID string `json:"tool_use_id,omitempty"`
	Content   []part `json:"content,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`
	mark
}

func answerBlocks(turn model.Turn, last mark) []userBlock {
	var blocks []userBlock
	for _, r := range turn.Results {
		blocks = append(blocks, userBlock{Type: "tool_result", ToolUseID: r.CallID, Content: []part{{Type: "text", Text: resultText(r)}}, IsError: r.IsError})
	}
	if !blank(turn.Note) {
		blocks = append(blocks, userBlock{Type: "text", Text: turn.Note})
	}
	if len(blocks) > 0 {
		blocks[len(blocks)-1].mark = last
	}
	return blocks
}

type messagesDecoder struct {
	blocks []*contentBlock
	out    model.Reply
}

type contentBlock struct {
	*object
	input strings.Builder
}

func (d *messagesDecoder) take(event gjson.Result) (begun, last bool, failed *failure) {
	switch event.Get("type").Str {
	case "message_start":
		d.takeUsage(event.Get("message.usage"))
		return true, false, nil
	case "content_block_start":
		if event.Get("index").Int() != int64(len(d.blocks)) {
			return false, false, brokenStream("a content block came out of order")
		}
		block := &contentBlock{object: newObject()}
		for name, value := range event.Get("content_block").Map() {
			block.set(name, value)
		}
		d.blocks = append(d.blocks, block)
	case "content_block_delta":
		index := event.Get("index").Int()
		if index < 0 || index >= int64(len(d.blocks)) {
			return false, false, brokenStream("a delta came before its content block")
		}
		d.blocks[index].takeDelta(event.Get("delta"))
	case "message_delta":
		d.out.Reason = cmp.Or(event.Get("delta.stop_reason").Str, d.out.Reason)
		d.out.Refusal = cmp.Or(event.Get("delta.stop_details.category").Str, d.out.Refusal)
		d.takeUsage(event.Get("usage"))
		d.out.UsageKnown = d.out.Usage.Prompt() > 0 && event.Get("usage.output_tokens").Exists()
	case "message_stop":
		d.out.Stop = stopFor(messagesStops, d.out.Reason)
		return true, true, nil
	}
	return false, false, nil
}

func (b *contentBlock) takeDelta(delta gjson.Result) {
	switch kind := delta.Get("type").Str; kind {
	case "input_json_delta":
		b.input.WriteString(delta.Get("partial_json").Str)
	case "text_delta", "thinking_delta", "signature_delta":
		name := strings.TrimSuffix(kind, "_delta")
		b.extend(name, delta.Get(name).Str)
	}
}

// takeUsage keeps the counts that an event leaves out: they are cumulative.
func (d *messagesDecoder) takeUsage(usage gjson.Result) {
	u := &d.out.Usage
	for name, count := range map[string]*int64{
		"input_tokens": &u.Input, "cache_read_input_tokens": &u.CacheRead,
		"cache_creation_input_tokens": &u.CacheWrite, "output_tokens": &u.Output,
	} {
		if n := usage.Get(name).Int(); n > 0 {
			*count = n
		}
	}
}

func (d *messagesDecoder) reply() model.Reply {
	out := d.out
	var content []map[string]json.RawMessage
	for _, b := range d.blocks {
		switch b.text("type") {
		case "text":
			if blank(b.text("text")) {
				continue // The API sends these, but does not take them back.
			}
			out.Text += b.text("text")
		case "tool_use":
			args := arguments(cmp.Or(b.input.String(), string(b.members["input"])))
			b.members["input"] = objectArguments(args)
			out.Calls = append(out.Calls, model.Call{ID: b.text("id"), Name: b.text("name"), Arguments: args})
		}
		content = append(content, b.finished())
	}
	if len(content) > 0 {
		out.Raw = replayable(message{"assistant", content})
	}
	return out
}
