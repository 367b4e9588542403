package fleet

import (
	"cmp"
	"context"
	"strconv"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/task"
)

// GroupQuery selects groups.
type GroupQuery struct {
	Finding string `json:"finding,omitempty" jsonschema:"only the group of this finding"`
	Team    string `json:"team,omitempty"`
	After   string `json:"after,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// Group is open findings and leads that one fix would close, the worst first.
type Group struct {
	Places []catalog.Finding `json:"places"`
}

// ListGroups returns the groups among the caller's findings. Other findings count for nothing, so
// one whose only copies are another team's is in no group.
func (s *Service) ListGroups(ctx context.Context, who access.Principal, q GroupQuery) (Page[Group], error) {
	page := Page[Group]{Items: []Group{}}
	offset, err := offsetOf(q.After)
	if err = cmp.Or(who.Require(access.Read), err); err != nil {
		return page, err
	}
	filter := catalog.GroupFilter{Teams: who.Narrow(q.Team), Offset: offset, Limit: pageSize(q.Limit)}
	if q.Finding != "" {
		finding, err := s.NamedFinding(ctx, who, FindingRef{ID: q.Finding}, access.Read)
		if err != nil {
			return page, err
		}
		filter.Finding = finding.ID
	}
	groups, err := s.Catalog.Groups(ctx, filter)
	for _, places := range groups {
		page.Items = append(page.Items, Group{places})
	}
	if q.Finding == "" && len(groups) == filter.Limit {
		page.Next = strconv.Itoa(offset + len(groups))
	}
	return page, err
}

// GroupReviewOrder asks for near matches to be judged.
type GroupReviewOrder struct {
	Team    string    `json:"team" jsonschema:"the team whose quota pays"`
	MaxCost model.USD `json:"max_cost,omitempty" jsonschema:"the cap, in dollars"`
}

// GroupReview is what a review takes on. It has no run if there is nothing to judge.
type GroupReview struct {
	activities.Shortlist
	Run *Started `json:"run,omitempty"`
}

// ReviewGroups has groupers judge the near matches that none has seen. They read every team's findings.
func (s *Service) ReviewGroups(ctx context.Context, who access.Principal, order GroupReviewOrder) (out GroupReview, err error) {
	if err = cmp.Or(who.Require(access.Administer), s.checkPayer(who, order.Team)); err == nil {
		err = s.currentRepos(ctx)
	}
	if err != nil {
		return out, err
	}
	request, err := s.groupingRequest(order.MaxCost)
	if err != nil {
		return out, err
	}
	if out.Shortlist, err = s.ShortlistFor(ctx, request.Models[task.Grouper]); err != nil || out.Chosen == 0 {
		return out, err
	}
	run := catalog.Run{Kind: activities.GroupingKind, Payer: order.Team}
	if run.Snapshot, err = s.GroupingSource(ctx); err != nil {
		return out, err
	}
	started, err := startErrand(ctx, s, who, run, request, out.Lists)
	out.Run = &started
	return out, err
}

func (s *Service) groupingRequest(maxCost model.USD) (audit.Request, error) {
	cfg := s.Config()
	models := func(role string) (model.Endpoint, bool) {
		endpoint, ok := cfg.Endpoint(role)
		return endpoint.WithEnvironment(s.Getenv), ok
	}
	request, err := audit.NewRequest(cfg, activities.GroupingRepo, audit.Options{Profile: contract.ProfileScan, MaxCost: maxCost}, models)
	if request.Profile = ""; err == nil {
		err = request.UseModels([]task.Role{task.Grouper}, models, true)
	}
	return request, cmp.Or(err, s.checkKeys(request))
}
