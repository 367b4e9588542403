package sim

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	openairesponses "github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"
)

const breakpoint = `,"cache_control":{"type":"ephemeral"}`

func post(s *Server, path, body string) (int, gjson.Result) {
	rec := httptest.NewRecorder()
	s.ServeHTTP(rec, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return rec.Code, gjson.Parse(rec.Body.String())
}

func textBlock(text, extra string) string {
	return `{"type":"text","text":"` + text + `"` + extra + `}`
}
func turnOf(role string, blocks ...string) string {
	return `{"role":"` + role + `","content":[` + strings.Join(blocks, ",") + `]}`
}

func messagesBody(turns ...string) string {
	return `{"model":"claude-sonnet-5-6","max_tokens":100,"messages":[` + strings.Join(turns, ",") + `]}`
}

// pack is a thousand tokens, with a breakpoint or without.
func pack(extra string) string { return textBlock(strings.Repeat(`a\"\\b`, 1000), extra) }

type clock struct{ now time.Time }

func newClock() *clock               { return &clock{time.Unix(1e9, 0)} }
func (c *clock) Now() time.Time      { return c.now }
func (c *clock) add(d time.Duration) { c.now = c.now.Add(d) }

func TestRulesAreEnforced(t *testing.T) {
	hi, marked := textBlock("hi", ""), textBlock("hi", breakpoint)
	user, call := turnOf("user", hi), turnOf("assistant", `{"type":"tool_use","id":"1","name":"read","input":{}}`)
	const result = `{"type":"tool_result","tool_use_id":"1","content":"r"}`
	for want, body := range map[string]string{
		"not valid JSON":         `{"model":"m`,
		"are required":           messagesBody(),
		"no result immediately":  messagesBody(user, call, turnOf("user", hi, result)),
		"answers no open call":   messagesBody(user, call, turnOf("user", result, result)),
		"prefill":                messagesBody(user, turnOf("assistant", hi)),
		"maximum of 4":           messagesBody(turnOf("user", marked, marked, marked, marked, marked)),
		"non-whitespace":         messagesBody(turnOf("user", textBlock(" ", ""))),
		"different conversation": messagesBody(user, turnOf("assistant", `{"type":"thinking","signature":"forged"}`, hi), user),
		"tool_choice":            `{"tool_choice":{"type":"any"},` + messagesBody(user)[1:],
		"output cap":             strings.Replace(messagesBody(user), "100", "200000", 1),
	} {
		s := New(Options{})
		if status, got := post(s, "/v1/messages", body); status != 400 || !strings.Contains(got.Raw, want) || s.Stats().Invalid != 1 {
			t.Errorf("want %q, got %d %s", want, status, got)
		}
	}
}

func TestClaudeCache(t *testing.T) {
	c := newClock()
	s := New(Options{Now: c.Now})
	further := func(n int) []string {
		return slices.Concat([]string{pack("")}, slices.Repeat([]string{textBlock("four", "")}, n-1), []string{textBlock("last", breakpoint)})
	}
	for i, step := range []struct {
		wait        time.Duration
		blocks      []string
		read, write int64
	}{
		{0, []string{textBlock("below the minimum", breakpoint)}, 0, 0},
		{0, []string{pack(breakpoint)}, 0, 1000},
		{0, []string{pack("")}, 0, 0},
		{4 * time.Minute, further(19), 1000, 19},
		{4 * time.Minute, []string{pack(breakpoint)}, 1000, 0},
		{0, further(20), 0, 1020},
		{5 * time.Minute, []string{pack(breakpoint)}, 0, 1000},
	} {
		c.add(step.wait)
		_, got := post(s, "/v1/messages", messagesBody(turnOf("user", step.blocks...)))
		if got.Get("usage.cache_read_input_tokens").Int() != step.read || got.Get("usage.cache_creation_input_tokens").Int() != step.write {
			t.Errorf("step %d: %s", i, got)
		}
	}
	s.Update(func(o *Options) { o.NoCache = true })
	if _, got := post(s, "/v1/messages", messagesBody(turnOf("user", pack(breakpoint)))); got.Get("usage.input_tokens").Int() != 1000 {
		t.Errorf("with no cache: %s", got)
	}
}

func TestCacheIsUnreadableUntilResponseBegins(t *testing.T) {
	body, s := messagesBody(turnOf("user", pack(breakpoint))), New(Options{})
	s.Update(func(o *Options) {
		o.Brain = func(Conversation) Answer {
			s.Update(func(o *Options) { o.Brain = nil })
			post(s, "/v1/messages", body)
			return Answer{}
		}
	})
	post(s, "/v1/messages", body)
	if got := s.Stats(); got.Tokens.CacheWrite != 2000 || got.Served != 2 || got.Repeated != 1 || got.PeakConcurrency != 2 {
		t.Errorf("%+v", got)
	}
}

func TestLimitsCountAsEachProviderDoes(t *testing.T) {
	body := messagesBody(turnOf("user", pack(breakpoint)))
	for path, want := range map[string]int64{"/v1/messages": 10, "/v1/chat/completions": 2} {
		c := newClock()
		s := New(Options{TPM: 2500, Now: c.Now})
		for range 10 {
			post(s, path, body)
		}
		if got := s.Stats(); got.Served != want || got.Throttled != 10-want {
			t.Errorf("%s: %+v", path, got)
		}
		c.add(13 * time.Second)
		if status, got := post(s, path, body); status != 200 {
			t.Errorf("%s after a wait: %s", path, got)
		}
	}
}

func TestUsageWindow(t *testing.T) {
	c := newClock()
	s := New(Options{WindowRequests: 2, Window: 5 * time.Hour, Now: c.Now})
	for i, want := range []int{200, 200, 429, 429, 429, 200} {
		if status, _ := post(s, "/v1/responses", `{"model":"m","input":"hi"}`); status != want {
			t.Errorf("hour %d: %d, want %d", i, status, want)
		}
		c.add(time.Hour)
	}
}

func TestFaultsDependOnSeedAndAttemptOnly(t *testing.T) {
	run := func(seed uint64, step int) (statuses [400]int, faults int64) {
		s := New(Options{Seed: seed, FaultRate: 0.3, Faults: []Fault{FaultInternal, FaultOverloaded}})
		for n := range 200 {
			i := n * step % 200
			for attempt := range 2 {
				statuses[2*i+attempt], _ = post(s, "/v1/responses", fmt.Sprintf(`{"model":"m","input":"%d"}`, i))
			}
		}
		return statuses, s.Stats().Faults
	}
	first, faults := run(1, 1)
	shuffled, _ := run(1, 7)
	other, _ := run(2, 1)
	if first != shuffled || first == other || faults < 90 || faults > 150 {
		t.Errorf("same in another order: %t; same with another seed: %t; %d faults in 400", first == shuffled, first == other, faults)
	}
}

func TestFlags(t *testing.T) {
	var o Options
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	o.Flags(fs)
	if err := fs.Parse([]string{"-faults", "cut, 500"}); err != nil || !slices.Equal(o.Faults, []Fault{FaultCut, FaultInternal}) {
		t.Errorf("%v, %v", o.Faults, err)
	}
	if fs.Parse([]string{"-faults", "gremlin"}) == nil {
		t.Error("an unknown fault was accepted")
	}
}

// The SDKs' own types are a reading of the protocols that owes nothing to ours.
func TestOfficialSDKsUnderstandIt(t *testing.T) {
	arguments := `{"text":"` + strings.Repeat("long ", 300) + `"}`
	server := httptest.NewServer(New(Options{Brain: func(c Conversation) Answer {
		if len(c.Turns) > 0 {
			return Answer{Text: c.Turns[0].Calls[0].Result + c.Turns[0].Calls[0].Arguments}
		}
		return Answer{Text: "Reading.", Calls: []Call{{Name: "read", Arguments: arguments}}}
	}}))
	defer server.Close()
	openAI := []openaioption.RequestOption{openaioption.WithBaseURL(server.URL + "/v1"), openaioption.WithAPIKey("dummy")}

	t.Run("messages", func(t *testing.T) {
		c := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(), anthropicoption.WithBaseURL(server.URL), anthropicoption.WithAPIKey("dummy"))
		params := anthropic.MessageNewParams{Model: "m", MaxTokens: 1000, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))}}
		var m anthropic.Message
		stream := c.Messages.NewStreaming(t.Context(), params)
		for stream.Next() {
			if err := m.Accumulate(stream.Current()); err != nil {
				t.Fatal(err)
			}
		}
		if stream.Err() != nil || len(m.Content) != 3 {
			t.Fatal(stream.Err(), m.RawJSON())
		}
		params.Messages = append(params.Messages, m.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(m.Content[2].ID, "r", false)))
		if next, err := c.Messages.New(t.Context(), params); err != nil || next.Content[1].Text != "r"+arguments {
			t.Error(next, err)
		}
	})
	t.Run("chat", func(t *testing.T) {
		c := openai.NewChatCompletionService(openAI...)
		params := openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
		var acc openai.ChatCompletionAccumulator
		stream := c.NewStreaming(t.Context(), params)
		for stream.Next() {
			acc.AddChunk(stream.Current())
		}
		if stream.Err() != nil {
			t.Fatal(stream.Err())
		}
		m := acc.Choices[0].Message
		params.Messages = append(params.Messages, m.ToParam(), openai.ToolMessage("r", m.ToolCalls[0].ID))
		if next, err := c.New(t.Context(), params); err != nil || next.Choices[0].Message.Content != "r"+arguments {
			t.Error(next, err)
		}
	})
	t.Run("responses", func(t *testing.T) {
		c := openairesponses.NewResponseService(openAI...)
		stream := c.NewStreaming(t.Context(), openairesponses.ResponseNewParams{Model: "m", Input: openairesponses.ResponseNewParamsInputUnion{OfString: openai.String("hi")}})
		var last openairesponses.Response
		for stream.Next() {
			last = stream.Current().Response
		}
		if stream.Err() != nil || last.OutputText() != "Reading." || last.Output[2].AsFunctionCall().Arguments != arguments || last.Usage.InputTokens != 1 {
			t.Error(stream.Err(), last.RawJSON())
		}
	})
}
