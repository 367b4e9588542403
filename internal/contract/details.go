package contract

import "time"

// DetailsFormat is the version of details.json that this build writes and the newest it reads.
const DetailsFormat = 1

// Details is details.json: what auditfleet knows beyond the skill's files. Its paths are the true
// ones, never percent-encoded.
type Details struct {
	Format int `json:"format"`
	// Gaps make the run incomplete. Limits leave it complete, and labelled partial.
	Gaps   []Gap `json:"gaps"`
	Limits []Gap `json:"limits"`
	// Warnings concern the set-up rather than the coverage, such as a gateway that defeats caching.
	Warnings []string `json:"warnings,omitempty"`
	// Records has one entry for each record of findings.json, by fingerprint.
	Records map[string]RecordDetails `json:"records"`
	// Undecided are candidates and earlier findings that no verifier settled in this run.
	Undecided []Claim `json:"undecided,omitempty"`
	// Merged are candidates that were taken for another. Reason is the fingerprint of that one.
	Merged []Claim `json:"merged,omitempty"`
	// Fixed are earlier findings and leads that a verifier looked for in this code and refuted.
	Fixed        []Claim        `json:"fixed,omitempty"`
	Hardening    []Note         `json:"hardening,omitempty"`
	GoodPatterns []Note         `json:"good_patterns,omitempty"`
	CriticWord   string         `json:"critic_word,omitempty"`
	Wanted       []Want         `json:"wanted,omitempty"`
	Domains      []DomainResult `json:"domains"`
	// UnplacedHits are imported results that name no line of the snapshot.
	UnplacedHits []Omission `json:"unplaced_hits,omitempty"`
	// SourceFiles counts the files in scope for hunting. LeftOut lists every other path.
	SourceFiles int        `json:"source_files"`
	LeftOut     []Omission `json:"left_out"`
	Passes      []Pass     `json:"passes,omitempty"`
	Agents      []Agent    `json:"agents,omitempty"`
}

// Gap is something that a run did not examine or decide.
type Gap struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// Omission is a path and the reason why it was passed over.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// History places a finding or lead against the earlier runs of its repository.
type History string

// The histories. A --diff run calls a record New only when the change brings it.
const (
	New        History = "new"
	StillThere History = "still_there"
	BackAgain  History = "back_again"
)

// Priority orders leads, which have no severity.
type Priority string

// The priorities, most urgent first.
const (
	Now   Priority = "now"
	Soon  Priority = "soon"
	Later Priority = "later"
)

// RecordDetails is what findings.json has no field for.
type RecordDetails struct {
	// File and Line locate the sink.
	File        string   `json:"file"`
	Line        int      `json:"line"`
	CWE         string   `json:"cwe,omitempty"`
	AttackClass string   `json:"attack_class,omitempty"`
	Priority    Priority `json:"priority,omitempty"`
	// Tooling marks a lead that only our own tooling blocks: no sandbox, or a missing dependency.
	Tooling bool `json:"tooling,omitempty"`
	// Fix is the smallest fix of a lead. A finding's is in its record.
	Fix      string  `json:"fix,omitempty"`
	History  History `json:"history"`
	FirstRun string  `json:"first_run"`
	// CarriedFrom names the run that decided the record, when that is not this one.
	CarriedFrom string `json:"carried_from,omitempty"`
	Stale       bool   `json:"stale,omitempty"`
	// Hunter, Verifier and Checkers are agent ids of the run that decided the record.
	Hunter   string   `json:"hunter,omitempty"`
	Verifier string   `json:"verifier"`
	Checkers []string `json:"checkers,omitempty"`
	// Unchecked marks a record whose phase 5 did not happen.
	Unchecked bool `json:"unchecked,omitempty"`
	// Receipt is the path, in the run folder, of the receipt that confirms the finding.
	Receipt string `json:"receipt,omitempty"`
	// Reads maps each file that the decision depends on to the SHA-256 of its redacted content.
	Reads map[string]string `json:"reads,omitempty"`
	// Revision changes whenever the cited code does. Triage lapses with it.
	Revision string `json:"revision,omitempty"`
	// Hits are the ids of the scanner hits that the record judges.
	Hits []string `json:"hits,omitempty"`
	// Triage is a person's standing decision, such as "false_positive: reason".
	Triage string `json:"triage,omitempty"`
	// RatedSeverity and RatedPriority are a person's, in place of the verifier's. Rating says who and why.
	RatedSeverity Severity `json:"rated_severity,omitempty"`
	RatedPriority Priority `json:"rated_priority,omitempty"`
	Rating        string   `json:"rating,omitempty"`
}

