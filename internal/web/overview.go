package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// glance is how many rows a card of the overview shows.
const glance = 6

type overviewView struct {
	fleet.Overview
	// Examined is false while no model has examined anything, when a count of zero would mislead.
	Examined                   bool
	Urgent                     int
	Chart                      chart
	Severities, Classes, Parts []slice
	Worst                      []catalog.Finding
	Runs                       []fleet.Run
	Quotas                     []catalog.QuotaUse
	Teams                      []option
}

func (s *site) overview(v visit) (page, error) {
	ctx, team := v.Context(), v.FormValue("team")
	o, err := s.fleet.GetOverview(ctx, v.who, fleet.OverviewQuery{Team: team})
	if err != nil {
		return page{}, err
	}
	view := overviewView{Overview: o, Examined: o.Estate.Clean+o.Estate.Found+o.Estate.Partial+o.Open.Findings+o.Open.Leads > 0,
		Urgent: o.Open.Priorities[contract.Now], Chart: trendChart(o.Trend), Classes: classSlices(o.Classes, team), Parts: estateSlices(o.Estate, team)}
	for _, severity := range gravestFirst() {
		view.Severities = append(view.Severities, slice{mark: mark{string(severity), words(severity)}, Value: float64(o.Open.Severities[severity])})
	}
	worst, errWorst := s.fleet.ListFindings(ctx, v.who, fleet.FindingQuery{Team: team, Verdict: string(contract.Confirmed), Limit: glance})
	runs, errRuns := s.fleet.ListRuns(ctx, v.who, fleet.RunQuery{Team: team, Limit: glance})
	teams, errTeams := s.fleet.ListTeams(ctx, v.who, fleet.None{})
	view.Worst, view.Runs, view.Teams, view.Quotas = worst.Items, runs.Items, s.teamOptions(v), tightest(teams, team)
	return page{Template: "overview", Title: "Overview", Section: "/", Live: calm, Data: view}, cmp.Or(errWorst, errRuns, errTeams)
}

func gravestFirst() []contract.Severity {
	severities := slices.Clone(contract.Severities)
	slices.Reverse(severities)
	return severities
}

func trendChart(trend []catalog.Tally) chart {
	days := mapped(trend, func(t catalog.Tally) []slice {
		return mapped(gravestFirst(), func(severity contract.Severity) slice {
			return slice{mark: mark{string(severity), words(severity)}, Value: float64(t.Severities[severity])}
		})
	})
	first := time.Now().UTC().AddDate(0, 0, 1-len(trend))
	return daily("Open findings on each day, the gravest at the bottom", first, days, func(n float64) string { return number(int(n)) })
}

// classSlices returns the classes with the most open findings, sized against the first.
func classSlices(classes map[string]catalog.Tally, team string) []slice {
	names := slices.SortedFunc(maps.Keys(classes), func(a, b string) int { return cmp.Or(classes[b].Findings-classes[a].Findings, cmp.Compare(a, b)) })
	var out []slice
	for _, name := range names[:min(len(names), glance)] {
		if n := float64(classes[name].Findings); n > 0 {
			out = append(out, slice{mark: mark{Label: cmp.Or(name, "No class")}, Value: n, Size: share(n, float64(classes[names[0]].Findings)),
				Link: address("/findings", url.Values{"class": {name}, "team": {team}})})
		}
	}
	return out
}

func estateSlices(e catalog.Estate, team string) []slice {
	part := func(m mark, n int, coverage catalog.Coverage) slice {
		return slice{mark: m, Value: float64(n), Link: reposLink(coverage, team)}
	}
	return stacked([]slice{part(nothingFound, e.Clean, catalog.FullyExamined), part(somethingFound, e.Found, catalog.FullyExamined),
		part(partlyExamined, e.Partial, catalog.PartlyExamined), part(scannedOnly, e.Scanned, catalog.ScanOnly), part(neverExamined, e.Never, catalog.NeverExamined)})
}

// tightest returns the dollar quotas that are nearest their limits: one team's, or everyone's.
func tightest(teams fleet.Teams, only string) []catalog.QuotaUse {
	var uses []catalog.QuotaUse
	if teams.Organisation != nil {
		uses = slices.Clone(teams.Organisation.Quotas)
	}
	for _, team := range teams.Items {
		uses = append(uses, team.Quotas...)
	}
	uses = slices.DeleteFunc(uses, func(u catalog.QuotaUse) bool { return u.Quota.USD == 0 || only != "" && u.Quota.Team != only })
	used := func(u catalog.QuotaUse) float64 { return u.Total.Spent.Float() / u.Quota.USD.Float() }
	slices.SortStableFunc(uses, func(a, b catalog.QuotaUse) int { return cmp.Compare(used(b), used(a)) })
	return uses[:min(len(uses), glance)]
}
