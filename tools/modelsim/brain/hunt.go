package brain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// filesPerUnit is about what a model puts in one unit.
const filesPerUnit = 3

var classes = []struct{ name, cwe string }{{"Injection", "CWE-89"}, {"Access control", "CWE-862"}, {"Resource and file handling", "CWE-22"}}

// pick chooses by text, so that the choice survives a move.
func pick(text string, n int) int {
	sum := 0
	for _, r := range text {
		sum += int(r)
	}
	return sum % n
}

func (v *view) recon() sim.Answer {
	if len(v.turns) == 0 {
		return sim.Answer{Calls: []sim.Call{call("list", struct{}{})}}
	}
	survey := task.Survey{Units: []task.Proposal{}}
	for _, brief := range v.Briefs {
		survey.Architecture += "## " + brief + "\n\nA simulated model wrote this, and it describes nothing.\n\n"
		survey.Assets = []task.Asset{{Name: "the source", Access: "anyone may read it"}}
	}
	for files := range slices.Chunk(v.Files, filesPerUnit) {
		if !slices.ContainsFunc(v.Others, func(q string) bool { return len(files) == 1 && strings.HasPrefix(q, files[0]+"#") }) {
			survey.Units = append(survey.Units, task.Proposal{Surface: files[0] + "#entry points", Boundary: files[0] + "#checks",
				Classes: []string{classes[pick(files[0], len(classes))].name}, Files: files, Reach: task.Anyone, Stakes: task.Medium})
		}
	}
	return v.submit("submit_recon", survey)
}

func (v *view) hunt() sim.Answer {
	var files []string
	for _, unit := range v.Units {
		files = append(files, unit.Files...)
	}
	if reads := v.unread(files); len(reads) > 0 {
		return sim.Answer{Calls: reads}
	}
	if len(v.turns) == 0 {
		return sim.Answer{Calls: []sim.Call{v.browse(0)}}
	}
	hunt := task.Hunt{Candidates: []task.Candidate{}}
	done := map[string]bool{}
	for _, unit := range v.Units {
		answer := task.Answer{Unit: unit.ID, Outcome: task.Covered, Invariant: "No line carries a marker.", Result: "Read every line."}
		for _, file := range unit.Files {
			if strings.Contains(v.shown[file], "SIM:refuse") {
				return sim.Answer{Refuse: true}
			}
			for _, m := range v.markers(file) {
				at := fmt.Sprintf("%s:%d", m.File, m.Line)
				if !done[at] && !slices.ContainsFunc(v.Known, func(k task.Known) bool { return k.At == at }) {
					done[at], answer.Outcome = true, task.HasCandidate
					hunt.Candidates = append(hunt.Candidates, task.Candidate{Unit: unit.ID, Allegation: m.allegation()})
				}
			}
		}
		hunt.Answers = append(hunt.Answers, answer)
	}
	if v.Behaviour == BadCitations {
		ghost := marker{Citation: task.Citation{File: files[0], Line: 1 << 30, Quote: "nothing", Note: "no such line"}}
		hunt.Answers[0].Outcome, hunt.Candidates = task.HasCandidate, append(hunt.Candidates, task.Candidate{Unit: v.Units[0].ID, Allegation: ghost.allegation()})
	}
	return v.submit("submit_hunt", hunt)
}

func (m marker) allegation() task.Allegation {
	title := []rune("Marked: " + m.text)
	return task.Allegation{Title: string(title[:min(len(title), 160)]), RootCause: "The line carries a marker.",
		CWE: classes[pick(m.text, len(classes))].cwe, Trace: []task.Citation{m.Citation}}
}
