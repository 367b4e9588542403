package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

type findingsView struct {
	fleet.Page[catalog.Finding]
	Overview                   fleet.Overview
	RepoName, Export           string
	Teams, Classes, Severities []option
}

// findingList is the page of findings or of leads, which are never mixed.
func (s *site) findingList(name string, verdict contract.Verdict) view {
	return func(v visit) (page, error) {
		query := fleet.FindingQuery{Limit: rows}
		if err := v.query(&query); err != nil {
			return page{}, err
		}
		if query.Verdict = string(verdict); query.State == string(catalog.FindingRefuted) {
			query.Verdict = string(contract.Rejected)
		}
		list, err := s.fleet.ListFindings(v.Context(), v.who, query)
		if err != nil {
			return page{}, err
		}
		export := v.URL.Query()
		export.Del("after")
		export.Set("verdict", query.Verdict)
		view := findingsView{Page: list, Export: address("/findings.csv", export)}
		return page{Template: name, Title: words(name), Section: "/" + name, Data: &view}, s.describeFilters(v, query, &view)
	}
}

func (s *site) describeFilters(v visit, query fleet.FindingQuery, view *findingsView) (err error) {
	if view.Overview, err = s.fleet.GetOverview(v.Context(), v.who, fleet.OverviewQuery{Team: query.Team, Repo: query.Repo, Days: 1}); err != nil {
		return err
	}
	for _, class := range slices.Sorted(maps.Keys(view.Overview.Classes)) {
		if class != "" {
			view.Classes = append(view.Classes, option{Value: class, Label: class})
		}
	}
	for _, severity := range gravestFirst()[:len(contract.Severities)-1] {
		label := words(severity)
		if severity != contract.Critical {
			label += " or above"
		}
		view.Severities = append(view.Severities, option{Value: string(severity), Label: label})
	}
	if query.Repo != "" {
		repo, err := s.fleet.Repository(v.Context(), v.who, query.Repo)
		if view.RepoName = repo.Name; err != nil {
			return err
		}
	}
	view.Teams, err = s.teamOptions(v)
	return err
}

// findingMark says where a finding or lead stands.
func findingMark(f catalog.Finding) mark {
	switch {
	case f.Pending:
		return mark{"warn", "Awaits a second person"}
	case f.State == catalog.FindingDismissed:
		return mark{"", words(f.Triage)}
	case f.State == catalog.FindingFixed:
		return mark{"good", "Fixed"}
	case f.State == catalog.FindingUntracked:
		return mark{"", "Off the tracked branch"}
	case f.State != catalog.FindingOpen:
		return mark{"", words(f.State)}
	case f.Triage == catalog.Answer:
		return mark{"good", "Answered"}
	case f.Overdue():
		return mark{"bad", "Overdue"}
	}
	return mark{"busy", "Open"}
}

type findingView struct {
	fleet.FindingView
	Steps []traceStep
	// Commit and Run are those of the record on show. DecidedIn is the run whose agents decided it.
	Commit, Run, DecidedIn, HostLink string
	// Proposed is the decision that awaits a second person, and Standing are those in force.
	Proposed *catalog.Triage
	Standing []catalog.Triage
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
	view := findingView{FindingView: found, Run: cmp.Or(v.FormValue("run"), found.Finding.Run), Commit: found.Finding.Commit}
	if view.DecidedIn = cmp.Or(found.Details.CarriedFrom, view.Run); view.Run != found.Finding.Run {
		run, err := s.fleet.GetRun(ctx, v.who, fleet.RunRef{ID: view.Run})
		if view.Commit = run.Commit; err != nil {
			return page{}, err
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
