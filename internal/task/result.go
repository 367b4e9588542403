package task

import (
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Result is how a task ended: with the submission of its role, or with a Failure.
type Result struct {
	Format  int      `json:"format"`
	ID      string   `json:"id"`
	Model   string   `json:"model,omitempty"`
	Turns   int      `json:"turns"`
	Failure *Failure `json:"failure,omitempty"`

	Survey   *Survey   `json:"survey,omitempty"`
	Hunt     *Hunt     `json:"hunt,omitempty"`
	Critique *Critique `json:"critique,omitempty"`
	Merge    *Merge    `json:"merge,omitempty"`
	Verdicts *Verdicts `json:"verdicts,omitempty"`
	Review   *Review   `json:"review,omitempty"`
	Flaws    *Flaws    `json:"flaws,omitempty"`
	Reply    *Reply    `json:"reply,omitempty"`
	Searches *Searches `json:"searches,omitempty"`
	Grouping *Grouping `json:"grouping,omitempty"`

	// Trials are the worker's receipts for the checks that code made of Repair.
	Repair    *Repair        `json:"repair,omitempty"`
	Trials    []TrialReceipt `json:"trials,omitempty"`
	Appraisal *Appraisal     `json:"appraisal,omitempty"`

	Evidence Evidence `json:"evidence"`
	// NoSandbox names the control that the worker lacked. It is empty if the worker had a sandbox.
	NoSandbox string `json:"no_sandbox,omitempty"`
}

// Failure says why an agent delivered nothing.
type Failure struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func (f *Failure) Error() string { return f.Code + ": " + f.Detail }

// The codes of failures.
const (
	Refused    = "model_refused"
	NoResult   = "model_gave_no_result"
	Invalid    = "result_failed_checks"
	Overflow   = "context_overflow"
	BadRequest = "provider_rejected_request"
	WorkerLost = "worker_failed"
)

// Failed returns the result of a task that delivered nothing.
func Failed(id, code, detail string) Result {
	return Result{Format: Format, ID: id, Failure: &Failure{Code: code, Detail: detail}}
}

// Decisions returns the decisions that the result holds.
func (r *Result) Decisions() []Decision {
	switch {
	case r.Verdicts != nil:
		return r.Verdicts.Decisions
	case r.Review != nil && r.Review.Replacement != nil:
		return []Decision{*r.Review.Replacement}
	}
	return nil
}

// Evidence is the worker's record of what an agent was shown and what it ran. The source pack is
// not in it: the Spec names that.
type Evidence struct {
	// Shown holds the lines that tools returned, as sorted spans that do not touch.
	Shown map[string][]Span `json:"shown,omitempty"`
	// Read holds every path that the agent asked to read, also those that do not exist.
	Read     []string           `json:"read,omitempty"`
	Searches []Search           `json:"searches,omitempty"`
	Receipts []contract.Receipt `json:"receipts,omitempty"`
}

// Span is a range of lines, both ends included.
type Span struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Search is a query with a digest of everything that it matched.
type Search struct {
	Query  snapshot.Query `json:"query"`
	Digest string         `json:"digest"`
}

// Show records that lines of a file were returned to the agent.
func (e *Evidence) Show(path string, span Span) {
	if e.Shown == nil {
		e.Shown = map[string][]Span{}
	}
	var spans []Span
	for _, s := range e.Shown[path] {
		if s.To+1 < span.From || span.To+1 < s.From {
			spans = append(spans, s)
			continue
		}
		span = Span{min(s.From, span.From), max(s.To, span.To)}
	}
	at, _ := slices.BinarySearchFunc(spans, span, func(a, b Span) int { return a.From - b.From })
	e.Shown[path] = slices.Insert(spans, at, span)
}

// Add merges the evidence of a later turn.
func (e *Evidence) Add(later Evidence) {
	for path, spans := range later.Shown {
		for _, span := range spans {
			e.Show(path, span)
		}
	}
	e.Read = Union(e.Read, later.Read)
	e.Searches = Union(e.Searches, later.Searches)
	e.Receipts = append(e.Receipts, later.Receipts...)
}

// Receipt returns the agent's own receipt with this id, or nil.
func (e *Evidence) Receipt(id string) *contract.Receipt {
	if i := slices.IndexFunc(e.Receipts, func(r contract.Receipt) bool { return r.ID == id }); i >= 0 {
		return &e.Receipts[i]
	}
	return nil
}

// Union returns the distinct items of the lists, in order of first appearance.
func Union[T comparable](lists ...[]T) []T {
	var all []T
	seen := map[T]bool{}
	for _, list := range lists {
		for _, item := range list {
			if !seen[item] {
				seen[item] = true
				all = append(all, item)
			}
		}
	}
	return all
}

// Files returns the distinct files that the citations name.
func Files(citations ...[]Citation) []string {
	var files []string
	for _, c := range slices.Concat(citations...) {
		files = append(files, c.File)
	}
	return Union(files)
}
