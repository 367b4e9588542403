package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	defaultTrendDays = 60
	maxTrendDays     = 366
)

// OverviewQuery narrows an overview.
type OverviewQuery struct {
	Team string `json:"team,omitempty"`
	Repo string `json:"repo,omitempty"`
	Days int    `json:"days,omitempty" jsonschema:"the length of the trend: 60 by default, and up to 366"`
}

// Overview is how the caller's repositories stand.
type Overview struct {
	catalog.Posture
	Estate catalog.Estate `json:"estate"`
	// Spent is the present UTC month's spend, and SpentBy each team's part of it.
	Spent   model.USD            `json:"spent"`
	SpentBy map[string]model.USD `json:"spent_by_team"`
}

// GetPosture is the part of the overview that concerns findings.
func (s *Service) GetPosture(ctx context.Context, who access.Principal, q OverviewQuery) (catalog.Posture, error) {
	scope, err := s.findingScope(ctx, who, q.Repo, q.Team)
	if err != nil {
		return catalog.Posture{}, err
	}
	if q.Days < 0 || q.Days > maxTrendDays {
		return catalog.Posture{}, fault.Invalid.New("a trend has from 1 to %d days", maxTrendDays)
	}
	return s.Catalog.Posture(ctx, scope, cmp.Or(q.Days, defaultTrendDays))
}

// TeamNames returns the names of the caller's teams, in the order of ListTeams.
func (s *Service) TeamNames(who access.Principal) []string {
	return slices.DeleteFunc(s.Config().TeamNames(), func(team string) bool { return !who.Sees(team, "") })
}

// GetOverview sums up the caller's findings, coverage and spend.
func (s *Service) GetOverview(ctx context.Context, who access.Principal, q OverviewQuery) (Overview, error) {
	o := Overview{SpentBy: map[string]model.USD{}}
	scope, err := s.findingScope(ctx, who, q.Repo, q.Team)
	if err != nil {
		return o, err
	}
	if err := s.EnsureRepos(ctx); err != nil {
		return o, err
	}
	if o.Posture, err = s.GetPosture(ctx, who, q); err != nil {
		return o, err
	}
	if o.Estate, err = s.Catalog.Estate(ctx, catalog.RepoFilter{ID: scope.Repo, Teams: scope.Teams}); err != nil {
		return o, err
	}
	month := catalog.SpendFilter{Teams: scope.Teams, Repo: scope.Repo}
	month.From, month.To = catalog.Month.Bounds(time.Now())
	outlays, err := s.Catalog.Outlays(ctx, month, catalog.ByTeam)
	for _, outlay := range outlays {
		o.Spent, o.SpentBy[outlay.Name] = o.Spent+outlay.Cost, outlay.Cost
	}
	return o, err
}

// TallyQuery names repositories by their ids.
type TallyQuery struct {
	Repos []string `json:"repo,omitempty" jsonschema:"repeat it for each repository's id"`
}

// RepoTallies counts the findings and leads of the caller's repositories, by id. One with none is left out.
func (s *Service) RepoTallies(ctx context.Context, who access.Principal, q TallyQuery) (map[string]catalog.RepoTally, error) {
	scope, err := s.findingScope(ctx, who, "", "")
	if err != nil {
		return nil, err
	}
	if len(q.Repos) > catalog.MaxPage {
		return nil, fault.Invalid.New("name at most %d repositories", catalog.MaxPage)
	}
	return s.Catalog.RepoTallies(ctx, scope, q.Repos)
}
