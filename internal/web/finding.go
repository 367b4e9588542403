package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

type findingView struct {
	fleet.FindingView
	Steps []traceStep
	// Commit and Run are those of the record on show.
	Commit, Run, HostLink string
	// runs has the runs that proposed and decided it, by how their agents' names begin.
	runs map[string]string
	// Fix is the newest tested patch, if anyone has asked for one.
	Fix fleet.Fix
	// Proposed is the decision that awaits a second person, and Standing are those in force.
	Proposed *catalog.Triage
	Standing []catalog.Triage

	Elsewhere elsewhere
}

type agentLink struct{ Name, Link string }

// Agent links to an agent's transcript, where its run is known. A claim may also come from a scanner.
func (v findingView) Agent(name string) agentLink {
	prefix, _, _ := strings.Cut(name, "-")
	if run := v.runs[prefix]; run != "" && !v.Withheld {
		return agentLink{name, "/runs/" + run + "/agents/" + url.PathEscape(name)}
	}
	return agentLink{Name: name}
}

// Decisions lists what can be decided about the finding as it stands.
func (v findingView) Decisions() []option {
	options := []option{{Value: "false_positive", Label: "False positive"}, {Value: "accepted_risk", Label: "Accept the risk"}}
	if v.Finding.Verdict == contract.NeedsValidation {
		options = slices.Concat([]option{{Value: "answer", Label: "Answer the question"}}, options, []option{{Value: "rating", Label: "Change the priority"}})
	} else {
		options = append(options, option{Value: "rating", Label: "Change the severity"})
	}
	if v.Finding.Pending || v.Finding.Triage != "" {
		options = append(options, option{Value: "reopen", Label: "Withdraw the decision"})
	}
	return options
}

type traceStep struct {
	contract.TraceStep
	Source   []sourceLine
	HostLink string
}

func (s *site) finding(v visit) (page, error) {
	ctx := v.Context()
	found, err := s.fleet.GetFinding(ctx, v.who, fleet.FindingRef{ID: v.PathValue("id"), Run: v.FormValue("run")})
	if err != nil {
		return page{}, err
	}
	view := findingView{FindingView: found, Run: cmp.Or(v.FormValue("run"), found.Finding.Run), runs: map[string]string{}}
	for _, id := range []string{view.Run, found.Details.CarriedFrom, found.Details.FirstRun} {
		run, err := s.fleet.GetRun(ctx, v.who, fleet.RunRef{ID: id})
		if fault.KindOf(err) == fault.NotFound {
			continue
		} else if err != nil {
			return page{}, err
		}
		if view.runs["r"+strconv.Itoa(run.Number)] = id; id == view.Run {
			view.Commit = run.Commit
		}
	}
	repo, err := s.fleet.GetRepo(ctx, v.who, fleet.RepoRef{ID: found.Finding.Repo})
	if err != nil && fault.KindOf(err) != fault.NotFound { // one that no source lists has no host to link to
		return page{}, err
	}
	view.HostLink = repo.Link(view.Commit, found.Details.File, found.Details.Line)
	slices.Reverse(view.History)
	for _, t := range found.Triage {
		switch t.Status {
		case catalog.TriagePending:
			view.Proposed = &t
		case catalog.TriageStanding:
			view.Standing = append(view.Standing, t)
		}
	}
	if view.Elsewhere, err = s.elsewhereOf(v, found.Finding); err != nil {
		return page{}, err
	}
	if !found.Withheld {
		if view.Fix, err = s.fleet.LatestFix(ctx, v.who, fleet.FindingRef{ID: found.Finding.ID}); err != nil && fault.KindOf(err) != fault.NotFound {
			return page{}, err
		}
	}
	section := "/findings"
	if found.Record.Verdict == contract.NeedsValidation {
		section = "/leads"
	}
	view.Steps, err = s.trace(found, repo, view.Commit)
	return page{Template: "finding", Title: found.Record.Title, Section: section, Data: view}, err
}

func (s *site) trace(found fleet.FindingView, repo fleet.Repo, commit string) (steps []traceStep, err error) {
	for i, step := range found.Record.Trace {
		shown := traceStep{TraceStep: step, HostLink: repo.Link(commit, step.File, step.Line)}
		if i < len(found.Source) {
			excerpt := found.Source[i]
			if shown.Source, err = s.highlighter.lines(fleet.Excerpt{File: excerpt.File, First: excerpt.Start, Lines: excerpt.Lines}, step.Line); err != nil {
				return nil, err
			}
		}
		steps = append(steps, shown)
	}
	return steps, nil
}

// sourceLink is the address of the source around a line, as a run saw it.
func sourceLink(run, file string, line int) string {
	return address("/runs/"+run+"/source", url.Values{"file": {file}, "line": {strconv.Itoa(line)}}) + "#cited"
}
