package model

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
)

func TestUSD(t *testing.T) {
	for amount, want := range map[USD]string{0: "$0.00", 1: "$0.000001", 1_234_567: "$1.23", -2_500_000: "-$2.50", 999_999_999_999_999: "$1000000000.00"} {
		if got := amount.String(); got != want {
			t.Errorf("%d reads %s, want %s", amount, got, want)
		}
		var back USD
		if data, _ := json.Marshal(amount); json.Unmarshal(data, &back) != nil || back != amount {
			t.Errorf("%d came back from %s as %d", amount, data, back)
		}
	}
	for _, bad := range []string{`"$5"`, `1e30`, `true`} {
		if json.Unmarshal([]byte(bad), new(USD)) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestEndpointFromYAML(t *testing.T) {
	const text = "model: compatible/org/m\nbase_url: http://localhost:8000/v1\nlimits: {input_tokens: 5}\nprices: {input: 2, output: 0.000125}\n"
	want := Endpoint{Model: "compatible/org/m", BaseURL: "http://localhost:8000/v1", Limits: Limits{InputTokens: 5}, Prices: &Price{Input: 2_000_000, Output: 125}}
	for data, round := []byte(text), 0; round < 2; round++ {
		var got Endpoint
		if err := yaml.UnmarshalWithOptions(data, &got, yaml.Strict()); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
		data, _ = yaml.Marshal(got)
	}
	if got := want.ID() + " " + want.Account(); got != "org/m compatible:localhost:8000:OPENAI_API_KEY" {
		t.Error(got)
	}
}

func TestValidate(t *testing.T) {
	const m, secret = "anthropic/m", "hunter-two"
	for want, e := range map[string]Endpoint{
		"PROVIDER/ID":       {Model: "claude"},
		"--base-url":        {Model: "compatible/m"},
		"http://":           {Model: m, BaseURL: "localhost:8000"},
		"no password":       {Model: m, BaseURL: "https://u:" + secret + "@gateway.example"},
		"not the key":       {Model: m, APIKeyEnv: secret},
		"its secret":        {Model: m, Headers: map[string]string{"X-Api-Key": secret}},
		"one line":          {Model: m, Headers: map[string]string{"X-Team": "a\r\nb"}},
		"proxy must":        {Model: m, Proxy: "http://u:" + secret + "@proxy.example"},
		"needs a region":    {Model: m, Cloud: Bedrock, Region: "evil.example/"},
		"project go":        {Model: m, Cloud: Vertex, Region: "global"},
		"token_file":        {Model: m, Identity: &Identity{}},
		"access_program":    {Model: m, AccessProgram: "daybreak_blue"},
		"effort":            {Model: m, Effort: "extreme"},
		"context_tokens":    {Model: m, ContextTokens: 128},
		"max_output_tokens": {Model: m, MaxOutputTokens: -1},
		"both input and":    {Model: m, Prices: &Price{Input: 1}},
	} {
		if err := e.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("want %q and no secret, got %v", want, err)
		}
	}
}

func TestEnvironment(t *testing.T) {
	env := map[string]string{"ANTHROPIC_BASE_URL": "http://localhost:1"}
	getenv := func(name string) string { return env[name] }
	if got := (Endpoint{Model: "anthropic/m"}).WithEnvironment(getenv).Host(); got != "localhost:1" {
		t.Errorf("the variable gave %s", got)
	}
	if got := (Endpoint{Model: "anthropic/m", BaseURL: "http://localhost:2"}).WithEnvironment(getenv).Host(); got != "localhost:2" {
		t.Errorf("the setting lost to %s", got)
	}
	for missing, e := range map[string]Endpoint{
		"ANTHROPIC_API_KEY": {Model: "anthropic/m"},
		"NAMED":             {Model: "compatible/m", APIKeyEnv: "NAMED"},
		"GATE":              {Model: "compatible/m", Headers: map[string]string{"X-Gate": "${GATE}"}},
	} {
		if err := e.CheckCredentials(getenv); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("want %s named, got %v", missing, err)
		}
	}
	if err := (Endpoint{Model: "compatible/m"}).CheckCredentials(getenv); err != nil {
		t.Error(err)
	}
}

func TestSizes(t *testing.T) {
	for name, want := range map[string][3]int{
		"anthropic/claude-sonnet-5-6": {1_000_000, 32_000, 100_000},
		"anthropic/claude-haiku-5-5":  {1_000_000, 32_000, 50_000},
		"compatible/unknown":          {128_000, 16_000, 25_600},
	} {
		e := Endpoint{Model: name}
		if got := [3]int{e.Context(), e.MaxOutput(), e.PackTokens()}; got != want {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func TestLongContextStep(t *testing.T) {
	p, _ := Endpoint{Model: "openai/gpt-6.2-sol"}.Price()
	if got := p.Cost(Usage{Input: 172_000, CacheRead: 100_000, Output: 1000}); got != Dollars(0.344+0.01+0.01) {
		t.Errorf("at the step: %d", got)
	}
	if got := p.Cost(Usage{Input: 200_000, CacheRead: 100_000, Output: 1000}); got != Dollars(0.8+0.02+0.015) {
		t.Errorf("above it: %d", got)
	}
}

func TestWorstBoundsCost(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	prices := []Price{{Input: 9 * dollar, Output: dollar, LongAbove: 1000, Long: &Price{Input: 1, Output: 1}}}
	for _, row := range knownModels() {
		prices = append(prices, row.Price)
	}
	for _, p := range prices {
		if err := p.validate(); err != nil {
			t.Fatal(err)
		}
		for range 2000 {
			n := func() int64 { return r.Int64N(400_000) >> r.IntN(20) }
			u := Usage{n(), n(), n(), n()}
			if worst := p.Worst(u.Prompt()+n(), u.Output); worst < p.Cost(u) {
				t.Fatalf("%+v at %+v: worst %d is below cost %d", u, p, worst, p.Cost(u))
			}
		}
	}
}

func TestMalformedArgumentsAreSaved(t *testing.T) {
	data, err := json.Marshal(Reply{Calls: []Call{{Arguments: json.RawMessage(`{"a":`)}}})
	if err != nil || !strings.Contains(string(data), `"arguments":"{\"a\":"`) {
		t.Errorf("%s, %v", data, err)
	}
}

func TestPrefixIsEncodedOnce(t *testing.T) {
	var p Prefix
	var calls atomic.Int32
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			_, _ = p.Encoded("a", func(*Prefix) (Encoding, error) { calls.Add(1); return Encoding{}, nil })
		})
	}
	if wg.Wait(); calls.Load() != 1 {
		t.Errorf("encoded %d times", calls.Load())
	}
}
