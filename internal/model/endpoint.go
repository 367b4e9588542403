package model

import (
	"cmp"
	"net/url"
	"strings"
)

// The providers, as written before the slash in a model's name.
const (
	Anthropic  = "anthropic"  // Messages
	OpenAI     = "openai"     // Responses
	Compatible = "compatible" // Chat Completions
)

// The clouds that can serve a provider's models.
const (
	Bedrock = "bedrock"
	Vertex  = "vertex"
	Azure   = "azure"
)

const (
	// unknownContext is assumed for a model that is not in the table.
	unknownContext = 128_000
	// defaultOutput leaves room for reasoning and a long submission, and keeps
	// the worst case that each call reserves small.
	defaultOutput = 32_000
	largestPack   = 100_000
)

// Endpoint names a model and the way to reach it. It travels in tasks and is
// stored, so it names the variables that hold secrets and never holds one.
type Endpoint struct {
	// Model is anthropic/ID, openai/ID or compatible/ID.
	Model string `json:"model" yaml:"model"`
	// BaseURL is a gateway or local server, as the provider's SDK takes it.
	BaseURL string `json:"base_url,omitempty" yaml:"base_url,omitempty"`
	// APIKeyEnv names the key's variable, if not the provider's usual one.
	APIKeyEnv string `json:"api_key_env,omitempty" yaml:"api_key_env,omitempty"`
	// Headers go with every call. A value may use {team}, {run} and ${ENV},
	// which the worker expands.
	Headers map[string]string `json:"headers,omitempty" yaml:"headers,omitempty"`
	// Proxy is a URL, and may use ${ENV}. The default is HTTPS_PROXY.
	Proxy string `json:"proxy,omitempty" yaml:"proxy,omitempty"`
	// CAFile holds PEM certificates to trust besides the system's.
	CAFile string `json:"ca_file,omitempty" yaml:"ca_file,omitempty"`
	// Effort is the reasoning effort. Empty leaves the model's default.
	Effort string `json:"effort,omitempty" yaml:"effort,omitempty"`

	// Cloud is Bedrock, Vertex, Azure, or empty for the provider's own API.
	Cloud string `json:"cloud,omitempty" yaml:"cloud,omitempty"`
	// Region is required by Bedrock and Vertex.
	Region string `json:"region,omitempty" yaml:"region,omitempty"`
	// Project is required by Vertex.
	Project string `json:"project,omitempty" yaml:"project,omitempty"`
	// Identity replaces the key on Anthropic's own API.
	Identity *Identity `json:"workload_identity,omitempty" yaml:"workload_identity,omitempty"`
	// AccessProgram is the cyber access programme that OpenAI approved for
	// the project, such as daybreak_blue.
	AccessProgram string `json:"access_program,omitempty" yaml:"access_program,omitempty"`

	// ContextTokens and MaxOutputTokens override Context and MaxOutput.
	ContextTokens   int `json:"context_tokens,omitempty" yaml:"context_tokens,omitempty"`
	MaxOutputTokens int `json:"max_output_tokens,omitempty" yaml:"max_output_tokens,omitempty"`
	// IdleSeconds is how long a response may stay silent. The default is 300.
	IdleSeconds float64 `json:"idle_seconds,omitempty" yaml:"idle_seconds,omitempty"`
	// Limits are the account's rate limits, where the operator knows them.
	Limits Limits `json:"limits,omitzero" yaml:"limits,omitempty"`
	// Prices overrides the built-in table.
	Prices *Price `json:"prices,omitempty" yaml:"prices,omitempty"`
}

// Identity is Anthropic's workload identity federation: the worker exchanges
// a token from its platform for a short-lived access token.
type Identity struct {
	// TokenFile is read afresh for each exchange.
	TokenFile        string `json:"token_file" yaml:"token_file"`
	FederationRuleID string `json:"federation_rule_id" yaml:"federation_rule_id"`
	OrganizationID   string `json:"organization_id" yaml:"organization_id"`
	ServiceAccountID string `json:"service_account_id,omitempty" yaml:"service_account_id,omitempty"`
	WorkspaceID      string `json:"workspace_id,omitempty" yaml:"workspace_id,omitempty"`
}

