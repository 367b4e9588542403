// Package reproduce runs a confirmed finding's check again, on any revision and with no model.
package reproduce

import (
	"context"
	"fmt"
	"strings"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Check is what a run holds of how a finding was confirmed.
type Check struct {
	Fingerprint string `json:"fingerprint"`
	Title       string `json:"title"`
	Repo        string `json:"repo"`
	Target      string `json:"target"`
	// Commit has the flaw. It is empty if the run audited files that were not committed.
	Commit      string           `json:"commit,omitempty"`
	Exclude     []string         `json:"exclude,omitempty"`
	Files       []string         `json:"files"`
	Observation string           `json:"observation"`
	Receipt     contract.Receipt `json:"receipt"`
}

// CheckOf returns the check of a run's record. Its errors are faults.
func CheckOf(run *contract.Run, fingerprint string) (Check, error) {
	for _, record := range run.Findings {
		if record.Fingerprint != fingerprint {
			continue
		}
		receipt, ok := run.Receipts[run.Details.Records[fingerprint].Receipt]
		switch {
		case record.Verdict != contract.Confirmed:
			return Check{}, fault.Invalid.New("%s is %s, and only a confirmed finding has a check", fingerprint, record.Verdict)
		case !ok || record.Execution == nil || strings.TrimSpace(record.Execution.ObservedResult) == "":
			return Check{}, fault.Invalid.New("run %s lacks the receipt or the observation of %s", run.RunID, fingerprint)
		case receipt.Format > contract.ReceiptFormat:
			return Check{}, fault.Invalid.New("the receipt has format %d, and this build reads up to %d: upgrade it", receipt.Format, contract.ReceiptFormat)
		}
		c := Check{Fingerprint: fingerprint, Title: record.Title, Repo: run.Repo, Target: run.Target, Exclude: run.Exclude,
			Observation: record.Execution.ObservedResult, Receipt: receipt}
		if !run.Dirty {
			c.Commit = run.Commit
		}
		for _, step := range record.Trace {
			c.Files = task.Union(c.Files, []string{step.File})
		}
		return c, nil
	}
	return Check{}, fault.NotFound.New("run %s has no record with the fingerprint %q", run.RunID, fingerprint)
}

// Outcome is what a check showed.
type Outcome string

// The outcomes.
const (
	Appears Outcome = "appears"
	Gone    Outcome = "gone"
	// CouldNotRun says nothing about the flaw.
	CouldNotRun Outcome = "could_not_run"
)

// Result is the outcome on one revision.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Reason says why the check could not run, or how far Gone has been tested.
	Reason string `json:"reason,omitempty"`
	Commit string `json:"commit,omitempty"`
	Dirty  bool   `json:"dirty,omitempty"`
	// Run is absent if nothing ran.
	Run *sandbox.Result `json:"run,omitempty"`
}

// Run runs the check on what source names. An error is one of the checkout's, or the context's.
func (c Check) Run(ctx context.Context, host *sandbox.Host, source checkout.Request) (Result, error) {
	source.Exclude = c.Exclude
	taken, err := checkout.Take(ctx, source)
	if err != nil {
		return Result{}, err
	}
	r := Result{Outcome: CouldNotRun, Commit: taken.Commit, Dirty: taken.Dirty}
	if status := host.Status(); !status.Ready {
		r.Reason = fmt.Sprintf("this machine has no sandbox (%s): %s", status.Missing, status.Remedy)
		return r, nil
	}
	ran, err := c.once(ctx, host, taken.Snapshot)
	if err != nil {
		r.Reason = "the sandbox failed: " + err.Error()
		return r, ctx.Err()
	}
	r.Run = &ran
	if sandbox.Contains(ran.Output, c.Observation) {
		r.Outcome = Appears
	} else if r.Reason = c.obstacle(ran, taken.Snapshot); r.Reason == "" {
		source.Ref, source.Previous = c.Commit, taken.Snapshot
		r.Outcome, r.Reason = c.control(ctx, host, source)
	}
	return r, ctx.Err()
}

func (c Check) once(ctx context.Context, host *sandbox.Host, snap *snapshot.Snapshot) (sandbox.Result, error) {
	ran, _, err := host.Once(ctx, sandbox.Source{ID: snap.ID, Repo: c.Repo, Extract: snap.Extract}, agent.Command(&c.Receipt), sandbox.Overrides{})
	return ran, err
}

// obstacle says why a run without the observation shows nothing, or is empty if it shows something.
// A check that fails with a message may not have reached the code. One that fails silently with
// status 1 is a test that came out false.
func (c Check) obstacle(ran sandbox.Result, snap *snapshot.Snapshot) string {
	for _, file := range c.Files {
		if _, ok := snap.File(file); !ok {
			return file + " is not in this revision; an audit tells whether the flaw has moved or gone"
		}
	}
	switch {
	case ran.Stopped != "":
		return "the " + ran.Stopped + " limit stopped it"
	case ran.Truncated:
		return "its output was too long to keep"
	case ran.Exit > 1 || ran.Exit == 1 && strings.TrimSpace(ran.Output) != "":
		return fmt.Sprintf("it failed with status %d, perhaps before it reached the code; its output tells", ran.Exit)
	case snap.ID == c.Receipt.Snapshot:
		return "this is the very source on which it was confirmed, " + lacking
	}
	return ""
}

const lacking = "so this machine lacks something that the check needs, or the check is unsteady"

// control runs the check on the audited commit, to tell a mended flaw from a check that does not work here.
func (c Check) control(ctx context.Context, host *sandbox.Host, audited checkout.Request) (Outcome, string) {
	if c.Commit == "" {
		return Gone, "the audited files were not committed, so the check could not be tried on them for comparison"
	}
	taken, err := checkout.Take(ctx, audited)
	if err != nil {
		return Gone, "the audited commit " + c.Commit + " is not at hand, so the check could not be tried on it for comparison"
	}
	if ran, err := c.once(ctx, host, taken.Snapshot); err != nil || !sandbox.Contains(ran.Output, c.Observation) {
		return CouldNotRun, "the observation does not appear on the audited commit either, " + lacking
	}
	return Gone, "it does appear here on the audited commit " + c.Commit
}
