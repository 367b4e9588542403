// Package fault marks the errors that are the caller's to mend, so that the API can give them a
// status and the command line an exit code.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what the caller did wrong.
type Kind string

// The kinds.
const (
	Invalid         Kind = "invalid"
	Unauthenticated Kind = "unauthenticated"
	Forbidden       Kind = "forbidden"
	NotFound        Kind = "not_found"
	Conflict        Kind = "conflict"
	OverQuota       Kind = "over_quota"
)

// Error is a fault whose message is fit to show the caller.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// New returns a fault of this kind.
func (k Kind) New(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// Wrap returns err's message as a fault of this kind, or nil if err is nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Kind: k, Message: err.Error()}
}

// KindOf returns the kind of err, or "" if it is no fault.
func KindOf(err error) Kind {
	var fault *Error
	if errors.As(err, &fault) {
		return fault.Kind
	}
	return ""
}
