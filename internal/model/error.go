package model

import "time"

// Class says what a failed call means for the work.
type Class string

// The classes of Error.
const (
	// Throttled is a rate limit or a usage window: wait, for RetryAfter if set.
	Throttled Class = "throttled"
	// RampSlower means that traffic grew too quickly, though within its limit.
	RampSlower Class = "ramp_slower"
	// Overloaded is a server error, or a stream that was cut or fell silent.
	Overloaded Class = "overloaded"
	// Unreachable means that the request never left this machine.
	Unreachable Class = "unreachable"
	// OutOfMoney is the provider's spend cap or an empty balance.
	OutOfMoney Class = "out_of_money"
	// TooBig means that the conversation does not fit the model.
	TooBig Class = "too_big"
	// BadKey means that the credentials were rejected or lack permission.
	BadKey Class = "bad_key"
	// UnknownModel is a model that does not exist, or no longer does.
	UnknownModel Class = "unknown_model"
	// PolicyBlock concerns the whole account: make no more calls on it.
	PolicyBlock Class = "policy_block"
	// Refused concerns this request alone, which must not be reworded.
	Refused Class = "refused"
	// BadRequest is any other rejection that a retry would meet again.
	BadRequest Class = "bad_request"
)

// Transient reports whether the same request may succeed after a wait, with
// nothing done by an operator.
func (c Class) Transient() bool {
	return c == Throttled || c == RampSlower || c == Overloaded || c == Unreachable
}

// Error is a failed call.
type Error struct {
	Class Class `json:"class"`
	// Message is bounded, names the remedy and holds no credential.
	Message string `json:"message"`
	// RetryAfter is zero when the provider named no time.
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	Rate       RateInfo      `json:"rate,omitzero"`
	RequestID  string        `json:"request_id,omitempty"`
	// Billed means that the provider may have charged for the call: its
	// stream began, or its outcome is unknown.
	Billed bool `json:"billed,omitempty"`
	// Usage is what the provider reported before the failure. It is the whole
	// charge only if UsageKnown; otherwise it is a lower bound.
	Usage      Usage `json:"usage,omitzero"`
	UsageKnown bool  `json:"usage_known,omitempty"`
}

func (e *Error) Error() string { return e.Message }
