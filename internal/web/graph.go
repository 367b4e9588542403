package web

import (
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func (s *site) dependents(v visit) (page, error) {
	query := fleet.DependentsQuery{Limit: rows}
	if err := v.query(&query); err != nil {
		return page{}, err
	}
	found, err := s.fleet.ListDependents(v.Context(), v.who, query)
	return page{Template: "dependents", Title: "Dependents", Section: "/dependents", Data: found}, err
}

type groupsView struct {
	fleet.Page[fleet.Group]
	Teams []option
}

func (s *site) groups(v visit) (page, error) {
	query := fleet.GroupQuery{Limit: rows}
	if err := v.query(&query); err != nil {
		return page{}, err
	}
	groups, err := s.fleet.ListGroups(v.Context(), v.who, query)
	return page{Template: "groups", Title: "Groups", Section: "/groups", Data: groupsView{groups, s.teamOptions(v)}}, err
}

func (s *site) variants(v visit) (page, error) {
	hunt, err := s.fleet.GetVariants(v.Context(), v.who, fleet.RunRef{ID: v.PathValue("id")})
	p := page{Template: "variants", Title: "Variants", Section: "/runs", Data: hunt}
	if hunt.Working {
		p.Live = brisk
	}
	return p, err
}

// elsewhere is what a finding's page says of other repositories.
type elsewhere struct {
	Consumers fleet.Consumers
	Groups    []fleet.Group
	// Payers are the teams that the viewer could charge for following a confirmed finding.
	Payers []option
}

func (s *site) elsewhereOf(v visit, f catalog.Finding) (e elsewhere, err error) {
	if e.Consumers, err = s.fleet.ListConsumers(v.Context(), v.who, fleet.FindingRef{ID: f.ID}); err != nil {
		return e, err
	}
	groups, err := s.fleet.ListGroups(v.Context(), v.who, fleet.GroupQuery{Finding: f.ID})
	if e.Groups = groups.Items; f.Verdict == contract.Confirmed {
		e.Payers = s.teamOptions(v)
	}
	return e, err
}

var reachMarks = map[fleet.Reach]mark{fleet.Reachable: {"found", "Reachable"}, fleet.NotReachable: {"clean", "Not reachable"},
	fleet.NotExamined: {"never", "Not yet examined"}}

func (elsewhere) Mark(c fleet.Consumer) mark { return reachMarks[c.Reach] }

// Unexamined reports whether an audit of some consumer could tell more.
func (e elsewhere) Unexamined() bool {
	return slices.ContainsFunc(e.Consumers.Items, func(c fleet.Consumer) bool { return c.Why == catalog.WhyWaiting })
}

func (s *site) traceFinding(v visit) (next, notice string, err error) {
	tracing, err := s.fleet.TraceFinding(v.Context(), v.who, fleet.TraceOrder{FindingRef: fleet.FindingRef{ID: v.PathValue("id")}, Team: v.PostFormValue("team")})
	notice = "Started " + counted(len(tracing.Runs), "audit", "audits") + "."
	if len(tracing.Left) > 0 {
		notice += " " + counted(len(tracing.Left), "consumer waits for its", "consumers wait for their") + " next audit. " + contract.Clip(tracing.Left[0], 300)
	}
	return "", notice, err
}

func (s *site) startVariants(v visit) (next, notice string, err error) {
	started, err := s.fleet.StartVariants(v.Context(), v.who, fleet.VariantsOrder{FindingRef: fleet.FindingRef{ID: v.PathValue("id")},
		Team: v.PostFormValue("team"), Repos: strings.Fields(strings.ReplaceAll(v.PostFormValue("repos"), ",", " "))})
	return "/variants/" + started.ID, "The hunt has started.", err
}

func (s *site) reviewGroups(v visit) (next, notice string, err error) {
	review, err := s.fleet.ReviewGroups(v.Context(), v.who, fleet.GroupReviewOrder{Team: v.PostFormValue("team")})
	if err != nil || review.Run == nil {
		return "", "There is no new near match that the model may judge.", err
	}
	return "/runs/" + review.Run.ID, "Judging " + counted(review.Chosen, "list", "lists") + " of near matches.", nil
}
