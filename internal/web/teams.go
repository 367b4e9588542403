package web

import (
	"cmp"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// nearLimit is the share of a quota from which it is shown as a warning.
const nearLimit = 0.8

type teamsView struct {
	fleet.Teams
	Overview fleet.Overview
}

func (s *site) teams(v visit) (page, error) {
	teams, errTeams := s.fleet.ListTeams(v.Context(), v.who, fleet.None{})
	overview, err := s.fleet.GetOverview(v.Context(), v.who, fleet.OverviewQuery{Days: 1})
	return page{Template: "teams", Title: "Teams", Section: "/teams", Data: teamsView{teams, overview}}, cmp.Or(errTeams, err)
}

func (s *site) teamOptions(v visit) []option {
	return mapped(s.fleet.TeamNames(v.who), func(team string) option { return option{Value: team, Label: team} })
}

func coverageSlices(team fleet.Team) []slice {
	var parts []slice
	for _, coverage := range []catalog.Coverage{catalog.FullyExamined, catalog.PartlyExamined, catalog.ScanOnly, catalog.NeverExamined} {
		parts = append(parts, slice{mark: coverageMarks[coverage], Value: float64(team.Coverage[coverage]), Link: reposLink(coverage, team.Name)})
	}
	return stacked(parts)
}

// limit is one of the limits of a quota.
type limit struct {
	slice
	Text, Warning string
}

func limitsOf(use catalog.QuotaUse) []limit {
	var limits []limit
	q, per := use.Quota, "a "+cmp.Or(use.Quota.Per, catalog.Month)
	add := func(used, most int64, text string) {
		l := limit{slice: gauge(used, most), Text: text}
		switch {
		case most == 0:
			return
		case used >= most:
			l.Class, l.Warning = "bad", "Used up"
		case float64(used) >= nearLimit*float64(most):
			l.Class, l.Warning = "warn", "Nearly used"
		}
		limits = append(limits, l)
	}
	add(int64(use.Total.Spent), int64(q.USD), fmt.Sprintf("%s of %s %s", money(use.Total.Spent), money(q.USD), per))
	add(use.Total.Tokens, q.Tokens, fmt.Sprintf("%s of %s tokens %s", number(use.Total.Tokens), number(q.Tokens), per))
	add(use.Total.Runs, q.Runs, fmt.Sprintf("%s of %s runs %s", number(use.Total.Runs), number(q.Runs), per))
	add(int64(use.Agents), int64(q.Agents), fmt.Sprintf("%d of %d agents at once", use.Agents, q.Agents))
	return limits
}
