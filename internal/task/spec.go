// Package task defines what the coordinator asks of an agent and what comes back, and checks the
// one against the other. The worker and the coordinator run the same checks.
package task

import (
	"fmt"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Format is the version of specifications, saved turns and results that this build writes, and the
// newest it reads.
const Format = 1

// CheckFormat refuses data that a later build wrote.
func CheckFormat(what string, format int) error {
	if format > Format {
		return fmt.Errorf("%s has format %d, and this build reads up to %d: upgrade it", what, format, Format)
	}
	return nil
}

// Role is the part that an agent plays. Each may have its own model.
type Role string

// The roles of an audit.
const (
	Recon    Role = "recon"
	Hunter   Role = "hunter"
	Critic   Role = "critic"
	Merger   Role = "merger"
	Verifier Role = "verifier"
	Checker  Role = "checker"
)

// AuditRoles lists the roles in the order in which an audit first needs them.
var AuditRoles = []Role{Recon, Hunter, Critic, Merger, Verifier, Checker}

// Judges reports whether the role settles candidates, and so may spend the verification reserve.
func (r Role) Judges() bool { return r == Merger || r == Verifier || r == Checker }

// Runs reports whether the role may execute code in the sandbox.
func (r Role) Runs() bool {
	return r == Hunter || r == Verifier || r == Checker || r == Fixer || r == Baseline
}

// Spec is one agent invocation. Its ID is also the agent's id.
type Spec struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	ID     string `json:"id"`
	// Repo is the repository's id, and RepoName what the operator's mounts are matched against.
	Repo     string   `json:"repo"`
	RepoName string   `json:"repo_name"`
	Snapshot string   `json:"snapshot"`
	Bundles  []Bundle `json:"bundles,omitempty"`
	// Pack and Architecture open the conversation. Agents that share them share the provider's cache.
	Pack         []string `json:"pack,omitempty"`
	Architecture string   `json:"architecture,omitempty"`
	// Blocks are the playbook blocks that apply.
	Blocks     []string   `json:"blocks,omitempty"`
	Materials  []Material `json:"materials,omitempty"`
	Assignment Assignment `json:"assignment"`
}

// Bundle is an uploaded set of dependencies for one lockfile of the snapshot.
type Bundle struct {
	Lockfile string `json:"lockfile"`
	Hash     string `json:"hash"`
	// Version changes when the bundle is uploaded again.
	Version string `json:"version"`
}

// Material is a named text that code prepared for the agent, such as the repository map.
type Material struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Assignment is shown to the agent as JSON, so that text from the target stays quoted.
type Assignment struct {
	Role Role `json:"role"`

	// Briefs are the parts of the architecture to write, and Files the files to plan units for.
	Briefs     []string `json:"briefs,omitempty"`
	Files      []string `json:"files,omitempty"`
	Lifecycles bool     `json:"split_by_lifecycle,omitempty"`
	// Classes are attack classes that reconnaissance added for this target.
	Classes []Class `json:"target_specific_classes,omitempty"`

	Units []Unit `json:"units,omitempty"`
	// Others are questions about the same files that other hunters own.
	Others []string `json:"owned_by_others,omitempty"`
	// Known are causes that are on record already.
	Known []Known `json:"already_on_record,omitempty"`
	// UnitCount is the number of units in the ledger that a critic reviews.
	UnitCount int `json:"ledger_units,omitempty"`

	Claims []Claim `json:"candidates,omitempty"`
	// Record is the decision that a checker reviews, and Receipt the run that it rests on.
	Record  *Decision         `json:"record,omitempty"`
	Receipt *contract.Receipt `json:"receipt,omitempty"`

	// Question is a person's, for the ask role.
	Question string `json:"question,omitempty"`
	// Flaw is what a fixer mends, and what its reviewer holds the patch against.
	Flaw *Flaw `json:"flaw,omitempty"`
	// Lookalikes are the lists that a grouper judges.
	Lookalikes [][]Lookalike `json:"lookalikes,omitempty"`
}

// Unit is one question put to a hunter.
type Unit struct {
	ID        int      `json:"id"`
	Surface   string   `json:"surface"`
	Boundary  string   `json:"boundary"`
	Class     string   `json:"attack_class"`
	Lifecycle string   `json:"lifecycle,omitempty"`
	Files     []string `json:"files"`
	Note      string   `json:"note,omitempty"`
}

// Known is a short form of a claim.
type Known struct {
	ID        string `json:"id,omitempty"`
	Title     string `json:"title"`
	At        string `json:"at"`
	RootCause string `json:"root_cause,omitempty"`
}

// Claim is a candidate as a judge sees it: without its hunter's conversation or anyone's opinion.
type Claim struct {
	ID string `json:"id"`
	Allegation
	// Near is the shortlist that a merger compares the claim with.
	Near []Known `json:"possibly_same_as,omitempty"`
	// Advisories are the ids that the advisory database matched. No other may be named.
	Advisories []string `json:"advisories,omitempty"`
	// Lost marks an earlier record whose sink line no longer exists. Its trace is of the old code.
	Lost    bool     `json:"sink_line_is_gone,omitempty"`
	Context []string `json:"context,omitempty"`
}

// The names of materials.
const (
	MaterialMap    = "repository_map"
	MaterialChange = "change"
	MaterialLedger = "ledger"
)
