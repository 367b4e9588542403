package provider

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/model"
)

// script answers every request with the same events, and keeps the last one.
type script struct {
	events []string
	last   atomic.Pointer[received]
}

type received struct {
	path   string
	header http.Header
	body   gjson.Result
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.last.Store(&received{r.URL.Path, r.Header, gjson.ParseBytes(body)})
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range s.events {
		fmt.Fprintf(w, ": keep-alive\r\n\r\ndata: %s\r\n\r\n", data)
	}
}

func messagesEnding(reason string, blocks ...string) []string {
	events := append([]string{`{"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":5,"output_tokens":1}}}`}, blocks...)
	return append(events, `{"type":"message_delta","delta":{"stop_reason":"`+reason+`"},"usage":{"input_tokens":null,"output_tokens":7}}`, `{"type":"message_stop"}`)
}

func chatDelta(delta string) string { return `{"choices":[{"index":0,"delta":` + delta + `}]}` }
func chatFinish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func TestReplayKeepsEverything(t *testing.T) {
	for name, c := range map[string]struct {
		events []string
		usage  model.Usage
		// sent maps a path in the next request to its JSON.
		sent map[string]string
	}{
		claude: {messagesEnding("tool_use",
			`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"D"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"thinking","thinking":"","future":[1]}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"signature_delta","signature":"S"}}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":""}}`,
			`{"type":"a_future_event"}`,
			`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"t","name":"read","input":{}}}`,
		), model.Usage{Input: 3, CacheRead: 5, Output: 7}, map[string]string{
			"messages.1.content":   `[{"data":"D","type":"redacted_thinking"},{"future":[1],"signature":"S","thinking":"","type":"thinking"},{"id":"t","input":{},"name":"read","type":"tool_use"}]`,
			"output_config.effort": `"high"`,
		}},
		gpt: {[]string{
			`{"type":"response.output_item.done","item":{"type":"reasoning","encrypted_content":"E"}}`,
			`{"type":"response.output_item.done","item":{"type":"message","phase":"commentary","content":[]}}`,
			`{"type":"response.completed","response":{"error":null,"output":[{"type":"reasoning"},{}],"usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":5,"cache_write_tokens":2},"output_tokens":7}}}`,
		}, model.Usage{Input: 3, CacheRead: 5, CacheWrite: 2, Output: 7}, map[string]string{
			"input.2.encrypted_content": `"E"`, "input.3.phase": `"commentary"`, "store": "false", "tools.0.strict": "false",
			"reasoning.effort": `"high"`, "input.1.content.0.prompt_cache_breakpoint": `{"mode":"explicit"}`,
		}},
		local: {[]string{
			chatDelta(`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}]}`),
			chatDelta(`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","signature":"S"},{"type":"reasoning.encrypted","data":"D"}]}`),
			chatDelta(`{"tool_calls":[{"id":"1","function":{"name":"read","arguments":"{}"},"extra_content":{"google":"G"}}]}`),
			chatDelta(`{"tool_calls":[{"id":"2","function":{"name":"read","arguments":{"a":1}}}]}`),
			chatFinish("stop"),
		}, model.Usage{}, map[string]string{
			"messages.2.reasoning":                       `"ab"`,
			"messages.2.reasoning_details":               `[{"index":0,"signature":"S","text":"ab","type":"reasoning.text"},{"data":"D","type":"reasoning.encrypted"}]`,
			"messages.2.tool_calls.0.extra_content":      `{"google":"G"}`,
			"messages.2.tool_calls.#.function.arguments": `["{}","{\"a\":1}"]`,
			"store": "", "messages.1.content.0.cache_control": "",
		}},
	} {
		s := &script{events: c.events}
		client, req := connect(t, model.Endpoint{Model: name, Effort: "high"}, s), newRequest(100)
		reply := send(t, client, req)
		if reply.Usage != c.usage || reply.UsageKnown != (c.usage != model.Usage{}) {
			t.Errorf("%s: %+v", name, reply)
		}
		req.Turns = []model.Turn{answer(t, reply, "result", "note")}
		send(t, client, req)
		for path, want := range c.sent {
			if got := s.last.Load().body.Get(path).Raw; got != want {
				t.Errorf("%s: %s is %s, want %s", name, path, got, want)
			}
		}
	}
}