// Claim names a flaw that has no live record, and says why.
type Claim struct {
	Fingerprint string `json:"fingerprint"`
	Title       string `json:"title"`
	File        string `json:"file"`
	Line        int    `json:"line"`
	CWE         string `json:"cwe,omitempty"`
	Reason      string `json:"reason"`
}

// Note is an observation that is no finding.
type Note struct {
	File string `json:"file,omitempty"`
	Text string `json:"text"`
}

// Want is something that the sandbox lacked, with the fingerprints of the leads that it blocks.
type Want struct {
	Name  string   `json:"name"`
	Leads []string `json:"leads"`
}

// Pass says what one run added to what is known about the repository.
type Pass struct {
	Run      string `json:"run"`
	Kind     string `json:"kind"` // full, incremental, deepen or import
	Units    int    `json:"units"`
	Findings int    `json:"findings"`
	Leads    int    `json:"leads"`
}

// Agent is one invocation.
type Agent struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Model string `json:"model,omitempty"`
	Turns int    `json:"turns"`
	// Failure is empty for an agent that submitted a valid result.
	Failure string `json:"failure,omitempty"`
}

// Hit is a scanner's match, an element of hits.json. Its level is its rule's, never a severity.
type Hit struct {
	// ID is stable while the matched text stays, wherever its line moves.
	ID       string   `json:"id"`
	Domain   string   `json:"domain"`
	Rule     string   `json:"rule"`
	Level    string   `json:"level"` // error, warning or note
	CWE      string   `json:"cwe,omitempty"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy,omitempty"`
	Tool     string   `json:"tool,omitempty"`
	Package  string   `json:"package,omitempty"`
	Version  string   `json:"version,omitempty"`
	Advisory string   `json:"advisory,omitempty"`
	Aliases  []string `json:"aliases,omitempty"`
	FixedIn  string   `json:"fixed_in,omitempty"`
	// Status is HitUnverified, or the verdict of the record that Fingerprint names.
	Status      string `json:"status"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// HitUnverified is the status of a hit that no verifier judged.
const HitUnverified = "unverified"

// DomainResult says how far one scanner domain was examined.
type DomainResult struct {
	Domain string     `json:"domain"`
	State  string     `json:"state"` // checked, partial or not_checked
	Detail string     `json:"detail,omitempty"`
	Hits   int        `json:"hits"`
	Gaps   []Omission `json:"gaps,omitempty"`
}

// ReceiptFormat is the version of the receipts that this build writes and the newest it reads.
const ReceiptFormat = 1

// Receipt is the worker's own account of one sandbox run. It is stored as
// agents/<agent>/artifacts/<id>.json.
type Receipt struct {
	Format   int    `json:"format"`
	ID       string `json:"id"`
	Agent    string `json:"agent"`
	Snapshot string `json:"snapshot"`
	Command  string `json:"command"`
	// Files are all that the agent had written to scratch by then, by path.
	Files     map[string]string `json:"files,omitempty"`
	Limits    map[string]int64  `json:"limits"`
	Exit      int               `json:"exit"`
	Stopped   string            `json:"stopped,omitempty"`
	Output    string            `json:"output"`
	Truncated bool              `json:"truncated,omitempty"`
	// Kept are scratch files that the agent asked to keep, by path.
	Kept map[string]string `json:"kept,omitempty"`
	Time time.Time         `json:"time"`
	// Replays has one entry for each observation that this run was offered as proof of, and that held.
	Replays []Replay `json:"replays,omitempty"`
}

// Replay shows an observation appearing on the pristine snapshot, and not with the cited files emptied.
type Replay struct {
	Observation    string   `json:"observation"`
	Emptied        []string `json:"emptied"`
	PristineOutput string   `json:"pristine_output"`
	EmptiedOutput  string   `json:"emptied_output"`
}

// ReceiptPath is where a run folder keeps an agent's receipt.
func ReceiptPath(agent, id string) string {
	return "agents/" + agent + "/artifacts/" + id + ".json"
}
