package task

import (
	"cmp"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// The types in this file are the arguments of the submit tools. Their jsonschema tags are prompts:
// every agent reads them.

// Citation is one line of the snapshot. The quote lets code check it.
type Citation struct {
	File  string `json:"file"`
	Line  int    `json:"line"`
	Quote string `json:"quote" jsonschema:"a distinctive fragment of that one line, copied exactly"`
	Note  string `json:"note" jsonschema:"what this line does that matters, in a few words"`
}

// Reach says who can get to a surface.
type Reach string

// The reaches, widest first.
const (
	Anyone     Reach = "anyone"
	SignedIn   Reach = "signed_in"
	Privileged Reach = "privileged"
	Internal   Reach = "internal"
)

// Level is a three-step scale.
type Level string

// The levels, highest first.
const (
	High   Level = "high"
	Medium Level = "medium"
	Low    Level = "low"
)

// Proposal asks for one unit for each of its attack classes.
type Proposal struct {
	Surface   string   `json:"surface" jsonschema:"path#name of the entry point or group of like entry points, such as shop/routes.go#GET /orders/{id}"`
	Boundary  string   `json:"boundary" jsonschema:"path#name of the control that guards it; where there is none, a short phrase for the one that should"`
	Classes   []string `json:"attack_classes" jsonschema:"class names from the menu; each makes one unit"`
	Files     []string `json:"files" jsonschema:"the files that a hunter must read, the surface's own first"`
	Reach     Reach    `json:"reach" jsonschema:"the least trusted party that the code really lets get there"`
	Stakes    Level    `json:"stakes" jsonschema:"how much the boundary protects"`
	Lifecycle string   `json:"lifecycle,omitempty" jsonschema:"only with split_by_lifecycle: create, update, delete, expire, restore and the like"`
}

// Class is an attack class particular to one target.
type Class struct {
	Name  string `json:"name"`
	Brief string `json:"brief" jsonschema:"the invariant, and how to tell whether it holds"`
}

// Asset is a row of the architecture's table.
type Asset struct {
	Name   string `json:"name"`
	Access string `json:"access" jsonschema:"who may do what with it"`
}

// Survey is what reconnaissance submits.
type Survey struct {
	Architecture string     `json:"architecture,omitempty" jsonschema:"Markdown that answers your briefs, about 150 words for each"`
	Assets       []Asset    `json:"assets,omitempty"`
	Exposed      []string   `json:"exposed_directories,omitempty" jsonschema:"directories that handle outside input, the most exposed first"`
	Classes      []Class    `json:"new_attack_classes,omitempty" jsonschema:"rarely needed: only for an invariant that no class on the menu covers"`
	Units        []Proposal `json:"units"`
}

// Outcome is how a hunter leaves a unit.
type Outcome string

// The outcomes.
const (
	Covered      Outcome = "covered"
	HasCandidate Outcome = "candidate"
	Blocked      Outcome = "blocked"
)

// Answer is a hunter's account of one unit.
type Answer struct {
	Unit      int      `json:"unit"`
	Outcome   Outcome  `json:"outcome"`
	Invariant string   `json:"invariant" jsonschema:"what must hold here, in one short sentence"`
	Result    string   `json:"result" jsonschema:"what you saw that settles it; for blocked, what is missing"`
	Reviewed  []string `json:"also_reviewed,omitempty" jsonschema:"every file beyond the unit's own that this answer relies on"`
	Receipt   string   `json:"receipt,omitempty" jsonschema:"id of your sandbox run, if the answer rests on one"`
}

// Allegation is the substance of a candidate.
type Allegation struct {
	Title     string     `json:"title" jsonschema:"who can do what, in one line"`
	RootCause string     `json:"root_cause" jsonschema:"the mistake, and why nothing on the path stops it"`
	CWE       string     `json:"cwe" jsonschema:"the most specific that fits, such as CWE-89"`
	Trace     []Citation `json:"trace" jsonschema:"from the entry point to the line that a fix would change, which comes last; one step if they are the same"`
}

// Sink is the last step of the trace.
func (a Allegation) Sink() Citation { return a.Trace[len(a.Trace)-1] }

// Candidate is a flaw that a hunter suspects.
type Candidate struct {
	Unit int `json:"unit"`
	Allegation
}

// Hunt is what a hunter submits.
type Hunt struct {
	Answers      []Answer        `json:"units" jsonschema:"each of your units exactly once"`
	Candidates   []Candidate     `json:"candidates" jsonschema:"one for each separate mistake; may be empty"`
	Hardening    []contract.Note `json:"hardening,omitempty" jsonschema:"worthwhile improvements that fall short of a finding"`
	GoodPatterns []contract.Note `json:"good_patterns,omitempty" jsonschema:"controls that are done well and worth keeping"`
	Unowned      []string        `json:"unowned_surfaces,omitempty" jsonschema:"path#name of entry points that you saw and that no unit seems to own"`
}

// Reopening sends a unit to a new hunter.
type Reopening struct {
	Unit   int    `json:"unit"`
	Reason string `json:"reason" jsonschema:"what its check left unexamined"`
}

// Critique is what a critic submits.
type Critique struct {
	Missing []Proposal  `json:"missing_units"`
	Reopen  []Reopening `json:"reopen"`
	Summary string      `json:"summary" jsonschema:"your word on the coverage, in two sentences at most"`
}

// Match is a merger's answer for one candidate.
type Match struct {
	Candidate string `json:"candidate"`
	SameAs    string `json:"same_as,omitempty" jsonschema:"id from its shortlist, if one fix would close both; otherwise leave out"`
}

// Merge is what a merger submits.
type Merge struct {
	Matches []Match `json:"matches"`
}

// Obstacle is the kind of fact that keeps a lead from being settled.
type Obstacle string

// The obstacles. The last two are our own tooling.
const (
	OutsideSource Obstacle = "outside_source"
	MissingTool   Obstacle = "missing_dependency"
	NoSandbox     Obstacle = "no_sandbox"
)

// Lead is the part of a decision that only needs_validation has.
type Lead struct {
	Obstacle   Obstacle          `json:"obstacle"`
	Blocker    string            `json:"blocker" jsonschema:"the one decisive fact that you could not establish, as a question"`
	Needs      []string          `json:"needs,omitempty" jsonschema:"for missing_dependency: the packages or programs, by name"`
	Local      string            `json:"local_plan,omitempty" jsonschema:"the offline check that would settle it"`
	Deployment string            `json:"deployment_plan,omitempty" jsonschema:"the setting that an owner should look up; never a probe of a live system"`
	Priority   contract.Priority `json:"priority"`
}

// ConditionKind is one of contract.ConditionKinds.
type ConditionKind string

// Condition is something that must be so for the flaw to matter.
type Condition struct {
	Kind        ConditionKind `json:"kind"`
	Description string        `json:"description"`
}

// Proof is the part of a decision that only confirmed has.
type Proof struct {
	Receipt          string            `json:"receipt" jsonschema:"id of the sandbox run that shows it"`
	Observation      string            `json:"observation" jsonschema:"the decisive text of that run's output, copied exactly; the same on every run"`
	Attacker         string            `json:"attacker" jsonschema:"who does it, starting with what rights"`
	Intended         string            `json:"intended_behavior"`
	Payloads         []string          `json:"payloads" jsonschema:"the inputs that your check used"`
	Conditions       []Condition       `json:"conditions,omitempty"`
	Likelihood       contract.Severity `json:"likelihood"`
	LikelihoodReason string            `json:"likelihood_reason"`
	Impact           contract.Severity `json:"impact"`
	ImpactReason     string            `json:"impact_reason"`
	Severity         contract.Severity `json:"severity" jsonschema:"never above impact"`
	Confidence       Level             `json:"confidence"`
	ConfidenceReason string            `json:"confidence_reason"`
}

// Decision settles one candidate. It holds only what the verifier adds or corrects, until
// Completed fills in the rest.
type Decision struct {
	Candidate   string           `json:"candidate"`
	Verdict     contract.Verdict `json:"verdict"`
	Reason      string           `json:"reason" jsonschema:"for the repository's owner: what happens and to whom; for rejected, what refutes it"`
	Evidence    []Citation       `json:"evidence" jsonschema:"the lines that decide it, including the strongest control on the path"`
	Title       string           `json:"title,omitempty" jsonschema:"only to correct it"`
	RootCause   string           `json:"root_cause,omitempty" jsonschema:"only to correct it"`
	CWE         string           `json:"cwe,omitempty" jsonschema:"only to correct it"`
	Trace       []Citation       `json:"trace,omitempty" jsonschema:"only to correct or complete it"`
	Fix         string           `json:"fix,omitempty" jsonschema:"the smallest change that closes it; required unless rejected"`
	Proof       *Proof           `json:"proof,omitempty" jsonschema:"for confirmed"`
	Lead        *Lead            `json:"lead,omitempty" jsonschema:"for needs_validation"`
	Preexisting bool             `json:"preexisting,omitempty" jsonschema:"only when you are shown a change: true if the flaw was just as reachable before it"`
}

// Allegation returns what the decision says the flaw is.
func (d Decision) Allegation() Allegation {
	return Allegation{Title: d.Title, RootCause: d.RootCause, CWE: d.CWE, Trace: d.Trace}
}

// Completed returns the decision with everything that it did not correct taken from a.
func (d Decision) Completed(a Allegation) Decision {
	d.Title, d.RootCause, d.CWE = cmp.Or(d.Title, a.Title), cmp.Or(d.RootCause, a.RootCause), cmp.Or(d.CWE, a.CWE)
	if len(d.Trace) == 0 {
		d.Trace = a.Trace
	}
	return d
}

// Verdicts is what a verifier submits.
type Verdicts struct {
	Decisions []Decision `json:"decisions" jsonschema:"each of your candidates exactly once"`
}

// Opinion is a checker's view of a record.
type Opinion string

// The opinions.
const (
	Verified       Opinion = "verified"
	Reworded       Opinion = "wording_or_lines"
	Changed        Opinion = "substance"
	DifferentCause Opinion = "different_root_cause"
)

// Review is what a checker submits.
type Review struct {
	Opinion     Opinion   `json:"opinion" jsonschema:"verified, or the kind of correction that the replacement makes"`
	Reason      string    `json:"reason"`
	Replacement *Decision `json:"replacement,omitempty" jsonschema:"required unless verified"`
}
