package sim

import (
	"cmp"
	"time"
)

// rejection is an error sent instead of a reply.
type rejection struct {
	kind errorKind
	// message, if set, replaces the usual one.
	message string
	wait    time.Duration
}

type errorKind int

const (
	invalid errorKind = iota
	tooLong
	tooLarge
	badKey
	noModel
	blocked
	outOfMoney
	throttled
	aboveLimit
	gatewayThrottled
	ramp
	overloaded
	internal
	timedOut
)

// wireError is an error as one provider sends it.
type wireError struct {
	status              int
	kind, code, message string
}

var anthropicErrors = map[errorKind]wireError{
	invalid:          {400, "invalid_request_error", "", ""},
	tooLong:          {400, "invalid_request_error", "", "prompt is too long"},
	tooLarge:         {413, "request_too_large", "", "The request is above 32 MB."},
	badKey:           {401, "authentication_error", "", "invalid x-api-key"},
	noModel:          {404, "not_found_error", "", "model: no such model"},
	blocked:          {400, "invalid_request_error", "", "This organization has been disabled."},
	outOfMoney:       {429, "rate_limit_error", "enforced_spend_limit_reached", "The monthly cap has been reached."},
	throttled:        {429, "rate_limit_error", "", "The rate limit has been reached."},
	gatewayThrottled: {429, "throttling_error", "", "Rate limit exceeded for this key."},
	ramp:             {429, "rate_limit_error", "ramp_limit_exceeded", "Usage grew too quickly."},
	overloaded:       {529, "overloaded_error", "", "Overloaded"},
	internal:         {500, "api_error", "", "Internal server error"},
	timedOut:         {504, "timeout_error", "", "The request timed out."},
}

var openAIErrors = map[errorKind]wireError{
	invalid:          {400, "invalid_request_error", "", ""},
	tooLong:          {400, "invalid_request_error", "context_length_exceeded", "The input does not fit the model."},
	tooLarge:         {413, "invalid_request_error", "", "The request is above 32 MB."},
	badKey:           {401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."},
	noModel:          {404, "invalid_request_error", "model_not_found", "The model does not exist."},
	blocked:          {400, "invalid_request_error", "cyber_policy", "Access has been limited for this organization."},
	outOfMoney:       {429, "insufficient_quota", "organization_spend_limit_exceeded", "The spend limit has been reached."},
	throttled:        {429, "requests", "rate_limit_exceeded", "The rate limit has been reached."},
	aboveLimit:       {429, "tokens", "rate_limit_exceeded", "Request too large for the limit on tokens per min."},
	gatewayThrottled: {429, "throttling_error", "429", "Rate limit exceeded for this key."},
	ramp:             {429, "rate_limit_error", "slow_down", "Usage grew too quickly."},
	overloaded:       {503, "service_unavailable_error", "server_is_overloaded", "The server is overloaded."},
	internal:         {500, "server_error", "server_error", "The server had an error."},
	timedOut:         {504, "server_error", "", "The request timed out."},
}

// faultRejections holds the faults that are HTTP errors.
var faultRejections = map[Fault]*rejection{
	FaultThrottle:     {kind: throttled, wait: time.Second},
	FaultBareThrottle: {kind: gatewayThrottled},
	FaultRamp:         {kind: ramp},
	FaultOverloaded:   {kind: overloaded},
	FaultInternal:     {kind: internal},
	FaultTimeout:      {kind: timedOut},
}

func anthropicError(r rejection) (int, obj) {
	e := anthropicErrors[r.kind]
	inner := obj{"type": e.kind, "message": cmp.Or(r.message, e.message)}
	if e.code != "" {
		inner["details"] = obj{"error_code": e.code}
	}
	return e.status, obj{"type": "error", "error": inner}
}

func openAIError(r rejection) (int, obj) {
	e := openAIErrors[r.kind]
	return e.status, obj{"error": obj{"type": e.kind, "code": e.code, "message": cmp.Or(r.message, e.message), "param": nil}}
}
