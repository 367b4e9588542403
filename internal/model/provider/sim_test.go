package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

const (
	claude   = "anthropic/claude-sonnet-5-6"
	gpt      = "openai/gpt-6.2-sol"
	local    = "compatible/local"
	dummyKey = "dummy-key-for-tests"
)

func dummyEnv(name string) string {
	if strings.HasSuffix(name, "_API_KEY") {
		return dummyKey
	}
	return ""
}

// connect serves h on loopback and returns a client of it.
func connect(t testing.TB, e model.Endpoint, h http.Handler) model.Client {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	e.BaseURL = server.URL
	return mustNew(t, e, dummyEnv)
}

func mustNew(t testing.TB, e model.Endpoint, getenv func(string) string) model.Client {
	t.Helper()
	c, err := New(t.Context(), e, getenv)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func eachProtocol(t *testing.T, test func(t *testing.T, e model.Endpoint)) {
	for _, name := range []string{claude, gpt, local, "compatible/claude-sonnet-5-6", "compatible/gpt-6.2-sol"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, model.Endpoint{Model: name})
		})
	}
}

func newRequest(packBytes int) model.Request {
	const line = "if a < b && c { return \"é\\n\" }\n"
	return model.Request{Task: "the task", Prefix: &model.Prefix{
		System: "the system prompt",
		Tools:  []model.Tool{{Name: "read", Description: "Read a file.", Schema: json.RawMessage(`{"type": "object"}`)}},
		Shared: []string{strings.Repeat(line, packBytes/len(line)), "the architecture"},
	}}
}

func reader(calls int) sim.Brain {
	return func(sim.Conversation) sim.Answer {
		a := sim.Answer{Text: "Reading <it> & “more”."}
		for i := range calls {
			a.Calls = append(a.Calls, sim.Call{Name: "read", Arguments: fmt.Sprintf(`{"line":%d}`, i)})
		}
		return a
	}
}

func send(t testing.TB, c model.Client, req model.Request) model.Reply {
	t.Helper()
	reply, err := c.Send(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func fails(t *testing.T, c model.Client, req model.Request, want model.Class) model.Error {
	t.Helper()
	reply, err := c.Send(t.Context(), req)
	e, ok := errors.AsType[*model.Error](err)
	if !ok || e.Class != want {
		t.Fatalf("want %s, got %#v and %+v", want, err, reply)
	}
	if strings.Contains(e.Message, dummyKey) || strings.ContainsAny(e.Message, "\n\x1b") || len(e.Message) > 1000 {
		t.Errorf("unsafe message %q", e.Message)
	}
	return *e
}

// answer returns the turn as it is after being saved and loaded.
func answer(t testing.TB, reply model.Reply, result, note string) (loaded model.Turn) {
	turn := model.Turn{Reply: reply.Raw, Note: note}
	for i, call := range reply.Calls {
		turn.Results = append(turn.Results, model.Result{CallID: call.ID, Text: result, IsError: i == 1})
	}
	saved, err := json.Marshal(turn)
	if err = errors.Join(err, json.Unmarshal(saved, &loaded)); err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestConversationArrivesWhole(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		var seen atomic.Pointer[sim.Conversation]
		s := sim.New(sim.Options{Brain: func(c sim.Conversation) sim.Answer { seen.Store(&c); return reader(2)(c) }})
		c, req, starts := connect(t, e, s), newRequest(8000), 0
		req.OnStart = func() { starts++ }
		req.Turns = append(req.Turns, model.Turn{Note: "first note"})
		req.Turns = append(req.Turns, answer(t, send(t, c, req), "a\n\"b\"", "second note"), model.Turn{Reply: json.RawMessage("null"), Note: "third note"})
		reply := send(t, c, req)

		want := sim.Conversation{
			Model: e.ID(), System: req.Prefix.System, Tools: []string{"read"}, Opening: append(req.Prefix.Shared, "the task"),
			Turns: []sim.Turn{{Note: "first note"}, {Text: "Reading <it> & “more”.", Note: "second note", Calls: []sim.Call{
				{Name: "read", Arguments: `{"line":0}`, Result: "a\n\"b\""},
				{Name: "read", Arguments: `{"line":1}`, Result: "a\n\"b\"", IsError: true},
			}}, {Note: "third note"}},
		}
		if diff := cmp.Diff(want, *seen.Load()); diff != "" {
			t.Error(diff)
		}
		if reply.Stop != model.StopDone || reply.Text != want.Turns[1].Text || reply.RequestID == "" || starts != 2 || s.Stats().DroppedReasoning != 0 {
			t.Errorf("%+v, %d starts, %+v", reply, starts, s.Stats())
		}
		req.Task = "an edited task"
		fails(t, c, req, model.BadRequest)
	})
}

func TestCacheAndBillAgreeWithSimulator(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		e.Headers = map[string]string{"X-Team": "{team}"}
		// Fifteen calls make a turn longer than Claude looks back.
		s := sim.New(sim.Options{Brain: reader(15)})
		c, req := connect(t, e, s), newRequest(100_000)
		req.Team = "pay\r\nments"
		price, priced := e.Price()
		var total model.Usage
		var cost model.USD
		for agent := range 2 {
			req.Task, req.Turns = fmt.Sprint("task ", agent), nil
			cached := int64(agent * 24_000)
			for range 4 {
				reply := send(t, c, req)
				if !reply.UsageKnown || reply.Usage.CacheRead < cached {
					t.Errorf("agent %d, turn %d: %+v, want %d cached", agent, len(req.Turns), reply.Usage, cached)
				}
				total, cost, cached = total.Add(reply.Usage), cost+price.Cost(reply.Usage), reply.Usage.Prompt()
				req.Turns = append(req.Turns, answer(t, reply, "result", ""))
			}
		}
		bill := s.Stats().Teams["pay ments"]
		if model.Usage(bill.Tokens) != total || priced && math.Abs(bill.Dollars-cost.Float()) > 1e-5 {
			t.Errorf("we count %+v and %s; the simulator %+v", total, cost, bill)
		}
	})
}

