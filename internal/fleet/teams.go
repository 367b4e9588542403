package fleet

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// Team is a team with its repositories counted, and its quotas as they stand.
type Team struct {
	Name   string `json:"name"`
	Weight int    `json:"weight,omitempty"`
	Repos  int    `json:"repos"`
	// Coverage counts its repositories by coverage, and Failed those whose last attempt failed.
	Coverage map[catalog.Coverage]int `json:"coverage"`
	Failed   int                      `json:"failed"`
	Quotas   []catalog.QuotaUse       `json:"quotas"`
}

func (t *Team) count(c catalog.RepoCount) {
	t.Repos, t.Failed = t.Repos+c.Repos, t.Failed+c.Failed
	t.Coverage[c.Coverage] += c.Repos
}

// Teams is the caller's teams.
type Teams struct {
	Items []Team `json:"items"`
	// Organisation is the whole fleet, for those who see every team.
	Organisation *Team `json:"organisation,omitempty"`
}

// ListTeams returns the caller's teams by name, and the unassigned repositories last. A token for one
// repository sees none.
func (s *Service) ListTeams(ctx context.Context, who access.Principal, _ None) (Teams, error) {
	teams := Teams{Items: []Team{}}
	if err := who.Require(access.Read); err != nil || who.Repo != "" {
		return teams, err
	}
	if err := s.currentRepos(ctx); err != nil {
		return teams, err
	}
	cfg, visible := s.Config(), who.VisibleTeams()
	names := slices.DeleteFunc(cfg.TeamNames(), func(name string) bool { return visible != nil && !slices.Contains(visible, name) })
	byName, weights := map[string]*Team{}, cfg.Weights()
	for _, name := range append([]string{""}, names...) {
		byName[name] = &Team{Name: name, Weight: weights[name], Coverage: map[catalog.Coverage]int{}, Quotas: []catalog.QuotaUse{}}
	}
	counts, err := s.Catalog.RepoCounts(ctx, catalog.RepoFilter{Teams: visible})
	if err != nil {
		return teams, err
	}
	for _, c := range counts {
		if byName[""].count(c); byName[c.Team] != nil {
			byName[c.Team].count(c)
		}
	}
	uses, err := s.Catalog.QuotaUse(ctx, slices.DeleteFunc(s.Quotas(), func(q catalog.Quota) bool { return byName[q.Team] == nil }), time.Now())
	for _, use := range uses {
		byName[use.Quota.Team].Quotas = append(byName[use.Quota.Team].Quotas, use)
	}
	for _, name := range names {
		teams.Items = append(teams.Items, *byName[name])
	}
	if visible == nil {
		teams.Organisation = byName[""]
	}
	return teams, err
}

// StatementQuery selects model calls.
type StatementQuery struct {
	Team  string `json:"team,omitempty"`
	Run   string `json:"run,omitempty"`
	From  string `json:"from,omitempty" jsonschema:"the first UTC day, as YYYY-MM-DD"`
	To    string `json:"to,omitempty" jsonschema:"the last UTC day, as YYYY-MM-DD"`
	After string `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

func (q StatementQuery) filter() (catalog.StatementFilter, error) {
	f := catalog.StatementFilter{Run: q.Run, Limit: pageSize(q.Limit)}
	var err error
	if q.From != "" {
		if f.From, err = time.Parse(time.DateOnly, q.From); err != nil {
			return f, fault.Invalid.New("from is a day such as 2027-01-31, not %q", q.From)
		}
	}
	if q.To != "" {
		if f.To, err = time.Parse(time.DateOnly, q.To); err != nil || f.To.Before(f.From) {
			return f, fault.Invalid.New("to is a day such as 2027-01-31 that is not before from, and %q is not", q.To)
		}
		f.To = f.To.AddDate(0, 0, 1)
	}
	if q.After != "" {
		at, id, _ := strings.Cut(q.After, ":")
		micros, err := strconv.ParseInt(at, 10, 64)
		if err != nil {
			return f, fault.Invalid.New("after takes the next of an earlier page, not %q", q.After)
		}
		f.After = &catalog.Call{ID: id, Time: catalog.Time{Time: time.UnixMicro(micros)}}
	}
	return f, nil
}

// Statement returns the model calls of the caller's teams, oldest first.
func (s *Service) Statement(ctx context.Context, who access.Principal, q StatementQuery) (Page[catalog.Call], error) {
	page := Page[catalog.Call]{Items: []catalog.Call{}}
	if err := who.Require(access.Read); err != nil || who.Repo != "" {
		return page, err
	}
	filter, err := q.filter()
	if err != nil {
		return page, err
	}
	filter.Teams = who.Narrow(q.Team)
	calls, err := s.Catalog.Statement(ctx, filter)
	if page.Items = append(page.Items, calls...); len(calls) == filter.Limit {
		last := calls[len(calls)-1]
		page.Next = strconv.FormatInt(last.Time.UnixMicro(), 10) + ":" + last.ID
	}
	return page, err
}
