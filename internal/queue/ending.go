package queue

import "time"

// Ending is how a handler leaves its task: Done, Release, Park or Halt. An ending under a lease
// that the coordinator has taken back changes nothing.
type Ending interface {
	fill(*EndRequest)
}

// Done says that the handler has stored the task's result under the lease's epoch.
type Done struct{}

// Release asks for the task to be tried again soon, by any worker. When it repeats without a
// successful call in between, the tries are spaced further apart.
type Release struct {
	Reason string `json:"reason,omitempty"`
}

// Park sets the task aside, and holds its account and model for as long, so that other tasks
// park without a call.
type Park struct {
	For    time.Duration `json:"for"`
	Reason string        `json:"reason"`
}

// Halt stops work that no retry can mend.
type Halt struct {
	Code   HaltCode `json:"code"`
	Reason string   `json:"reason"`
}

// HaltCode says what a Halt stops.
type HaltCode string

// The first three halt all of the run's open tasks on the lease's endpoint. PolicyBlock holds the
// account until an operator lifts the hold, and halts every task on it.
const (
	KeyRejected         HaltCode = "key_rejected"
	ModelUnavailable    HaltCode = "model_unavailable"
	ProviderUnreachable HaltCode = "provider_unreachable"
	PolicyBlock         HaltCode = "policy_block"
)

func (e Done) fill(r *EndRequest)    { r.Done = &e }
func (e Release) fill(r *EndRequest) { r.Release = &e }
func (e Park) fill(r *EndRequest)    { r.Park = &e }
func (e Halt) fill(r *EndRequest)    { r.Halt = &e }