func TestEveryFaultIsRetryable(t *testing.T) {
	classes := map[sim.Fault]model.Class{sim.FaultThrottle: model.Throttled, sim.FaultBareThrottle: model.Throttled, sim.FaultRamp: model.RampSlower}
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		s := sim.New(sim.Options{Brain: reader(2), FaultRate: 1, Stall: time.Millisecond})
		c, req := connect(t, e, s), newRequest(100)
		for i, fault := range sim.AllFaults() {
			s.Update(func(o *sim.Options) { o.Faults = []sim.Fault{fault} })
			if fault == sim.FaultResend {
				if r := send(t, c, req); r.Stop != model.StopResend || r.Raw != nil || r.Calls != nil || !r.UsageKnown {
					t.Errorf("%s: %+v", fault, r)
				}
				continue
			}
			class, ok := classes[fault]
			if !ok {
				class = model.Overloaded
			}
			before := s.Stats().Dollars
			got, after := fails(t, c, req, class), s.Stats()
			unknown := fault == sim.FaultTimeout || fault == sim.FaultHangUp
			if got.Billed != (after.Dollars > before || unknown) || got.UsageKnown || after.Requests != int64(i+1) {
				t.Errorf("%s: %+v, with %+v", fault, got, after)
			}
		}
	})
}

func TestAccountErrors(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		for class, o := range map[model.Class]sim.Options{
			model.BadKey: {RejectKey: true}, model.UnknownModel: {UnknownModel: true}, model.PolicyBlock: {PolicyBlock: true},
			model.TooBig: {ContextTokens: 10}, model.Throttled: {ClosedUntil: time.Now().Add(5 * time.Hour)},
		} {
			got := fails(t, connect(t, e, sim.New(o)), newRequest(100), class)
			if got.Billed || (class == model.Throttled) != (got.RetryAfter > 4*time.Hour) {
				t.Errorf("%+v", got)
			}
		}
		c := connect(t, e, sim.New(sim.Options{SpendCap: 1e-9}))
		send(t, c, newRequest(100))
		fails(t, c, newRequest(100), model.OutOfMoney)
	})
}

