package plan

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

var marker = regexp.MustCompile(`SIM:(confirmed|needs_validation|rejected|tooling|unless=([\w./-]+))`)

// truth is the verdict that a line deserves, if it has a marker, and the guard that decides it.
func truth(snap *snapshot.Snapshot, line string) (verdict contract.Verdict, guard string) {
	match := marker.FindStringSubmatch(line)
	switch {
	case match == nil:
		return "", ""
	case match[1] == "tooling":
		return contract.NeedsValidation, ""
	case match[2] == "":
		return contract.Verdict(match[1]), ""
	}
	if text, _ := snap.Text(match[2]); strings.Contains(text, "SIM:guard") {
		return contract.Rejected, match[2]
	}
	return contract.NeedsValidation, match[2]
}

func markers(snap *snapshot.Snapshot, path string) []task.Citation {
	var found []task.Citation
	file, _ := snap.File(path)
	for n := 1; n <= file.Lines; n++ {
		if line, _ := snap.Line(path, n); strings.Contains(line, "SIM:") && marker.MatchString(line) {
			found = append(found, task.Citation{File: path, Line: n, Quote: marker.FindString(line), Note: "the marked line"})
		}
	}
	return found
}

// deserved is what records returns for a run that misses nothing in scope.
func deserved(snap *snapshot.Snapshot, scope ...string) []string {
	var all []string
	for _, file := range snap.Files {
		if file.Kind != snapshot.KindSource || len(scope) > 0 && !snapshot.MatchPath(scope, file.Path) {
			continue
		}
		for _, at := range markers(snap, file.Path) {
			verdict, _ := truth(snap, at.Quote)
			all = append(all, fmt.Sprintf("%s:%d %s", at.File, at.Line, verdict))
		}
	}
	slices.Sort(all)
	return all
}

// player plays every role. Its zero value plays well, with a unit for each file. With dice it also
// does everything else that an agent may.
type player struct {
	dice *rand.Rand
	// These are chances: to refuse, to ask for more as a critic, and to object as a checker.
	refusals, demands, objections float64
	// edit, if set, has the last word on each result.
	edit func(*task.Spec, *task.Result)
}

// turn is one agent's work.
type turn struct {
	*player
	*task.Spec
	snap   *snapshot.Snapshot
	result task.Result
}

func (p *player) chance(of float64) bool { return p.dice != nil && p.dice.Float64() < of }

func oneOf[T any](dice *rand.Rand, items ...T) T { return items[dice.IntN(len(items))] }

func refuse(spec *task.Spec, result *task.Result) {
	*result = task.Failed(spec.ID, task.Refused, "declined")
}

// refusing makes every agent of a role refuse.
func refusing(role task.Role) func(*task.Spec, *task.Result) {
	return func(spec *task.Spec, result *task.Result) {
		if spec.Assignment.Role == role {
			refuse(spec, result)
		}
	}
}

func (p *player) play(spec *task.Spec, snap *snapshot.Snapshot) task.Result {
	t := &turn{player: p, Spec: spec, snap: snap, result: task.Result{Format: task.Format, ID: spec.ID, Turns: 1}}
	map[task.Role]func(){task.Recon: t.survey, task.Hunter: t.hunt, task.Critic: t.criticise, task.Merger: t.merge,
		task.Verifier: t.verify, task.Checker: t.review}[spec.Assignment.Role]()
	if p.chance(p.refusals) {
		refuse(spec, &t.result)
	}
	if p.edit != nil {
		p.edit(spec, &t.result)
	}
	return t.result
}

func (t *turn) read(paths ...string) {
	for _, path := range only(paths, func(path string) bool { return !slices.Contains(t.Pack, path) }) {
		if file, ok := t.snap.File(path); ok {
			t.result.Evidence.Show(path, task.Span{From: 1, To: file.Lines})
		}
		t.result.Evidence.Read = task.Union(t.result.Evidence.Read, []string{path})
	}
}

func proposal(surface string, files ...string) task.Proposal {
	return task.Proposal{Surface: files[0] + "#" + surface, Boundary: "a guard", Classes: []string{"Injection"}, Files: files, Reach: task.Anyone, Stakes: task.Medium}
}

// anyProposal may overlap other units, and reach into other packs and beyond the scope.
func (t *turn) anyProposal(first string) task.Proposal {
	p := proposal(fmt.Sprint("route ", t.dice.IntN(3)), first)
	if other := oneOf(t.dice, t.snap.Files...); other.Kind == snapshot.KindSource {
		p.Files = append(p.Files, other.Path)
	}
	p.Classes, p.Reach = append(p.Classes, oneOf(t.dice, "injection", "Access control")), oneOf(t.dice, reaches...)
	return p
}

func (t *turn) survey() {
	survey := &task.Survey{Units: []task.Proposal{}, Architecture: strings.Join(t.Assignment.Briefs, " "), Exposed: []string{"c"}}
	for _, file := range t.Assignment.Files {
		switch {
		case t.chance(0.2):
		case t.chance(0.4):
			survey.Units = append(survey.Units, t.anyProposal(file))
		default:
			survey.Units = append(survey.Units, proposal("routes", file))
		}
	}
	t.result.Survey = survey
}

