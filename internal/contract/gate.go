package contract

import (
	"cmp"
	"fmt"
	"strings"
)

// The exit codes of an audit.
const (
	ExitOK         = 0
	ExitFailOn     = 1
	ExitUsage      = 2
	ExitIncomplete = 3
)

// The values of --fail-on that are not severities.
const (
	FailOnLead = "lead"
	FailOnHit  = "hit"
)

// CheckFailOn accepts a severity, "lead" or "hit" in any letter case, or the empty string for no gate.
func CheckFailOn(failOn string) error {
	if s := fold(failOn); s == "" || s == FailOnLead || s == FailOnHit || Severity(s).Rank() > 0 {
		return nil
	}
	return fmt.Errorf("--fail-on %q is not known: use informational, low, medium, high, critical, lead or hit", failOn)
}

func fold(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// Gate returns the run's exit code under --fail-on, and one line of explanation unless it is ExitOK.
// Dismissed records never count, and in a --diff run only those that the change brings do.
func (r *Run) Gate(failOn string) (exit int, why string) {
	if err := CheckFailOn(failOn); err != nil {
		return ExitUsage, err.Error()
	}
	if r.IsIncomplete() {
		reason := r.IncompleteReason
		if len(r.Details.Gaps) > 0 {
			reason = cmp.Or(r.Details.Gaps[0].Detail, r.Details.Gaps[0].Code)
		}
		return ExitIncomplete, "the run is incomplete: " + Plain(cmp.Or(reason, "it did not finish"))
	}
	failOn = fold(failOn)
	t := r.tally(Severity(failOn))
	met := "--fail-on " + failOn + " was met: "
	switch failOn {
	case "":
	case FailOnHit:
		if t.findings+t.leads+t.hits > 0 {
			return ExitFailOn, met + Plural(t.findings, "finding") + ", " + Plural(t.leads, "lead") + " and " + Plural(t.hits, "unverified hit")
		}
	case FailOnLead:
		if t.findings+t.leads > 0 {
			return ExitFailOn, met + Plural(t.findings, "finding") + " and " + Plural(t.leads, "lead")
		}
	default:
		if t.findings > 0 {
			return ExitFailOn, met + Plural(t.findings, "finding") + " at or above that severity"
		}
		if t.tooling > 0 {
			return ExitIncomplete, "--fail-on " + failOn + " cannot be decided: a missing sandbox or dependency blocks " +
				Plural(t.tooling, "lead") + "; see " + NeedsValidationFile
		}
	}
	return ExitOK, ""
}

type tally struct{ findings, leads, tooling, hits int }

// tally counts what a gate weighs. A hit that a record judges counts as that record does.
func (r *Run) tally(threshold Severity) tally {
	t := tally{hits: len(r.Details.UnplacedHits)} // no agent can judge these
	recorded := make(map[string]bool, len(r.Findings))
	for _, f := range r.Findings {
		recorded[f.Fingerprint] = true
		d := r.Details.Records[f.Fingerprint]
		switch {
		case d.Dismissed(), r.DiffBase != "" && d.History != New && d.History != BackAgain:
		case f.Verdict == Confirmed && cmp.Or(d.RatedSeverity, f.Level()).Rank() >= threshold.Rank():
			t.findings++
		case f.Verdict == NeedsValidation:
			t.leads++
			if d.Tooling {
				t.tooling++
			}
		}
	}
	for _, h := range r.Hits {
		if h.Unverified() || h.Status != string(Rejected) && !recorded[h.Fingerprint] {
			t.hits++
		}
	}
	return t
}
