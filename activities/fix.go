package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

// FixKind is the kind of a run that patches a finding. Its input is a task.Flaw.
const FixKind = "fix"

// fixAttempts is how many fixers are paid for. The second is told why the first was turned down.
const fixAttempts = 2

// Remedy is the outcome of a fix.
type Remedy struct {
	Fingerprint string `json:"fingerprint"`
	Title       string `json:"title"`
	// Summary says what the patch does, or why there is none.
	Summary string `json:"summary"`
	// Patch is for git apply, and opens with the checks as comments. It is empty if none passed.
	Patch  string              `json:"patch,omitempty"`
	Checks []task.PatchCheck   `json:"checks,omitempty"`
	Trials []task.TrialReceipt `json:"trials,omitempty"`
}

// StepFix takes a fix one step on, and reports whether its run has ended.
func (a *Activities) StepFix(ctx context.Context, run string) (bool, error) {
	return playErrand(ctx, a.d, run, mend)
}

func mend(ctx context.Context, e *Errand, flaw *task.Flaw) (Remedy, error) {
	remedy := Remedy{Fingerprint: flaw.Record.Fingerprint, Title: flaw.Record.Title}
	var earlier []task.Material
	for range fixAttempts {
		result, err := e.Agent(ctx, task.Fixer, e.briefOn(ctx, flaw, nil, earlier...))
		if err != nil {
			return remedy, err
		}
		repair := result.Repair
		if remedy.Summary = repair.Summary; !repair.Fixed {
			e.Shortfall = "the fixer made no patch"
			return remedy, nil
		}
		tried, err := task.Retry(flaw, e.Snapshot, &result)
		if err != nil {
			return remedy, &task.Failure{Code: task.Invalid, Detail: "the receipts of the patch do not hold"}
		}
		review, objection, err := e.review(ctx, flaw, repair, tried)
		if err != nil {
			return remedy, err
		}
		if objection == "" {
			e.deliver(&remedy, tried, review)
			return remedy, nil
		}
		remedy.Summary = objection
		earlier = []task.Material{{Name: task.MaterialObjection, Text: "The reviewer said: " + objection + "\n\n" + tried.Diff}}
	}
	e.Shortfall = "the reviewer turned down every patch"
	return remedy, nil
}

// briefOn briefs an agent on a flaw, with the finding's files and these others in its pack.
func (e *Errand) briefOn(ctx context.Context, flaw *task.Flaw, files []string, materials ...task.Material) func() (task.Spec, error) {
	return func() (task.Spec, error) {
		files = append(files, flaw.Traced()...)
		for _, evidence := range flaw.Record.Evidence {
			files = append(files, evidence.File)
		}
		spec, _, err := e.focus(ctx, files)
		spec.Materials, spec.Assignment.Flaw = append(spec.Materials, materials...), flaw
		return spec, err
	}
}

// review returns a fresh agent's approval as a check, or its objection. It is shown what the fixer
// did, and none of the fixer's reasoning.
func (e *Errand) review(ctx context.Context, flaw *task.Flaw, repair *task.Repair, tried task.Tried) (check task.PatchCheck, objection string, err error) {
	var changed, trials []string
	for _, edit := range repair.Changes {
		changed = append(changed, edit.File)
	}
	for _, check := range tried.Checks {
		trials = append(trials, describeCheck(check))
	}
	for _, receipt := range tried.Receipts {
		trials = append(trials, receipt.Tail())
	}
	result, err := e.Agent(ctx, task.Reviewer, e.briefOn(ctx, flaw, changed,
		task.Material{Name: task.MaterialPatch, Text: tried.Diff}, task.Material{Name: task.MaterialTrials, Text: strings.Join(trials, "\n")}))
	const name = "A second agent's review"
	var failure *task.Failure
	switch {
	case errors.As(err, &failure):
		return task.PatchCheck{Name: name, State: task.NotRun, Detail: failure.Detail}, "", nil
	case err != nil:
		return check, "", err
	case !result.Appraisal.Approved:
		return check, result.Appraisal.Reason, nil
	}
	return task.PatchCheck{Name: name, State: task.Passed, Detail: result.Appraisal.Reason}, "", nil
}

// deliver completes a remedy. A check that could not be made leaves the run incomplete.
func (e *Errand) deliver(r *Remedy, tried task.Tried, review task.PatchCheck) {
	r.Checks, r.Trials = append(slices.Clip(tried.Checks), review), tried.Receipts
	source := "snapshot " + contract.Clip(e.Run.Snapshot, 13)
	if e.Run.Commit != "" {
		source = "commit " + e.Run.Commit + ", " + source
	}
	header := []string{"Fix: " + r.Title, fmt.Sprintf("Finding %s of %s at %s. Run %s.", r.Fingerprint, e.Run.RepoName, source, e.Run.ID), "", r.Summary, ""}
	for _, check := range r.Checks {
		if header = append(header, describeCheck(check)); check.State == task.NotRun {
			e.Shortfall = "there is a patch, but not every check could be made: its header says which"
		}
	}
	// Each line is a comment, so nothing that an agent wrote can pass for a part of the diff.
	for _, line := range append(header, "", "An agent wrote this patch. Read it, then use git apply.") {
		r.Patch += strings.TrimSpace("# "+contract.Plain(line)) + "\n"
	}
	r.Patch += "\n" + tried.Diff
}

func describeCheck(c task.PatchCheck) string {
	return fmt.Sprintf("[%s] %s: %s", c.State, c.Name, c.Detail)
}
