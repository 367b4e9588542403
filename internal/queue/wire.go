package queue

import (
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// Offer is a message on the work queue: the key of a task that a worker may claim.
type Offer struct {
	Run  string `json:"run"`
	Task string `json:"task"`
}

// Holder names one attempt by one worker process to take a task. Repeating a claim under the
// same Holder gives the same answer.
type Holder struct {
	Worker string `json:"worker"`
	// Instance is unique to the process, and sorts after those of processes started earlier.
	Instance string `json:"instance"`
	// Claim counts the process's claims from 1.
	Claim int64 `json:"claim"`
}

// ClaimRequest asks for the lease on an offered task.
type ClaimRequest struct {
	Offer
	Holder
	Pool Pool `json:"pool"`
}

// ClaimReply has no Lease when the offer was a duplicate or is out of date.
type ClaimReply struct {
	Lease *Lease `json:"lease,omitempty"`
}

// Fence names a lease in every request made under it.
type Fence struct {
	Offer
	Holder
	Epoch int64 `json:"epoch"`
}

// Ask describes the model call that a task wants to make.
type Ask struct {
	// PromptBound is an upper bound on the prompt's tokens. Money is reserved by it.
	PromptBound int64 `json:"prompt_bound"`
	// Prompt and Cached estimate the prompt's tokens and how many of them the provider has
	// cached. Rates are paced by them.
	Prompt    int64 `json:"prompt"`
	Cached    int64 `json:"cached"`
	MaxOutput int64 `json:"max_output"`
	// Running is set when the conversation has had a turn already.
	Running bool `json:"running,omitempty"`
	// Prefix is the hash of the cacheable start of the prompt.
	Prefix string `json:"prefix,omitempty"`
}

// AdmitRequest asks leave for one call. The worker chooses the call's id.
type AdmitRequest struct {
	Fence
	Call string `json:"call"`
	Ask  Ask    `json:"ask"`
}

// AdmitReply with neither field set means that the call keeps its place in line, and that the
// worker should ask again.
type AdmitReply struct {
	Admitted bool `json:"admitted,omitempty"`
	Released bool `json:"released,omitempty"`
}

// StartedNotice says that the provider has begun to answer a call.
type StartedNotice struct {
	Call string `json:"call"`
}

// Settlement is what came of an admitted call. One that was not billed costs nothing, and one
// that was billed with unknown usage costs its worst case.
type Settlement struct {
	Call       string         `json:"call"`
	Usage      model.Usage    `json:"usage"`
	UsageKnown bool           `json:"usage_known,omitempty"`
	Billed     bool           `json:"billed,omitempty"`
	RequestID  string         `json:"request_id,omitempty"`
	Rate       model.RateInfo `json:"rate"`
	// Class is that of the call's error, and zero when it succeeded.
	Class      model.Class   `json:"class,omitempty"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
}

// EndRequest gives up a lease. At most one of its endings is set: none means that a draining
// worker hands the task back, which is no fault of the task.
type EndRequest struct {
	Fence
	Done    *Done    `json:"done,omitempty"`
	Release *Release `json:"release,omitempty"`
	Park    *Park    `json:"park,omitempty"`
	Halt    *Halt    `json:"halt,omitempty"`
	// Crashed is set when the handler panicked.
	Crashed bool `json:"crashed,omitempty"`
	// Unused lists calls that were asked for and never made, although they may have been admitted.
	Unused []string `json:"unused,omitempty"`
}

// Beat says that a worker is alive, and what it holds.
type Beat struct {
	Worker         string   `json:"worker"`
	Instance       string   `json:"instance"`
	Slots          int      `json:"slots"`
	Sandbox        bool     `json:"sandbox,omitempty"`
	SandboxMissing string   `json:"sandbox_missing,omitempty"`
	Capabilities   []string `json:"capabilities,omitempty"`
	// Draining workers take no new task. Gone is set on a worker's last beat.
	Draining bool `json:"draining,omitempty"`
	Gone     bool `json:"gone,omitempty"`
	// Leases lists the claims that the worker holds. Every claim below Decided has had its
	// answer, so one of those that is not listed is not being worked on.
	Leases  []int64 `json:"leases,omitempty"`
	Decided int64   `json:"decided"`
}

// BeatReply lists the leases that the worker has lost, and sets its pace.
type BeatReply struct {
	Stale []int64 `json:"stale,omitempty"`
	// Every is the time between beats, and the longest that the coordinator holds a request.
	Every time.Duration `json:"every"`
}
