package contract

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict is a verifier's decision.
type Verdict string

// A Confirmed record is a finding, and one that NeedsValidation is a lead.
const (
	Confirmed       Verdict = "confirmed"
	NeedsValidation Verdict = "needs_validation"
	Rejected        Verdict = "rejected"
)

// Severity rates a finding. Leads and hits have none.
type Severity string

// The severities.
const (
	Informational Severity = "informational"
	Low           Severity = "low"
	Medium        Severity = "medium"
	High          Severity = "high"
	Critical      Severity = "critical"
)

// Severities lists the scale from the lowest up.
var Severities = []Severity{Informational, Low, Medium, High, Critical}

// Rank is 1 for Informational up to 5 for Critical, and 0 for anything else.
func (s Severity) Rank() int { return slices.Index(Severities, s) + 1 }

// ParseSeverity reads the name of a severity, in any letter case.
func ParseSeverity(s string) (Severity, error) {
	level := Severity(strings.ToLower(strings.TrimSpace(s)))
	if level.Rank() == 0 {
		return "", fmt.Errorf("%q is not a severity: use informational, low, medium, high or critical", s)
	}
	return level, nil
}

// The kinds of a TraceStep.
const (
	Entrypoint  = "entrypoint"
	Propagation = "propagation"
	Sink        = "sink"
)

// ConditionKinds lists the kinds of a Condition.
var ConditionKinds = []string{
	"authentication_level", "authorization_role", "user_interaction", "system_configuration", "network_routing",
	"environmental_dependency", "data_state", "timing_dependency", "third_party_dependency",
}

// Record is an element of findings.json. Only the fields of its verdict are marshalled.
type Record struct {
	Verdict     Verdict     `json:"verdict"`
	Fingerprint string      `json:"fingerprint"`
	Title       string      `json:"title"`
	Description string      `json:"description"`
	Trace       []TraceStep `json:"trace"`
	Evidence    []Evidence  `json:"evidence"`

	// Confirmed only.
	RootCause        string       `json:"root_cause,omitzero"`
	IntendedBehavior string       `json:"intended_behavior,omitzero"`
	Conditions       []Condition  `json:"conditions,omitzero"`
	Execution        *Execution   `json:"execution,omitzero"`
	Remediation      *Remediation `json:"remediation,omitzero"`
	Severity         *Rating      `json:"severity,omitzero"`
	Confidence       *Confidence  `json:"confidence,omitzero"`

	// NeedsValidation and Rejected.
	ClaimedRootCause string `json:"claimed_root_cause,omitzero"`

	// NeedsValidation only.
	Blockers       []string        `json:"blockers,omitzero"`
	ValidationPlan *ValidationPlan `json:"validation_plan,omitzero"`

	// Rejected only.
	Reason string `json:"reason,omitzero"`
}

// MarshalJSON drops whatever the record's verdict does not allow.
func (r Record) MarshalJSON() ([]byte, error) {
	type wire Record
	w := wire{Verdict: r.Verdict, Fingerprint: r.Fingerprint, Title: r.Title, Description: r.Description,
		Trace: list(r.Trace), Evidence: list(r.Evidence)}
	switch r.Verdict {
	case Confirmed:
		w.RootCause, w.IntendedBehavior, w.Conditions = r.RootCause, r.IntendedBehavior, list(r.Conditions)
		w.Execution, w.Remediation, w.Severity, w.Confidence = r.Execution, r.Remediation, r.Severity, r.Confidence
	case NeedsValidation:
		w.ClaimedRootCause, w.Blockers, w.ValidationPlan = r.ClaimedRootCause, list(r.Blockers), r.ValidationPlan
	case Rejected:
		w.ClaimedRootCause, w.Reason = r.ClaimedRootCause, r.Reason
	default:
		w = wire(r) // an undecided draft keeps all that it has
	}
	return marshal(w)
}

// Level is a finding's overall severity, and empty for any other record.
func (r Record) Level() Severity {
	if r.Verdict != Confirmed || r.Severity == nil {
		return ""
	}
	return r.Severity.OverallSeverity
}

// TraceStep is one place on the way from an entry point to a sink.
type TraceStep struct {
	Kind        string `json:"kind"`
	File        string `json:"file"`
	Line        int    `json:"line"`
	Scope       string `json:"scope"`
	Description string `json:"description"`
}

// Evidence is a line that supports a record.
type Evidence struct {
	File        string `json:"file"`
	Line        int    `json:"line"`
	Description string `json:"description"`
}

// Condition must hold for a finding to be exploited.
type Condition struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
}

// Execution is how a finding was reproduced.
type Execution struct {
	AttackerPerspective string   `json:"attacker_perspective"`
	Payloads            []string `json:"payloads"`
	Instructions        []string `json:"instructions"`
	ObservedResult      string   `json:"observed_result"`
}

// MarshalJSON writes nil slices as [].
func (e Execution) MarshalJSON() ([]byte, error) {
	type wire Execution
	e.Payloads, e.Instructions = list(e.Payloads), list(e.Instructions)
	return marshal(wire(e))
}

// Remediation is the smallest fix of a finding.
type Remediation struct {
	Strategy    string       `json:"strategy"`
	CodeChanges []CodeChange `json:"code_changes,omitempty"`
}

// CodeChange is proposed code for one file.
type CodeChange struct {
	FileName  string `json:"file_name"`
	FixedCode string `json:"fixed_code"`
}

// Rating is a finding's severity. The overall level never exceeds the impact.
type Rating struct {
	Likelihood      Score    `json:"likelihood"`
	Impact          Score    `json:"impact"`
	OverallSeverity Severity `json:"overall_severity"`
}

// Score is a level and the reason for it.
type Score struct {
	Score  Severity `json:"score"`
	Reason string   `json:"reason"`
}

// Confidence is low, medium or high.
type Confidence struct {
	Score  string `json:"score"`
	Reason string `json:"reason"`
}

// ValidationPlan says how to settle a lead. At least one field is set.
type ValidationPlan struct {
	Local      string `json:"local,omitempty"`
	Deployment string `json:"deployment,omitempty"`
}
