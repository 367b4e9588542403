package fleet

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/forge"
)

// currentRepos applies the configuration to the catalog's repositories. A single command whose
// configuration has no sources leaves alone those of a fleet on the same data folder.
func (s *Service) currentRepos(ctx context.Context) error {
	if !s.Serving && len(s.Config().Sources) == 0 {
		return nil
	}
	return s.EnsureRepos(ctx)
}

// configured finds a repository of the fleet by its name, id or clone URL. One that is absent is
// found by name or id, so that its history can be read. A name that two share finds neither.
func (s *Service) configured(ctx context.Context, name string) (audit.Repository, bool, error) {
	if err := s.currentRepos(ctx); err != nil {
		return audit.Repository{}, false, err
	}
	place := "-" // without sources, a path is its owner's own folder
	if len(s.Config().Sources) > 0 && (filepath.IsAbs(name) || config.IsRemote(name)) {
		place = forge.IDFor(name)
	}
	repos, err := s.Catalog.ReposCalled(ctx, name, place)
	if i := slices.IndexFunc(repos, func(r catalog.Repo) bool { return r.ID == name }); i >= 0 {
		repos = repos[i : i+1]
	}
	if err != nil || len(repos) == 0 || len(repos) > 1 && repos[1].Absent.IsZero() {
		return audit.Repository{}, false, err
	}
	assigned, err := activities.AssignedOf(repos[0])
	return activities.RepositoryOf(assigned), err == nil, err
}

// confine keeps a request on a monorepo to the files that are its repository's own.
func (s *Service) confine(ctx context.Context, request *audit.Request) error {
	if !request.Repository.Configured {
		return nil
	}
	assigned, err := s.Listed(ctx, request.Repository)
	if err != nil {
		return err
	}
	return s.Confine(request, assigned)
}

// Repo is a repository as people see it.
type Repo struct {
	catalog.Repo
	CloneURL string     `json:"clone_url"`
	WebURL   string     `json:"web_url,omitempty"`
	Host     forge.Kind `json:"host"`
	// Branch is empty for the repository's default, and Path for anything but a part of a monorepo.
	Branch string   `json:"branch,omitempty"`
	Path   string   `json:"path,omitempty"`
	Topics []string `json:"topics,omitempty"`
	// TeamReason says why its team owns it.
	TeamReason string `json:"team_reason"`
	// Profile is what an audit uses unless it is told otherwise.
	Profile  string   `json:"profile"`
	Problems []string `json:"problems,omitempty"`
}

// Link returns the git host's page for a file at a commit, or "" if there is none.
func (r Repo) Link(commit, file string, line int) string {
	return forge.Repo{Host: r.Host, WebURL: r.WebURL}.Link(commit, file, line)
}

func repoView(row catalog.Repo, settingsFor func(string) config.Settings) (Repo, error) {
	a, err := activities.AssignedOf(row)
	return Repo{Repo: row, CloneURL: a.CloneURL, WebURL: a.WebURL, Host: a.Host, Branch: a.Branch, Path: a.Path, Topics: a.Topics, TeamReason: a.Reason,
		Profile: settingsFor(activities.RepositoryOf(a).RuleName()).ProfileIn(config.Sweep{}), Problems: a.Problems}, err
}

// RepoRef names a repository by its id, name or clone URL.
type RepoRef struct {
	ID string `json:"id"`
}

// GetRepo returns one repository of the fleet.
func (s *Service) GetRepo(ctx context.Context, who access.Principal, ref RepoRef) (Repo, error) {
	if err := who.Require(access.Read); err != nil {
		return Repo{}, err
	}
	repo, found, err := s.configured(ctx, ref.ID)
	if err != nil || !found || !who.Sees(repo.Team, repo.ID) {
		return Repo{}, cmp.Or(err, fault.NotFound.New("no repository of yours is called %q: `coordinator repos` lists them", ref.ID))
	}
	row, err := s.Catalog.Repo(ctx, repo.ID)
	if err != nil {
		return Repo{}, blame(err)
	}
	return repoView(row, s.Config().SettingsFor)
}

// RepoQuery selects repositories.
type RepoQuery struct {
	Team     string           `json:"team,omitempty"`
	Search   string           `json:"search,omitempty" jsonschema:"a part of the name"`
	Coverage catalog.Coverage `json:"coverage,omitempty" jsonschema:"never, scan, partial or complete"`
	Troubled bool             `json:"troubled,omitempty" jsonschema:"only those whose last attempt failed, or whose configuration has a problem"`
	Absent   bool             `json:"absent,omitempty" jsonschema:"those that no source lists any more"`
	After    string           `json:"after,omitempty"`
	Limit    int              `json:"limit,omitempty"`
}

// RepoPage is part of the list of repositories.
type RepoPage struct {
	Page[Repo]
	// FailingSources could not be listed in full, so repositories may be missing. Only those who see
	// every team are told.
	FailingSources []catalog.RepoSource `json:"failing_sources,omitempty"`
}

// ListRepos returns the caller's repositories, by name.
func (s *Service) ListRepos(ctx context.Context, who access.Principal, q RepoQuery) (RepoPage, error) {
	page := RepoPage{Page: Page[Repo]{Items: []Repo{}}}
	if err := who.Require(access.Read); err != nil {
		return page, err
	}
	if q.Coverage != "" && !slices.Contains(catalog.Coverages, q.Coverage) {
		return page, fault.Invalid.New("coverage is one of %v, not %q", catalog.Coverages, q.Coverage)
	}
	if err := s.currentRepos(ctx); err != nil {
		return page, err
	}
	filter := catalog.RepoFilter{ID: who.Repo, Teams: who.Narrow(q.Team), Search: q.Search, Coverage: q.Coverage,
		Troubled: q.Troubled, Absent: q.Absent, After: q.After, Limit: pageSize(q.Limit)}
	rows, err := s.Catalog.Repos(ctx, filter)
	settingsFor := s.Config().SettingsLookup()
	for _, row := range rows {
		repo, bad := repoView(row, settingsFor)
		page.Items, err = append(page.Items, repo), errors.Join(err, bad)
	}
	if len(rows) == filter.Limit {
		page.Next = rows[len(rows)-1].ID
	}
	if err == nil && seesWholeFleet(who) {
		page.FailingSources, err = s.Catalog.FailingSources(ctx)
	}
	return page, err
}

func seesWholeFleet(who access.Principal) bool { return who.VisibleTeams() == nil && who.Repo == "" }

// SyncSources lists the sources now, and returns those that could not be listed in full.
func (s *Service) SyncSources(ctx context.Context, who access.Principal, _ None) (Page[catalog.RepoSource], error) {
	page := Page[catalog.RepoSource]{Items: []catalog.RepoSource{}}
	if err := who.Require(access.Administer); err != nil {
		return page, err
	}
	if err := s.SyncRepos(ctx, activities.ListingPatience); err != nil {
		return page, err
	}
	failing, err := s.Catalog.FailingSources(ctx)
	page.Items = append(page.Items, failing...)
	return page, err
}