func TestRateHeaders(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		now := time.Now()
		c := connect(t, e, sim.New(sim.Options{RPM: 1, TPM: 100_000, Now: func() time.Time { return now }}))
		want := model.RateInfo{Limit: model.Limits{Requests: 1, Tokens: 100_000}, Remaining: model.Limits{Tokens: int64(100_000 - e.MaxOutput())}}
		if e.Model == claude {
			want = model.RateInfo{Limit: model.Limits{Requests: 1, InputTokens: 100_000}, Remaining: model.Limits{InputTokens: 98_000}}
		}
		if got := send(t, c, newRequest(8000)).Rate; got != want {
			t.Errorf("%+v, want %+v", got, want)
		}
		if got := fails(t, c, newRequest(8000), model.Throttled); got.RetryAfter != time.Minute || got.Rate != want {
			t.Errorf("%+v", got)
		}
	})
}

func TestUnfinishedRepliesRunNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		e.MaxOutputTokens = 12
		for stop, brain := range map[model.Stop]sim.Brain{
			model.StopTruncated: reader(9),
			model.StopRefused:   func(sim.Conversation) sim.Answer { return sim.Answer{Refuse: true} },
		} {
			r := send(t, connect(t, e, sim.New(sim.Options{Brain: brain})), newRequest(100))
			if r.Stop != stop || r.Raw != nil || r.Calls != nil || !r.UsageKnown || (r.Refusal != "") != (stop == model.StopRefused) {
				t.Errorf("want %s, got %+v", stop, r)
			}
		}
	})
}

func TestOddRepliesCanBeAnswered(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		for _, a := range []sim.Answer{{}, {Text: "Sorry."}, {Calls: []sim.Call{{Name: "read", Arguments: `{"path": "a`}}}} {
			c, req := connect(t, e, sim.New(sim.Options{Brain: func(sim.Conversation) sim.Answer { return a }})), newRequest(100)
			reply := send(t, c, req)
			if len(a.Calls) > 0 && string(reply.Calls[0].Arguments) != a.Calls[0].Arguments {
				t.Errorf("%+v", reply)
			}
			req.Turns = []model.Turn{answer(t, reply, "", "Go on.")}
			send(t, c, req)
		}
	})
}

func TestAnyNumberOfSharedBlocks(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		c := connect(t, e, sim.New(sim.Options{Brain: reader(1)}))
		for n := range 7 {
			req := model.Request{Task: "task", Prefix: &model.Prefix{System: "system", Shared: []string{"a", "", "b", "c", "d", "e"}[:n]}}
			for range 3 {
				req.Turns = append(req.Turns, answer(t, send(t, c, req), "result", ""))
			}
		}
	})
}

func TestSilenceAndCancellation(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		s := sim.New(sim.Options{Generation: time.Hour})
		ctx, cancel := context.WithCancel(t.Context())
		s.Update(func(o *sim.Options) { o.OnRequest = func(*http.Request, []byte) { cancel() } })
		if _, err := connect(t, e, s).Send(ctx, newRequest(100)); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: %v", err)
		}
		e.IdleSeconds = 0.5
		if got := fails(t, connect(t, e, s), newRequest(100), model.Overloaded); !got.Billed || !strings.Contains(got.Message, "idle_seconds") {
			t.Errorf("%+v", got)
		}
	})
}

func TestConnectionIsReused(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		var opened atomic.Int32
		server := httptest.NewUnstartedServer(sim.New(sim.Options{Brain: reader(20)}))
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				opened.Add(1)
			}
		}
		server.Start()
		e.BaseURL = server.URL
		c := mustNew(t, e, dummyEnv)
		for range 20 {
			send(t, c, newRequest(100))
		}
		// A busy machine may lose a connection to the time limit on draining.
		if n := opened.Load(); n > 5 {
			t.Errorf("%d connections for 20 calls", n)
		}
		server.Close()
		if got := fails(t, mustNew(t, e, dummyEnv), newRequest(100), model.Unreachable); got.Billed {
			t.Errorf("%+v", got)
		}
	})
}
