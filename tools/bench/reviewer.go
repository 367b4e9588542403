package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// glanceLines is how much the product's simulated model reads in a spare turn.
const glanceLines = 40

var targetFile = regexp.MustCompile(`(?m)^- \*\*(.+?)\*\*`)

// reviewer plays deepsec's model as package brain plays a hunter: it reads every file whole in its
// first turn, the start of one in each spare turn, and reports the marked lines in its last. deepsec
// then asks whether anything was refused, which is one turn more.
type reviewer struct {
	turns int
	// answered holds the turns of each batch's latest answered conversation, by the batch's first file.
	answered sync.Map
	// problem is set if a conversation did not go as expected, which voids the figures.
	problem atomic.Pointer[string]
}

type readArguments struct {
	Path  string `json:"path"`
	Limit int    `json:"limit,omitempty"`
}

type fileReview struct {
	FilePath string    `json:"filePath"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Severity       string `json:"severity"`
	VulnSlug       string `json:"vulnSlug"`
	Title          string `json:"title"`
	Description    string `json:"description"`
	LineNumbers    []int  `json:"lineNumbers"`
	Recommendation string `json:"recommendation"`
	Confidence     string `json:"confidence"`
}

func (r *reviewer) answer(c sim.Conversation) sim.Answer {
	_, targets, _ := strings.Cut(strings.Join(c.Opening, "\n"), "## Target Files")
	targets, _, _ = strings.Cut(targets, "\n## ")
	var files []string
	for _, match := range targetFile.FindAllStringSubmatch(targets, -1) {
		files = append(files, match[1])
	}
	turn := len(c.Turns)
	switch {
	case len(files) == 0:
		return r.fail("a prompt names no file")
	case turn == 0:
		return read(0, files...)
	case strings.Contains(c.Turns[turn-1].Note, `"refused"`):
		r.answered.Store(files[0], turn+1)
		return sim.Answer{Text: `{"refused": false, "skipped": []}`}
	case c.Turns[turn-1].Note != "":
		return r.fail("it asked: " + c.Turns[turn-1].Note)
	case slices.ContainsFunc(c.Turns[turn-1].Calls, func(call sim.Call) bool { return call.IsError }):
		return r.fail("its read tool failed")
	case turn+1 < r.turns:
		return read(glanceLines, files[turn%len(files)])
	}
	r.answered.Store(files[0], turn+1)
	reviews := make([]fileReview, len(files))
	for i, file := range files {
		reviews[i] = fileReview{file, marked(c.Turns[0].Calls[i].Result)}
	}
	text, _ := json.Marshal(reviews) // plain data
	return sim.Answer{Text: "```json\n" + string(text) + "\n```"}
}

func (r *reviewer) fail(problem string) sim.Answer {
	r.problem.Store(&problem)
	return sim.Answer{Refuse: true}
}

// read asks for the first lines of the files, or with zero for all.
func read(lines int, files ...string) (a sim.Answer) {
	for _, file := range files {
		arguments, _ := json.Marshal(readArguments{file, lines}) // plain data
		a.Calls = append(a.Calls, sim.Call{Name: "read", Arguments: string(arguments)})
	}
	return a
}

func marked(source string) []finding {
	findings := []finding{}
	for i, line := range strings.Split(source, "\n") {
		if strings.Contains(line, "SIM:") {
			findings = append(findings, finding{Severity: "HIGH", VulnSlug: "other-marker", Title: "Marked: " + line,
				Description: "The line carries a marker.", LineNumbers: []int{i + 1}, Recommendation: "Remove it.", Confidence: "high"})
		}
	}
	return findings
}