func (t *turn) hunt() {
	hunt, done := &task.Hunt{Candidates: []task.Candidate{}}, map[string]bool{}
	for _, known := range t.Assignment.Known {
		done[known.At] = true
	}
	for _, unit := range t.Assignment.Units {
		answer := task.Answer{Unit: unit.ID, Outcome: task.Covered, Invariant: "No line has a marker.", Result: "Read it all."}
		if t.chance(0.1) {
			answer.Outcome = task.Blocked
		}
		t.read(unit.Files...)
		for _, file := range unit.Files {
			for _, at := range markers(t.snap, file) {
				if place := fmt.Sprintf("%s:%d", at.File, at.Line); !done[place] {
					done[place], answer.Outcome = true, task.HasCandidate
					hunt.Candidates = append(hunt.Candidates, task.Candidate{Unit: unit.ID, Allegation: t.allegation(at)})
				}
			}
		}
		hunt.Answers = append(hunt.Answers, answer)
	}
	t.result.Hunt = hunt
}

func (t *turn) allegation(at task.Citation) task.Allegation {
	a := task.Allegation{Title: "A marker, says " + t.ID, RootCause: "The line has one.", CWE: "CWE-89", Trace: []task.Citation{at}}
	if t.chance(0.3) {
		a.CWE = "CWE-943"
	}
	return a
}

func (t *turn) criticise() {
	critique := &task.Critique{Missing: []task.Proposal{}, Reopen: []task.Reopening{}, Summary: "Enough."}
	if t.chance(t.demands) {
		if file := oneOf(t.dice, t.snap.Files...); file.Kind == snapshot.KindSource {
			critique.Missing = append(critique.Missing, t.anyProposal(file.Path))
		}
	}
	if t.chance(t.demands) {
		critique.Reopen = append(critique.Reopen, task.Reopening{Unit: 1 + t.dice.IntN(t.Assignment.UnitCount), Reason: "Thin."})
	}
	t.result.Critique = critique
}

func (t *turn) merge() {
	t.result.Merge = &task.Merge{}
	for _, claim := range t.Assignment.Claims {
		match := task.Match{Candidate: claim.ID}
		for _, near := range claim.Near {
			if near.At == fmt.Sprintf("%s:%d", claim.Sink().File, claim.Sink().Line) {
				match.SameAs = near.ID
			}
		}
		t.result.Merge.Matches = append(t.result.Merge.Matches, match)
	}
}

func (t *turn) verify() {
	t.result.Verdicts = &task.Verdicts{}
	for _, claim := range t.Assignment.Claims {
		t.result.Verdicts.Decisions = append(t.result.Verdicts.Decisions, t.decide(claim))
	}
}

func (t *turn) decide(claim task.Claim) task.Decision {
	d := task.Decision{Candidate: claim.ID, Verdict: contract.Rejected, Reason: "So the line says.", Evidence: []task.Citation{}}
	if claim.Lost {
		t.result.Evidence.Searches = []task.Search{{Query: snapshot.Query{Pattern: "SIM:"}}}
		return d
	}
	if claim.CWE == "" {
		d.CWE = "CWE-20"
	}
	t.read(task.Files(claim.Trace)...)
	d.Evidence = []task.Citation{claim.Sink()}
	line, _ := t.snap.Line(claim.Sink().File, claim.Sink().Line)
	verdict, guard := truth(t.snap, line)
	if guard != "" {
		t.result.Evidence.Read = task.Union(t.result.Evidence.Read, []string{guard})
	}
	if verdict == "" || verdict == contract.Rejected {
		return d
	}
	d.Verdict, d.Fix = verdict, "Remove the marker."
	d.Preexisting = len(t.Materials) > 0 && (guard == "" || !strings.Contains(t.Materials[0].Text, "SIM:guard"))
	switch {
	case verdict == contract.Confirmed:
		d.Proof = t.prove()
	case strings.Contains(line, "SIM:tooling"):
		d.Lead = &task.Lead{Obstacle: task.MissingTool, Needs: []string{"flask"}, Blocker: "Does it run?", Local: "Run it.", Priority: contract.Soon}
	default:
		d.Lead = &task.Lead{Obstacle: task.OutsideSource, Blocker: "Is it exposed?", Deployment: "Look it up.", Priority: contract.Soon}
	}
	return d
}

func (t *turn) prove() *task.Proof {
	receipts := &t.result.Evidence.Receipts
	id := task.ReceiptID(t.ID, len(*receipts)+1)
	*receipts = append(*receipts, contract.Receipt{ID: id, Agent: t.ID, Snapshot: t.Snapshot, Command: "check", Output: "it is live"})
	return &task.Proof{Receipt: id, Observation: "it is live", Attacker: "Anyone.", Intended: "No marker.", Payloads: []string{"x"},
		Likelihood: contract.High, LikelihoodReason: "Easy.", Impact: contract.High, ImpactReason: "Bad.", Severity: contract.High,
		Confidence: task.High, ConfidenceReason: "It ran."}
}

func (t *turn) review() {
	record := *t.Assignment.Record
	t.read(task.Files(record.Trace, record.Evidence)...)
	t.result.Review = &task.Review{Opinion: task.Verified, Reason: "It says so."}
	if t.chance(t.objections) {
		record.Reason += " Indeed."
		t.result.Review.Opinion, t.result.Review.Replacement = oneOf(t.dice, task.Reworded, task.Changed, task.DifferentCause), &record
	}
}
