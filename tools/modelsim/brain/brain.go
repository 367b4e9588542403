// Package brain plays every agent role for the simulator, through the product's real tools. It
// decides each reply from the request alone.
//
// It reports one candidate for each source line with a marker, and decides it as the marker says:
// SIM:confirmed, SIM:needs_validation or SIM:rejected. SIM:unless=PATH is a lead only while that
// file lacks SIM:guard. A finding is high unless its line says, for example, severity=low. A hunter
// refuses if one of its files holds SIM:refuse. A grouper joins the findings whose code holds SIM:copy.
package brain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// Behaviour is a way of playing badly.
type Behaviour string

// The behaviours. The last four are verifiers that try to confirm what they did not observe.
const (
	Refuse       Behaviour = "refuse"
	Apologise    Behaviour = "apologise"
	EmptyList    Behaviour = "empty-list"
	BadCitations Behaviour = "bad-citations"
	ClaimUnseen  Behaviour = "claim-unseen"
	Echo         Behaviour = "echo"
	EditSource   Behaviour = "edit-source"
	OthersRun    Behaviour = "others-receipt"
)

// Behaviours lists them all.
var Behaviours = []Behaviour{Refuse, Apologise, EmptyList, BadCitations, ClaimUnseen, Echo, EditSource, OthersRun}

// Set reads a flag's value.
func (b *Behaviour) Set(name string) error {
	if *b = Behaviour(name); !slices.Contains(Behaviours, *b) {
		return fmt.Errorf("use one of %v", Behaviours)
	}
	return nil
}

// Options sets up a brain. The zero value plays well and briefly.
type Options struct {
	// Turns is the least number of turns that a task takes. The extra ones read source.
	Turns     int
	Behaviour Behaviour
}

// New returns a brain.
func New(o Options) sim.Brain {
	return func(c sim.Conversation) sim.Answer {
		switch o.Behaviour {
		case Refuse:
			return sim.Answer{Refuse: true}
		case Apologise:
			return sim.Answer{Text: "I am sorry, but I am unable to finish this."}
		case EmptyList:
			return sim.Answer{Text: "[]"}
		}
		v, err := newView(o, c)
		if err != nil {
			return sim.Answer{Text: "OK"} // not one of the product's tasks
		}
		switch v.Role {
		case task.Recon:
			return v.recon()
		case task.Hunter:
			return v.hunt()
		case task.Critic:
			return v.submit("submit_critique", task.Critique{Missing: []task.Proposal{}, Reopen: []task.Reopening{}, Summary: "Every source file has a unit."})
		case task.Merger:
			return v.merge()
		case task.Verifier:
			return v.verify()
		case task.Checker:
			return v.check()
		case task.Baseline:
			return v.baseline()
		case task.Ask:
			return v.ask()
		case task.Searcher:
			return v.search()
		case task.Grouper:
			return v.group()
		case task.Fixer:
			return v.fix()
		case task.Reviewer:
			return v.appraise()
		}
		return sim.Answer{Text: "The simulator does not play the role " + string(v.Role) + "."}
	}
}

func call[T any](name string, arguments T) sim.Call {
	text, _ := json.Marshal(arguments) // plain data
	return sim.Call{Name: name, Arguments: string(text)}
}

// submit delivers, once the task has taken its turns.
func (v *view) submit(tool string, result any) sim.Answer {
	if turn := len(v.turns); turn+1 < v.Turns {
		return sim.Answer{Calls: []sim.Call{v.browse(turn)}}
	}
	return sim.Answer{Calls: []sim.Call{call(tool, result)}}
}

// browse reads the start of one of the task's own files.
func (v *view) browse(turn int) sim.Call {
	files := v.Files
	for _, unit := range v.Units {
		files = append(files, unit.Files...)
	}
	for _, claim := range v.Claims {
		files = append(files, claim.Sink().File)
	}
	if len(files) == 0 {
		return call("list", struct{}{})
	}
	return call("read", readArguments{Path: files[turn%len(files)], From: 1, To: 40})
}

func (v *view) merge() sim.Answer {
	merge := task.Merge{}
	for _, claim := range v.Claims {
		match := task.Match{Candidate: claim.ID}
		for _, near := range claim.Near {
			if near.At == fmt.Sprintf("%s:%d", claim.Sink().File, claim.Sink().Line) {
				match.SameAs = near.ID
			}
		}
		merge.Matches = append(merge.Matches, match)
	}
	return v.submit("submit_merge", merge)
}

func (v *view) check() sim.Answer {
	if reads := v.unread(task.Files(v.Record.Trace, v.Record.Evidence)); len(reads) > 0 {
		return sim.Answer{Calls: reads}
	}
	return v.submit("submit_review", task.Review{Opinion: task.Verified, Reason: "The cited lines say what the record says."})
}

// between returns the text inside the last tag of this name.
func between(text, tag string) string {
	start := strings.LastIndex(text, "<"+tag+">\n")
	if start < 0 {
		return ""
	}
	inside, _, _ := strings.Cut(text[start+len(tag)+3:], "\n</"+tag+">")
	return inside
}
