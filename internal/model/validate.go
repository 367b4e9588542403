package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// smallestContext holds the system prompt, the tools and a little source.
const smallestContext = 8_000

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	variableUse  = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
	modelID      = regexp.MustCompile(`^[[:graph:]]{1,300}$`)
	regionName   = regexp.MustCompile(`^[a-z0-9-]+$`)
	headerName   = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	secretHeader = regexp.MustCompile(`(?i)(authorization|api[-_]?key|subscription-key|token|secret|password|cookie)$`)
	efforts      = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
)

// Validate reports the first setting that cannot work. Call it after
// WithEnvironment, which may supply a base URL that is required. A message
// never repeats a value that could be a misplaced secret.
func (e Endpoint) Validate() error {
	if !slices.Contains([]string{Anthropic, OpenAI, Compatible}, e.Provider()) || !modelID.MatchString(e.ID()) {
		return fmt.Errorf("model %q is not PROVIDER/ID: write anthropic/ID, openai/ID or compatible/ID, such as anthropic/claude-sonnet-5-6", e.Model)
	}
	if err := cmp.Or(e.validateCloud(), e.validateAddresses(), e.validateCredentials(), e.validateHeaders(), e.validateTuning()); err != nil {
		return fmt.Errorf("model %s: %w", e.Model, err)
	}
	return nil
}

func (e Endpoint) validateCloud() error {
	regional := e.Cloud == Bedrock || e.Cloud == Vertex
	switch {
	case !regional && e.Cloud != Azure && e.Cloud != "":
		return fmt.Errorf("cloud %q is unknown: use bedrock, vertex or azure", e.Cloud)
	case regional && e.Provider() != Anthropic:
		return fmt.Errorf("cloud %s serves anthropic/ models; for others, leave cloud out and set base_url to its OpenAI-compatible address", e.Cloud)
	case regional && !regionName.MatchString(e.Region):
		return fmt.Errorf("cloud %s needs a region, in lower-case letters, digits and hyphens", e.Cloud)
	case !regional && e.Region != "":
		return errors.New("region needs cloud: bedrock or cloud: vertex")
	case (e.Cloud == Vertex) != (e.Project != ""):
		return errors.New("cloud: vertex and project go together: set both or neither")
	}
	return nil
}

func (e Endpoint) validateAddresses() error {
	if e.URL() == "" {
		return errors.New("it has no address: give --base-url or base_url, such as http://localhost:8000/v1")
	}
	u, err := url.Parse(e.URL())
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("the base URL must be http:// or https:// followed by a host")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("the base URL is stored, so it may hold no password, query or fragment: use api_key_env or headers")
	case e.Cloud == Vertex && strings.Trim(u.Path, "/") != "":
		return errors.New("with cloud: vertex, the base URL is a host with no path")
	case e.Proxy == "" || variableUse.MatchString(e.Proxy):
		return nil
	}
	if u, err = url.Parse(e.Proxy); err != nil || u.Host == "" || u.User != nil {
		return errors.New("proxy must be a URL such as http://proxy.example:3128; write any user and password in it as ${VARIABLE}")
	}
	return nil
}

func (e Endpoint) validateCredentials() error {
	id := e.Identity
	switch {
	case e.APIKeyEnv != "" && !variableName.MatchString(e.APIKeyEnv):
		return errors.New("api_key_env must be the name of an environment variable, not the key itself")
	case e.AccessProgram != "" && e.Provider() != OpenAI:
		return errors.New("access_program is for openai/ models only")
	case id == nil:
		return nil
	case e.Provider() != Anthropic || e.Cloud != "" || e.APIKeyEnv != "":
		return errors.New("workload_identity is for anthropic/ models, without cloud or api_key_env")
	case id.TokenFile == "" || id.FederationRuleID == "" || id.OrganizationID == "":
		return errors.New("workload_identity needs token_file, federation_rule_id and organization_id")
	}
	return nil
}

func (e Endpoint) validateHeaders() error {
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		value := e.Headers[name]
		switch {
		case !headerName.MatchString(name):
			return errors.New("a header's name may hold only letters, digits, dots, hyphens and underscores")
		case strings.ContainsAny(value, "\r\n\x00"):
			return fmt.Errorf("header %s must be one line", name)
		case secretHeader.MatchString(name) && !variableUse.MatchString(value):
			return fmt.Errorf("header %s would be stored with its secret: write the secret as ${VARIABLE}", name)
		}
	}
	return nil
}

func (e Endpoint) validateTuning() error {
	l := e.Limits
	switch {
	case e.Effort != "" && !slices.Contains(efforts, e.Effort):
		return fmt.Errorf("effort %q is unknown: use one of %s", e.Effort, strings.Join(efforts, ", "))
	case e.Context() < smallestContext:
		return fmt.Errorf("context_tokens must be at least %d", smallestContext)
	case e.MaxOutput() < 1 || e.MaxOutput() > e.Context()/2:
		return fmt.Errorf("max_output_tokens must be from 1 to half of context_tokens (%d)", e.Context())
	case !(e.IdleSeconds >= 0 && e.IdleSeconds <= 86_400):
		return errors.New("idle_seconds must be from 0 to 86400")
	case min(l.Requests, l.InputTokens, l.OutputTokens, l.Tokens) < 0:
		return errors.New("limits are per minute and cannot be negative")
	case e.Prices != nil:
		return e.Prices.validate()
	}
	return nil
}

// CheckCredentials names the first variable that the endpoint needs and the
// environment lacks. A compatible server needs no key unless APIKeyEnv names
// one. A cloud's own credentials are checked by the first call.
func (e Endpoint) CheckCredentials(getenv func(string) string) error {
	optional := e.Provider() == Compatible && e.APIKeyEnv == "" && e.Cloud == ""
	if name := e.KeyEnv(); name != "" && !optional && strings.TrimSpace(getenv(name)) == "" {
		return fmt.Errorf("model %s needs a key: set %s", e.Model, name)
	}
	for _, name := range e.Variables() {
		if strings.TrimSpace(getenv(name)) == "" {
			return fmt.Errorf("model %s uses ${%s} in its headers or proxy: set that variable", e.Model, name)
		}
	}
	return nil
}

// Variables lists the names used as ${ENV} in Headers and Proxy, in order.
func (e Endpoint) Variables() []string {
	var names []string
	for _, value := range append(slices.Collect(maps.Values(e.Headers)), e.Proxy) {
		for _, use := range variableUse.FindAllString(value, -1) {
			names = append(names, strings.Trim(use, "${}"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ExpandVariables replaces each ${NAME} in a header's value or a proxy.
func ExpandVariables(value string, getenv func(string) string) string {
	return variableUse.ReplaceAllStringFunc(value, func(use string) string {
		return strings.TrimSpace(getenv(strings.Trim(use, "${}")))
	})
}
