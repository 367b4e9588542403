// Package plan holds the rules of the audit method as pure code: which agents to start, what their
// results change, what carries over from an earlier run, and what the run finally claims. It does
// no I/O and reads no clock, so the same inputs always give the same plan.
//
// Begin makes a State, Step moves it on until no agent is open, and Conclude renders it. Conclude
// changes nothing, so a run that was stopped can be reported and later go on.
package plan

import (
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Format is the version of State that this build writes, and the newest it reads.
const Format = 1

// Settings are what the operator and the coordinator fixed for one run.
type Settings struct {
	Run string `json:"run"`
	// Number counts the repository's runs. It keeps agent ids apart when work is carried over.
	Number   int      `json:"number"`
	Repo     string   `json:"repo"`
	RepoName string   `json:"repo_name"`
	Profile  string   `json:"profile"`
	Scope    []string `json:"scope,omitempty"`
	// Budget caps agent invocations. Zero is no cap.
	Budget int `json:"budget,omitempty"`
	// PackBytes is the most source that one agent starts with.
	PackBytes int `json:"pack_bytes"`
	// Notes are the operator's facts about the deployment.
	Notes string `json:"notes,omitempty"`
	// Deepen hunts everything again, and keeps the records. Full also decides the records again.
	Deepen bool `json:"deepen,omitempty"`
	Full   bool `json:"full,omitempty"`
	// LeadsOnly verifies the leads in scope, and neither surveys its files nor takes up scanner hits.
	LeadsOnly bool `json:"leads_only,omitempty"`
	// RefreshPercent is the share of the units that may be hunted again only because they are stale.
	RefreshPercent int    `json:"refresh_percent,omitempty"`
	HunterModel    string `json:"hunter_model"`
	// Capabilities names what the sandboxes offer. A new one reopens what our own tooling blocked.
	Capabilities []string      `json:"capabilities,omitempty"`
	Bundles      []task.Bundle `json:"bundles,omitempty"`
	// Triage holds people's standing decisions, by fingerprint.
	Triage map[string]Triage `json:"triage,omitempty"`
	// Received names the deliveries of leads and questions that this run or its priors have taken in.
	Received []string  `json:"received,omitempty"`
	Now      time.Time `json:"now"`
}

// Triage is a person's decision on a record. It stands while the claim's revision is Revision.
type Triage struct {
	ID       string `json:"id"`
	Kind     string `json:"kind"`
	Reason   string `json:"reason"`
	Revision string `json:"revision"`
}

// TriageAnswer is the kind of triage that answers a lead's blocker.
const TriageAnswer = "answer"

// Stage is how far coverage has come. Judging runs alongside.
type Stage string

// The stages.
const (
	Surveying Stage = "recon"
	Hunting   Stage = "hunting"
	Critique  Stage = "critique"
	Ended     Stage = "ended"
)

// State is everything that a run knows.
type State struct {
	Format   int `json:"format"`
	Settings `json:"settings"`
	Snapshot string `json:"snapshot"`
	// Diff is set for an audit of a change.
	Diff *Diff `json:"diff,omitempty"`
	// Patches shows how files changed, for as many as fit.
	Patches map[string]string `json:"patches,omitempty"`

	Overview Overview `json:"overview"`
	// Briefs are the groups of briefs for which no agent has been started yet.
	Briefs [][]string `json:"briefs,omitempty"`
	Packs  []*Pack    `json:"packs,omitempty"`
	// Unsurveyed are the files whose present content no reconnaissance has planned for.
	Unsurveyed []string `json:"unsurveyed,omitempty"`
	// A unit's id is its position here, from 1.
	Units  []*Unit  `json:"units,omitempty"`
	Claims []*Claim `json:"claims,omitempty"`
	Agents []*Agent `json:"agents,omitempty"`

	Stage Stage `json:"stage"`
	Wave  int   `json:"wave"`
	// Funded is set once the hunters of this wave have had their share of the budget.
	Funded bool `json:"funded,omitempty"`
	// Agreed counts the critics in a row who found nothing missing.
	Agreed int `json:"agreed,omitempty"`
	// Closed is set when the critics that the profile asks for have had their say.
	Closed bool `json:"closed,omitempty"`
	// Outrun is set when the budget could not pay for every candidate.
	Outrun bool `json:"outrun,omitempty"`

	Gaps         []contract.Gap  `json:"gaps,omitempty"`
	Unowned      []string        `json:"unowned,omitempty"`
	Hardening    []contract.Note `json:"hardening,omitempty"`
	GoodPatterns []contract.Note `json:"good_patterns,omitempty"`
	CriticWord   string          `json:"critic_word,omitempty"`
	// NoSandbox names the control that a worker lacked when it judged a candidate.
	NoSandbox string `json:"no_sandbox,omitempty"`

	PriorRuns []string        `json:"prior_runs,omitempty"`
	Passes    []contract.Pass `json:"passes,omitempty"`
}

// Diff limits a run to a change and what it affects.
type Diff struct {
	// Files are sorted: the changed files, their callers and whatever relied on them.
	Files []string `json:"files"`
	// Lines are the added and altered lines of each changed file.
	Lines map[string][]int `json:"lines"`
}

func (d *Diff) alters(at task.Citation) bool {
	_, found := slices.BinarySearch(d.Lines[at.File], at.Line)
	return found
}

// Overview is what reconnaissance knows of the whole target.
type Overview struct {
	// Sections holds each agent's text, under the first of its briefs.
	Sections map[string]string `json:"sections,omitempty"`
	Assets   []task.Asset      `json:"assets,omitempty"`
	Classes  []task.Class      `json:"classes,omitempty"`
	Exposed  []string          `json:"exposed,omitempty"`
}

// Pack is a set of files that fits one prompt.
type Pack struct {
	Files []string `json:"files"`
	// Survey are the files that still need reconnaissance, and Surveyor is the agent at it.
	Survey   []string `json:"survey,omitempty"`
	Surveyor string   `json:"surveyor,omitempty"`
}

// Tier says why a unit is hunted. Money goes to lower tiers first.
type Tier int

// The tiers.
const (
	TierPriority Tier = iota - 1
	TierChanged
	TierGap
	TierStale
)

// Unit is one question, and where it stands.
type Unit struct {
	Refs  contract.Refs `json:"refs"`
	Files []string      `json:"files"`
	// Rank orders the units of a tier: what strangers reach, then what guards the most.
	Rank int  `json:"rank"`
	Tier Tier `json:"tier,omitempty"`
	// Status is Planned, InProgress, Deferred, OutOfScope, or Covered for any that Work answers.
	Status contract.Status      `json:"status"`
	Prior  contract.PriorStatus `json:"prior"`
	Wave   int                  `json:"wave"`
	// Work is the answer that stands. A stale one stands until it is replaced.
	Work     *Work              `json:"work,omitempty"`
	Attempts []contract.Attempt `json:"attempts,omitempty"`
	Depends  Dependencies       `json:"depends,omitzero"`
	// Claims are the fingerprints of the candidates that came from it.
	Claims []string `json:"claims,omitempty"`
	Passes int      `json:"passes,omitempty"`
	Stale  bool     `json:"stale,omitempty"`
	// Note is for the next hunter, and Why says why a Deferred unit is.
	Note string       `json:"note,omitempty"`
	Why  contract.Gap `json:"why,omitzero"`
}

// Work is a hunter's answer to a unit.
type Work struct {
	Provenance
	Check    contract.Check `json:"check"`
	Receipt  string         `json:"receipt,omitempty"`
	Blocked  bool           `json:"blocked,omitempty"`
	Model    string         `json:"model"`
	Playbook string         `json:"playbook"`
}

// Provenance says when something was decided, and with what at hand.
type Provenance struct {
	Run          string    `json:"run"`
	At           time.Time `json:"at"`
	Capabilities []string  `json:"capabilities,omitempty"`
}

// Dependencies are what a result rests on. It stands until one of them changes.
type Dependencies struct {
	Files    []string      `json:"files,omitempty"`
	Searches []task.Search `json:"searches,omitempty"`
}

func (d *Dependencies) add(files []string, evidence task.Evidence) {
	d.Files = task.Union(d.Files, files, evidence.Read)
	d.Searches = task.Union(d.Searches, evidence.Searches)
}

// Agent is one invocation. It counts against the budget once, however often it is resumed.
type Agent struct {
	contract.Agent
	Open   bool     `json:"open,omitempty"`
	Briefs []string `json:"briefs,omitempty"`
	// Pack is the position of the pack that it surveys or hunts in, from 1, or 0.
	Pack   int      `json:"pack,omitempty"`
	Units  []int    `json:"units,omitempty"`
	Claims []string `json:"claims,omitempty"`
}

// Launch is an agent to start. Those of lower Rank go first.
type Launch struct {
	Spec task.Spec `json:"spec"`
	Rank int       `json:"rank"`
}

// Open returns the ids of the agents that have not ended. The run is over when there are none.
func (s *State) Open() []string {
	var open []string
	for _, a := range s.Agents {
		if a.Open {
			open = append(open, a.ID)
		}
	}
	return open
}

func (s *State) quick() bool { return s.Profile == contract.ProfileQuick }

func (s *State) provenance() Provenance {
	return Provenance{Run: s.Run, At: s.Now, Capabilities: s.Capabilities}
}

func (s *State) gap(code, detail string) {
	s.Gaps = task.Union(s.Gaps, []contract.Gap{{Code: code, Detail: detail}})
}