// Provider is the part of Model before the first slash.
func (e Endpoint) Provider() string {
	provider, _, _ := strings.Cut(e.Model, "/")
	return provider
}

// ID is the model's name as its provider knows it. It may hold slashes.
func (e Endpoint) ID() string {
	_, id, _ := strings.Cut(e.Model, "/")
	return id
}

// URL is BaseURL, or else the usual address of the provider or cloud. It is
// empty where there is no usual address.
func (e Endpoint) URL() string {
	switch {
	case e.BaseURL != "":
		return e.BaseURL
	case e.Cloud == Bedrock:
		return "https://bedrock-runtime." + e.Region + ".amazonaws.com"
	case e.Cloud == Vertex && e.Region == "global":
		return "https://aiplatform.googleapis.com"
	case e.Cloud == Vertex && (e.Region == "us" || e.Region == "eu"):
		return "https://aiplatform." + e.Region + ".rep.googleapis.com"
	case e.Cloud == Vertex:
		return "https://" + e.Region + "-aiplatform.googleapis.com"
	case e.Cloud == "" && e.Provider() == Anthropic:
		return "https://api.anthropic.com"
	case e.Cloud == "" && e.Provider() == OpenAI:
		return "https://api.openai.com/v1"
	}
	return ""
}

// Host is where source code is sent, with its port if it has one.
func (e Endpoint) Host() string {
	u, err := url.Parse(e.URL())
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Host)
}

// Account identifies whose limits and policy a call falls under. It is made
// of the provider, the host and the name of the credential.
func (e Endpoint) Account() string {
	credential := cmp.Or(e.KeyEnv(), e.Project, e.Cloud)
	if e.Identity != nil {
		credential = e.Identity.OrganizationID
	}
	return e.Provider() + ":" + e.Host() + ":" + credential
}

// KeyEnv names the variable that holds the key. It is empty when a workload
// identity or the cloud's own credentials are used.
func (e Endpoint) KeyEnv() string {
	switch {
	case e.APIKeyEnv != "":
		return e.APIKeyEnv
	case e.Identity != nil || e.Cloud == Bedrock || e.Cloud == Vertex:
		return ""
	}
	return e.usualVariable("API_KEY")
}

func (e Endpoint) usualVariable(suffix string) string {
	switch {
	case e.Cloud == Azure && e.Provider() == Anthropic:
		return "ANTHROPIC_FOUNDRY_" + suffix
	case e.Cloud == Azure:
		return "AZURE_OPENAI_" + suffix
	case e.Provider() == Anthropic:
		return "ANTHROPIC_" + suffix
	}
	return "OPENAI_" + suffix
}

// WithEnvironment fills an empty BaseURL from the provider's usual variable.
// A cloud's address is never taken from the environment.
func (e Endpoint) WithEnvironment(getenv func(string) string) Endpoint {
	if e.BaseURL == "" && e.Cloud == "" {
		e.BaseURL = strings.TrimSpace(getenv(e.usualVariable("BASE_URL")))
	}
	return e
}

// Price reports false for a model that is neither in the table, under exactly
// its ID, nor priced by the operator.
func (e Endpoint) Price() (Price, bool) {
	if e.Prices != nil {
		return *e.Prices, true
	}
	row, ok := knownModels()[e.ID()]
	return row.Price, ok
}

// Context is the size of the model's window, in tokens.
func (e Endpoint) Context() int {
	return cmp.Or(e.ContextTokens, knownModels()[e.ID()].Context, unknownContext)
}

// MaxOutput is the cap on output tokens that every call carries.
func (e Endpoint) MaxOutput() int {
	return cmp.Or(e.MaxOutputTokens, min(defaultOutput, e.Context()/8))
}

// PackTokens is the most source to put in one prefix. It stays under a
// quarter of the window, and leaves the conversation as much again before the
// long-context price begins.
func (e Endpoint) PackTokens() int {
	tokens := min(largestPack, e.Context()/5)
	if price, _ := e.Price(); price.Long != nil {
		tokens = min(tokens, int(price.LongAbove/2))
	}
	return tokens
}