func TestStopReasons(t *testing.T) {
	incomplete := func(reason string) []string {
		return []string{`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"}}}`}
	}
	const text = `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"a"}}`
	for _, c := range []struct {
		model  string
		events []string
		want   model.Stop
	}{
		{claude, messagesEnding("stop_sequence", text), model.StopDone},
		{claude, messagesEnding("pause_turn", text), model.StopPause},
		{claude, messagesEnding("model_context_window_exceeded", text), model.StopOverflow},
		{claude, messagesEnding("refusal", text), model.StopRefused},
		{claude, messagesEnding("a_future_reason", text), model.StopResend},
		{claude, messagesEnding("", text), model.StopResend},
		{gpt, incomplete("content_filter"), model.StopRefused},
		{gpt, incomplete(""), model.StopResend},
		{local, []string{chatFinish("content_filter")}, model.StopRefused},
		{local, []string{chatFinish("abort")}, model.StopResend},
	} {
		r := send(t, connect(t, model.Endpoint{Model: c.model}, &script{events: c.events}), newRequest(100))
		if r.Stop != c.want || (r.Raw != nil) != (c.want == model.StopDone || c.want == model.StopPause) {
			t.Errorf("%s: want %s, got %+v", c.events, c.want, r)
		}
	}
}

func TestErrorsInsideStreams(t *testing.T) {
	for _, c := range []struct {
		model, event string
		want         model.Class
	}{
		{claude, `{"type":"error","error":{"type":"rate_limit_error","message":"m"}}`, model.Throttled},
		{claude, `{"type":"content_block_delta","index":9}`, model.Overloaded},
		{claude, `{"type":`, model.Overloaded},
		{gpt, `{"type":"error","code":"cyber_policy","message":"m"}`, model.PolicyBlock},
		{gpt, `{"type":"response.failed","response":{"error":{"code":"misalignment_policy_violation"}}}`, model.Refused},
		{gpt, `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded"}}}`, model.Throttled},
		{local, `{"error":{"code":402,"message":"Insufficient credits"}}`, model.OutOfMoney},
		{local, chatFinish("error"), model.Overloaded},
		{local, `[DONE]`, model.Overloaded},
	} {
		s := &script{events: []string{`{}`, c.event}}
		if got := fails(t, connect(t, model.Endpoint{Model: c.model}, s), newRequest(100), c.want); !got.Billed {
			t.Errorf("%s: not billed", c.event)
		}
	}
}

func TestErrorResponses(t *testing.T) {
	for _, c := range []struct {
		status           int
		retryAfter, body string
		want             model.Class
		wait             time.Duration
	}{
		{400, "", `{"error":{"message":"You have reached your specified API usage limits."}}`, model.OutOfMoney, 0},
		{429, "", `{"error":{"details":{"error_code":"contract_spend_limit_reached"}}}`, model.OutOfMoney, 0},
		{402, "", `{"error":{"type":"billing_error"}}`, model.OutOfMoney, 0},
		{402, "3", `{"error":{"code":402}}`, model.Throttled, 3 * time.Second},
		{400, "", `{"error":{"type":"budget_exceeded"}}`, model.OutOfMoney, 0},
		{429, "", `{"error":{"code":"rate_limit_exceeded","message":"Please try again in 1m2.5s."}}`, model.Throttled, 62500 * time.Millisecond},
		{429, "", `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota"}}]`, model.Throttled, 0},
		{429, "-5", ``, model.Throttled, 0},
		{429, "", `{"error":{"code":"rate_limit_exceeded","message":"Request too large for gpt"}}`, model.TooBig, 0},
		{503, "", `{"error":{"code":"slow_down"}}`, model.RampSlower, 0},
		{200, "", `{"error":{"code":429,"message":"upstream"}}`, model.Throttled, 0},
		{200, "", `{"choices":[]}`, model.BadRequest, 0},
		{413, "", `<html>too large</html>`, model.TooBig, 0},
		{502, "", strings.Repeat("\x1b[2J\n<html>", 20_000), model.Overloaded, 0},
		{400, "", `{"message":"This model's maximum context length is 8192 tokens."}`, model.TooBig, 0},
		{400, "", `{"error":{"message":"bad input: ` + strings.Repeat("x", 400) + ` cyber_policy"}}`, model.BadRequest, 0},
		{401, "", `{"error":{"message":"bad key ` + dummyKey + `"}}`, model.BadKey, 0},
		{403, "", `{"error":{"code":"misalignment_policy_violation"}}`, model.Refused, 0},
		{404, "", `404 page not found`, model.UnknownModel, 0},
	} {
		h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		for _, name := range []string{claude, local} {
			if got := fails(t, connect(t, model.Endpoint{Model: name}, h), newRequest(100), c.want); got.RetryAfter != c.wait {
				t.Errorf("%s: wait %s, want %s", c.body, got.RetryAfter, c.wait)
			}
		}
	}
}
