package activities

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/playbook"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// AskKind is the kind of a run that answers a question. Its input is the question.
const AskKind = "ask"

const (
	// focusPackBytes is the most source that a lone agent starts with. Nobody shares its cache, so
	// beyond this it is cheaper to let it read what it needs.
	focusPackBytes = 64 << 10
	focusMapBytes  = 12 << 10
	askedClasses   = 3
	askedRecords   = 60
)

// Advice is the outcome of a question.
type Advice struct {
	Question string `json:"question"`
	task.Reply
}

// StepAsk takes a question one step on, and reports whether its run has ended.
func (a *Activities) StepAsk(ctx context.Context, run string) (bool, error) {
	return playErrand(ctx, a.d, run, advise)
}

func advise(ctx context.Context, e *Errand, question string) (Advice, error) {
	result, err := e.Agent(ctx, task.Ask, func() (task.Spec, error) {
		named := slices.DeleteFunc(slices.Clone(e.Snapshot.Files), func(f snapshot.File) bool {
			name := path.Base(f.Path)
			return !strings.Contains(name, ".") || !strings.Contains(question, name)
		})
		spec, prior, err := e.focus(ctx, pathsOf(named))
		spec.Blocks, spec.Assignment.Question = playbook.Fitting(question, askedClasses), question
		if records := earlierRecords(prior); records != "" {
			spec.Materials = append(spec.Materials, task.Material{Name: task.MaterialRecords, Text: records})
		}
		return spec, err
	})
	if err != nil {
		return Advice{}, err
	}
	if !result.Reply.Answered {
		e.Shortfall = "the agent gave no answer"
	}
	return Advice{Question: question, Reply: *result.Reply}, nil
}

// focus begins the brief of a lone agent: the map, the architecture that the best earlier audit
// wrote, and a pack of these files, with all other source and tests if that is little. It also
// returns that audit's plan, or nil.
func (e *Errand) focus(ctx context.Context, files []string) (task.Spec, *plan.State, error) {
	code := pathsOf(slices.DeleteFunc(slices.Clone(e.Snapshot.Files), func(f snapshot.File) bool {
		return f.Kind != snapshot.KindSource && f.Kind != snapshot.KindTest
	}))
	all := task.Union(files, code)
	spec := task.Spec{Pack: e.Fit(all, focusPackBytes), Materials: []task.Material{{Name: task.MaterialMap, Text: e.Snapshot.Map(focusMapBytes)}}}
	if len(spec.Pack) < len(all) {
		spec.Pack = e.Fit(files, focusPackBytes)
	}
	prior, err := e.d.Prior(ctx, e.Request, e.Run.Ref)
	known := plan.State{Settings: plan.Settings{Notes: e.Request.Notes}}
	if prior != nil {
		known.Overview = prior.Overview
	}
	spec.Architecture = known.Architecture()
	return spec, prior, err
}

func pathsOf(files []snapshot.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// earlierRecords lists a plan's decided claims, findings first, one JSON object to a line.
func earlierRecords(prior *plan.State) string {
	if prior == nil {
		return ""
	}
	var lines []string
	for _, verdict := range []contract.Verdict{contract.Confirmed, contract.NeedsValidation, contract.Rejected} {
		for _, claim := range prior.Claims {
			if d := claim.Decision; d != nil && d.Verdict == verdict && !claim.Lost && claim.Needs != plan.Gone && claim.Needs != plan.Duplicate {
				line, _ := json.Marshal(map[string]string{"verdict": string(verdict), "title": claim.Title, // plain data
					"at": fmt.Sprintf("%s:%d", claim.Sink().File, claim.Sink().Line), "reason": contract.Clip(d.Reason, 300)})
				lines = append(lines, string(line))
			}
		}
	}
	if extra := len(lines) - askedRecords; extra > 0 {
		lines = append(lines[:askedRecords], fmt.Sprintf("[and %d more]", extra))
	}
	return strings.Join(lines, "\n")
}
