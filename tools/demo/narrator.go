package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

//go:embed stories.yaml
var storiesYAML []byte

// story is a source file, and what the agents say about it.
type story struct {
	File, Surface, Code, Mended string
	Classes                     []string // the flaw's own first
	Priority                    contract.Priority

	CWE, Title, Cause, Reason, Attacker, Fix, Sink, Question, Lookup string
	Steps                                                            []struct{ Quote, Note string }
}

// stories are keyed by file.
type stories map[string]story

func loadStories() (stories, error) {
	var list []story
	err := yaml.UnmarshalWithOptions(storiesYAML, &list, yaml.Strict())
	all := stories{}
	for _, s := range list {
		all[s.File] = s
	}
	return all, err
}

func (s story) lineOf(text string) int {
	return 1 + slices.IndexFunc(strings.Split(s.Code, "\n"), func(line string) bool { return strings.Contains(line, text) })
}

// fixed is the file with its flaw mended.
func (s story) fixed() string {
	lines := strings.Split(s.Code, "\n")
	lines[s.lineOf("SIM:")-1] = s.Mended
	return strings.Join(lines, "\n")
}

// narrate gives a brain's submissions the wording of the stories. Its verdicts and its tool calls stay its own.
func (all stories) narrate(brain sim.Brain) sim.Brain {
	return func(c sim.Conversation) sim.Answer {
		answer := brain(c)
		for i := range answer.Calls {
			switch call := &answer.Calls[i]; call.Name {
			case "submit_recon":
				reword(call, all.survey)
			case "submit_hunt":
				reword(call, func(hunt *task.Hunt) { all.hunt(hunt, unitsOf(c)) })
			case "submit_verdicts":
				reword(call, all.verdicts)
			}
		}
		return answer
	}
}

func reword[T any](call *sim.Call, change func(*T)) {
	var submission T
	if json.Unmarshal([]byte(call.Arguments), &submission) == nil {
		change(&submission)
		text, _ := json.Marshal(submission) // plain data
		call.Arguments = string(text)
	}
}

func (all stories) survey(survey *task.Survey) {
	units := []task.Proposal{}
	for _, unit := range survey.Units {
		for _, file := range unit.Files {
			s := all[file]
			units = append(units, task.Proposal{Surface: file + "#" + cmp.Or(s.Surface, "configuration"), Boundary: "the caller's own data",
				Classes: task.Union(s.Classes, []string{"Obvious things"}), Files: []string{file}, Reach: unit.Reach, Stakes: unit.Stakes})
		}
	}
	survey.Units = units
}

// unitsOf returns the questions that were put to a hunter.
func unitsOf(c sim.Conversation) []task.Unit {
	var assignment task.Assignment
	_, text, _ := strings.Cut(c.Opening[len(c.Opening)-1], "<assignment>\n")
	_ = json.NewDecoder(strings.NewReader(text)).Decode(&assignment) // with none, each candidate keeps its unit
	return assignment.Units
}

func (all stories) hunt(hunt *task.Hunt, units []task.Unit) {
	for i := range hunt.Candidates {
		a := &hunt.Candidates[i].Allegation
		sink := a.Sink()
		s := all[sink.File]
		a.Title, a.RootCause, a.CWE, a.Trace, sink.Note = s.Title, s.Cause, s.CWE, nil, s.Sink
		for _, step := range s.Steps {
			a.Trace = append(a.Trace, task.Citation{File: s.File, Line: s.lineOf(step.Quote), Quote: step.Quote, Note: step.Note})
		}
		a.Trace = append(a.Trace, sink)
		if at := slices.IndexFunc(units, func(u task.Unit) bool { return u.Files[0] == s.File && u.Class == s.Classes[0] }); at >= 0 {
			hunt.Candidates[i].Unit = units[at].ID
		}
	}
	for i := range hunt.Answers {
		a := &hunt.Answers[i]
		a.Invariant, a.Result = "A caller's input reaches only that caller's data, and only as data.", "Followed each parameter from the handler to where it is used."
		if a.Outcome = task.Covered; slices.ContainsFunc(hunt.Candidates, func(c task.Candidate) bool { return c.Unit == a.Unit }) {
			a.Outcome = task.HasCandidate
		}
	}
}

func (all stories) verdicts(verdicts *task.Verdicts) {
	for i := range verdicts.Decisions {
		d := &verdicts.Decisions[i]
		if len(d.Evidence) == 0 || !strings.HasPrefix(d.Evidence[0].Quote, "SIM:") {
			continue
		}
		s := all[d.Evidence[0].File]
		d.Reason, d.Fix, d.Evidence[0].Note = s.Reason, s.Fix, s.Sink
		if d.Proof != nil {
			d.Proof.Attacker, d.Proof.Intended = s.Attacker, "A caller affects only what is theirs."
		}
		if d.Lead != nil && s.Question != "" {
			d.Lead.Blocker, d.Lead.Deployment, d.Lead.Priority = s.Question, s.Lookup, s.Priority
		}
	}
}
