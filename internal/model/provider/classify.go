package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/model"
)

// matchedText bounds how much of a message is searched. Gateways put the
// upstream error near the start; further on, a server may quote the request,
// and so the repository under audit.
const matchedText = 300

// failure is a failed attempt, before it is put into words.
type failure struct {
	class model.Class
	// detail is the server's or the network's own text.
	detail string
	billed bool
	// summary and remedy replace those of the class.
	summary, remedy string
}

func (f *failure) Error() string { return string(f.class) }

// signs are the codes and phrases, in lower case, that say more than the HTTP
// status does. The first match wins.
var signs = []struct {
	class model.Class
	words []string
}{
	{model.PolicyBlock, []string{"cyber_policy", "organization has been disabled", "account_deactivated", "access_terminated"}},
	{model.Refused, []string{"misalignment_policy_violation", "bio_policy", "invalid_prompt", "content_policy_violation",
		"contentpolicyviolation", "content_filter", "content filtering policy", "requires moderation"}},
	{model.OutOfMoney, []string{"spend_limit_reached", "spend_limit_exceeded", "usage_limit_exceeded", "insufficient_quota",
		"credit_balance_exhausted", "billing_error", "billing_hard_limit", "you have reached your specified",
		"credit balance is too low", "budget_exceeded", "budget has been exceeded", "key limit exceeded"}},
	{model.RampSlower, []string{"ramp_limit_exceeded", "slow_down"}},
	{model.TooBig, []string{"prompt is too long", "input is too long", "context_length_exceeded", "contextwindowexceeded",
		"maximum context length", "exceed context limit", "exceeds the context window", "exceed_context_size", "request_too_large",
		"request too large", "exceeds the maximum number of tokens"}},
	{model.UnknownModel, []string{"model_not_found", "invalid model name", "not a valid model", "model identifier is invalid", "deploymentnotfound"}},
	{model.BadKey, []string{"invalid_api_key", "api key not valid"}},
}

// statusOfKind stands in for the status of an error that arrived inside a
// successful response.
var statusOfKind = map[string]int{
	"rate_limit_error":      http.StatusTooManyRequests,
	"rate_limit_exceeded":   http.StatusTooManyRequests,
	"throttling_error":      http.StatusTooManyRequests,
	"throttlingexception":   http.StatusTooManyRequests,
	"resource_exhausted":    http.StatusTooManyRequests,
	"authentication_error":  http.StatusUnauthorized,
	"permission_error":      http.StatusForbidden,
	"not_found_error":       http.StatusNotFound,
	"invalid_request_error": http.StatusBadRequest,
	"validationexception":   http.StatusBadRequest,
	// Sending it again would go to the same region.
	"data_residency_mismatch": http.StatusBadRequest,
}

// responseFailure classifies a response that is not a stream.
func responseFailure(status int, header http.Header, text string) *failure {
	var doc gjson.Result
	if gjson.Valid(text) {
		doc = gjson.Parse(text)
	}
	if doc.IsArray() {
		doc = doc.Get("0") // Google wraps an error in an array.
	}
	switch {
	case status/100 == 3:
		return &failure{class: model.UnknownModel, summary: "answered with a redirect, which is never followed", remedy: "Set the base URL to the final address."}
	case status/100 == 2 && blank(text):
		return brokenStream("the response was empty")
	case status/100 == 2 && !isError(doc):
		return &failure{class: model.BadRequest, billed: true, summary: "did not answer with an event stream",
			remedy: "Check the base URL, and that any gateway passes streaming through."}
	}
	f := classify(status, header, doc)
	if !doc.Exists() {
		f.detail += " " + text
	}
	// A gateway that gave up waiting does not know what the provider did.
	f.billed = status == http.StatusBadGateway || status == http.StatusGatewayTimeout || status == 524
	return f
}

// classify reads an error in any provider's or gateway's form.
func classify(status int, header http.Header, doc gjson.Result) *failure {
	inner := doc.Get("error")
	text := cmp.Or(inner.Get("message").Str, inner.Str, doc.Get("message").Str, doc.Get("detail").Str)
	if !inner.IsObject() {
		inner = doc
	}
	awsKind, _, _ := strings.Cut(header.Get("X-Amzn-Errortype"), ":")
	kinds := strings.Fields(strings.ToLower(strings.Join([]string{
		inner.Get("details.error_code").Str, inner.Get("code").Str, inner.Get("type").Str, inner.Get("status").Str, awsKind,
	}, " ")))
	f := &failure{detail: strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, strings.Join(kinds, " ")))}
	if text != "" {
		f.detail += ": " + text
	}
	if status == http.StatusOK {
		status = innerStatus(int(inner.Get("code").Int()), kinds)
	}
	f.class = classOfStatus(status, header)
	searched := strings.Join(kinds, " ") + " " + strings.ToLower(text[:min(len(text), matchedText)])
	for _, sign := range signs {
		if slices.ContainsFunc(sign.words, func(word string) bool { return strings.Contains(searched, word) }) {
			f.class = sign.class
			break
		}
	}
	return f
}

func innerStatus(code int, kinds []string) int {
	if code >= http.StatusBadRequest && code < 600 {
		return code
	}
	for _, kind := range kinds {
		if status := statusOfKind[kind]; status != 0 {
			return status
		}
	}
	return http.StatusInternalServerError
}

func classOfStatus(status int, header http.Header) model.Class {
	switch status {
	case http.StatusTooManyRequests:
		return model.Throttled
	case http.StatusPaymentRequired:
		// OpenRouter holds credit for calls in flight, and says when to return.
		if header.Get("Retry-After") != "" {
			return model.Throttled
		}
		return model.OutOfMoney
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return model.BadKey
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone:
		return model.UnknownModel
	case http.StatusRequestEntityTooLarge:
		return model.TooBig
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusFailedDependency:
		return model.Overloaded
	}
	if status >= http.StatusInternalServerError {
		return model.Overloaded
	}
	return model.BadRequest
}
