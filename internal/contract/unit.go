package contract

import (
	"net/url"
	"strings"
)

// QuickSubsystem is the subsystem reference of every unit of the quick profile.
const QuickSubsystem = "profile/quick/all-in-scope-subsystems"

// Refs are the stable references that identify a unit.
type Refs struct {
	Surface     string `json:"surface"`
	Boundary    string `json:"boundary"`
	Subsystem   string `json:"subsystem"`
	AttackClass string `json:"attack_class"`
	Lifecycle   string `json:"lifecycle,omitempty"`
}

// CoverageID percent-encodes the references and joins them with "::".
func (r Refs) CoverageID() string {
	parts := []string{r.Surface, r.Boundary, r.Subsystem, r.AttackClass}
	if r.Lifecycle != "" {
		parts = append(parts, r.Lifecycle)
	}
	for i, p := range parts {
		parts[i] = strings.ReplaceAll(url.QueryEscape(p), "+", "%20")
	}
	return strings.Join(parts, "::")
}

// Status is the state of a unit or an attempt.
type Status string

// The statuses.
const (
	Planned       Status = "planned"
	InProgress    Status = "in_progress"
	Covered       Status = "covered"
	Candidate     Status = "candidate"
	Blocked       Status = "blocked"
	Deferred      Status = "deferred"
	OutOfScope    Status = "out_of_scope"
	NotApplicable Status = "not_applicable"
)

// Statuses lists every status, the examined ones first.
var Statuses = []Status{Covered, Candidate, Blocked, Deferred, Planned, InProgress, OutOfScope, NotApplicable}

// PriorStatus places a unit against the earlier ledger.
type PriorStatus string

// The prior statuses. PriorNone means that there was no earlier ledger.
const (
	PriorNone                   PriorStatus = "none"
	PriorNew                    PriorStatus = "new"
	PriorConfirmedSameSource    PriorStatus = "prior_confirmed_same_source"
	PriorConfirmedChangedSource PriorStatus = "prior_confirmed_changed_source"
	PriorNeedsValidation        PriorStatus = "prior_needs_validation"
	PriorDeferred               PriorStatus = "prior_deferred"
	PriorBlocked                PriorStatus = "prior_blocked"
	PriorOutOfScope             PriorStatus = "prior_out_of_scope"
	PriorCoveredSameSource      PriorStatus = "prior_covered_same_source"
	PriorCoveredChangedSource   PriorStatus = "prior_covered_changed_source"
	PriorRejectedClaimChanged   PriorStatus = "prior_rejected_claim_changed"
)

// The methods of a Check.
const (
	MethodSource = "source"
	MethodLocal  = "local"
)

// Check is one invariant that an agent examined.
type Check struct {
	AgentID       string   `json:"agent_id"`
	ReviewedPaths []string `json:"reviewed_paths"`
	Invariant     string   `json:"invariant"`
	Method        string   `json:"method"`
	Result        string   `json:"result"`
	// Artifact is a path in the run folder for MethodLocal, and empty (null) for MethodSource.
	Artifact string `json:"artifact"`
}

// MarshalJSON writes an empty artifact as null.
func (c Check) MarshalJSON() ([]byte, error) {
	type wire Check
	c.ReviewedPaths = list(c.ReviewedPaths)
	return marshal(struct {
		wire
		Artifact *string `json:"artifact"`
	}{wire(c), nullable(c.Artifact)})
}

// Assignment is who took a unit and what came of it.
type Assignment struct {
	Status Status `json:"status"`
	// AgentID is empty (null) while the unit has no owner.
	AgentID            string   `json:"agent_id"`
	ReviewedPaths      []string `json:"reviewed_paths"`
	LocalChecks        []Check  `json:"local_checks"`
	ResultFingerprints []string `json:"result_fingerprints"`
	Unresolved         []string `json:"unresolved"`
}

func (a Assignment) listed() Assignment {
	return Assignment{a.Status, a.AgentID, list(a.ReviewedPaths), list(a.LocalChecks), list(a.ResultFingerprints), list(a.Unresolved)}
}

// Attempt is an earlier assignment of a unit.
type Attempt struct {
	Wave int `json:"wave"`
	Assignment
	ReassignmentReason string `json:"reassignment_reason"`
}

// MarshalJSON writes nil slices as [].
func (a Attempt) MarshalJSON() ([]byte, error) {
	type wire Attempt
	a.Assignment = a.listed()
	return marshal(wire(a))
}

// ExcludedBlock is a playbook block that was weighed for a unit and left aside.
type ExcludedBlock struct {
	Block  string `json:"block"`
	Reason string `json:"reason"`
}

// Unit is an element of coverage-ledger.json: does this boundary hold against this attack class, at
// this surface, in this subsystem?
type Unit struct {
	CoverageID    string   `json:"coverage_id"`
	CanonicalRefs Refs     `json:"canonical_refs"`
	Surface       string   `json:"surface"`
	Boundary      string   `json:"boundary"`
	Subsystem     string   `json:"subsystem"`
	AttackClass   string   `json:"attack_class"`
	Lifecycle     string   `json:"lifecycle,omitempty"`
	StartingPaths []string `json:"starting_paths"`
	// OrdinaryAttackClassBlock is a block reference, or empty (null).
	OrdinaryAttackClassBlock string          `json:"ordinary_attack_class_block"`
	SelectedCompanionBlocks  []string        `json:"selected_companion_blocks"`
	ExcludedBlocks           []ExcludedBlock `json:"excluded_blocks"`
	PriorStatus              PriorStatus     `json:"prior_status"`
	Wave                     int             `json:"wave"`
	Assignment
	Attempts []Attempt `json:"attempts"`
	// CarriedFrom names the run that did the work, when that is not this one.
	CarriedFrom string `json:"carried_from,omitempty"`
	// Stale work still stands, but predates the current model or playbook, or has grown old.
	Stale bool `json:"stale,omitempty"`
}

// MarshalJSON writes nil slices as [], and an empty owner or block as null.
func (u Unit) MarshalJSON() ([]byte, error) {
	type wire Unit
	u.Assignment = u.listed()
	u.StartingPaths, u.SelectedCompanionBlocks = list(u.StartingPaths), list(u.SelectedCompanionBlocks)
	u.ExcludedBlocks, u.Attempts = list(u.ExcludedBlocks), list(u.Attempts)
	return marshal(struct {
		wire
		AgentID *string `json:"agent_id"`
		Block   *string `json:"ordinary_attack_class_block"`
	}{wire(u), nullable(u.AgentID), nullable(u.OrdinaryAttackClassBlock)})
}

// Assignments returns the unit's attempts, oldest first, and then its live state.
func (u Unit) Assignments() []Assignment {
	all := make([]Assignment, 0, len(u.Attempts)+1)
	for _, a := range u.Attempts {
		all = append(all, a.Assignment)
	}
	return append(all, u.Assignment)
}
