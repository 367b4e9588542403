package web

import (
	"maps"
	"slices"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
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
	scope := fleet.OverviewQuery{Team: query.Team, Repo: query.Repo, Days: 1}
	if len(view.Items) == 0 && query.Text == "" { // an empty list says how much was never examined
		view.Overview, err = s.fleet.GetOverview(v.Context(), v.who, scope)
	} else {
		view.Overview.Posture, err = s.fleet.GetPosture(v.Context(), v.who, scope)
	}
	if err != nil {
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
	view.Teams = s.teamOptions(v)
	return nil
}

// findingMark says where a finding or lead stands.
func findingMark(f catalog.Finding) mark {
	switch {
	case f.Pending:
		return mark{"warn", "Needs approval"}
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
