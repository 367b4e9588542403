package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// Coverage says how much of a repository's tracked branch was examined.
type Coverage string

// The degrees of coverage.
const (
	NeverExamined  Coverage = "never"
	ScanOnly       Coverage = "scan"
	PartlyExamined Coverage = "partial"
	FullyExamined  Coverage = "complete"
)

// Coverages lists the degrees, the least first.
var Coverages = []Coverage{NeverExamined, ScanOnly, PartlyExamined, FullyExamined}

// Repo is a repository of the fleet's sources, or a part of one.
type Repo struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Place is the same for every form of its clone URL.
	Place string `json:"-"`
	// Parent is the id of a part's monorepo.
	Parent      string `json:"parent,omitempty"`
	Team        string `json:"team"`
	Importance  int    `json:"importance,omitempty"`
	HasProblems bool   `json:"-" db:"has_problems"`
	// Spec is opaque to the catalog.
	Spec []byte `json:"-"`
	// Absent is since when no source has listed it.
	Absent Time `json:"absent,omitzero"`

	// Coverage and the Last fields describe the last tracked run. A scan does not replace a model's run.
	Coverage    Coverage `json:"coverage"`
	LastRun     string   `json:"last_run,omitempty" db:"last_run"`
	LastAudited Time     `json:"last_audited,omitzero" db:"last_audited"`
	LastProfile string   `json:"last_profile,omitempty" db:"last_profile"`
	LastCommit  string   `json:"last_commit,omitempty" db:"last_commit"`
	// Failure is a halt code, or "incomplete". It is set while the last attempt stands failed.
	Failure       Halt   `json:"failure,omitempty"`
	FailureReason string `json:"failure_reason,omitempty" db:"failure_reason"`
	FailedRun     string `json:"failed_run,omitempty" db:"failed_run"`
	Failed        Time   `json:"failed,omitzero"`
}

const selectRepos = `SELECT id, name, place, parent, team, importance, has_problems, spec, absent, coverage,
	last_run, last_audited, last_profile, last_commit, failure, failure_reason, failed_run, failed FROM repos`

// RepoSource is how the listing of one source stands.
type RepoSource struct {
	ID string `json:"id"`
	// Listing is opaque to the catalog, and Repos counts what it holds.
	Listing json.RawMessage `json:"-"`
	Repos   int             `json:"repos"`
	// Problem says why the last listing was incomplete. Listed is the time of the last whole one.
	Problem string `json:"problem,omitempty"`
	Listed  Time   `json:"listed,omitzero"`
}

// RepoSources returns every source with its listing.
func (c *Catalog) RepoSources(ctx context.Context) ([]RepoSource, error) {
	var sources []RepoSource
	err := c.read(ctx).list(&sources, `SELECT id, listing, repos, problem, listed FROM sources ORDER BY id`)
	return sources, err
}

// FailingSources returns the sources whose last listing was incomplete, without their listings.
func (c *Catalog) FailingSources(ctx context.Context) ([]RepoSource, error) {
	var sources []RepoSource
	err := c.read(ctx).list(&sources, `SELECT id, repos, problem, listed FROM sources WHERE problem <> '' ORDER BY id`)
	return sources, err
}

// SyncRepos replaces the sources, and makes repos the fleet's repositories. Any other is marked
// absent, and keeps its history.
func (c *Catalog) SyncRepos(ctx context.Context, sources []RepoSource, repos []Repo) error {
	return c.tx(ctx, func(s session) error {
		if err := s.exec(`DELETE FROM sources`); err != nil {
			return err
		}
		for _, source := range sources {
			err := s.exec(`INSERT INTO sources (id, listing, repos, problem, listed) VALUES (?, ?, ?, ?, ?)`,
				source.ID, opaque(source.Listing), source.Repos, source.Problem, source.Listed)
			if err != nil {
				return err
			}
		}
		return s.syncRepos(repos)
	})
}

func (s session) syncRepos(repos []Repo) error {
	var present []Repo
	if err := s.list(&present, `SELECT id, spec FROM repos WHERE absent = 0`); err != nil {
		return err
	}
	unlisted := map[string]string{}
	for _, repo := range present {
		unlisted[repo.ID] = string(repo.Spec)
	}
	for _, r := range repos {
		spec, known := unlisted[r.ID]
		if delete(unlisted, r.ID); known && spec == string(r.Spec) {
			continue
		}
		err := s.exec(`INSERT INTO repos (id, name, name_key, place, parent, team, importance, has_problems, spec)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET name = excluded.name,
				name_key = excluded.name_key, place = excluded.place, parent = excluded.parent, team = excluded.team,
				importance = excluded.importance, has_problems = excluded.has_problems, spec = excluded.spec, absent = 0`,
			r.ID, r.Name, strings.ToLower(r.Name), r.Place, r.Parent, r.Team, r.Importance, r.HasProblems, opaque(r.Spec))
		if err == nil {
			err = s.handOver(r)
		}
		if err != nil {
			return err
		}
	}
	for id := range unlisted {
		if err := s.exec(`UPDATE repos SET absent = ? WHERE id = ?`, now(), id); err != nil {
			return err
		}
	}
	return nil
}

// handOver gives a repository's runs and findings to its present team. What was spent stays with the
// team that spent it.
func (s session) handOver(r Repo) error {
	if err := s.exec(`UPDATE runs SET team = ? WHERE repo = ? AND team || '' <> ?`, r.Team, r.ID, r.Team); err != nil {
		return err
	}
	return s.moveFindings(r.ID, r.Name, r.Team, now())
}

// Repo returns one repository, or ErrNotFound.
func (c *Catalog) Repo(ctx context.Context, id string) (Repo, error) {
	var repo Repo
	if err := c.read(ctx).get(&repo, selectRepos+` WHERE id = ?`, id); err != nil {
		return Repo{}, fmt.Errorf("repository %s: %w", id, err)
	}
	return repo, nil
}

// ReposCalled returns the repositories with this id or name, in any letter case, and the listed
// whole repositories at this place. Those that are listed come first.
func (c *Catalog) ReposCalled(ctx context.Context, name, place string) ([]Repo, error) {
	var repos []Repo
	err := c.read(ctx).list(&repos, selectRepos+` WHERE id = ? OR name_key = ? OR place = ? AND parent || '' = '' AND absent = 0
		ORDER BY absent, id`, name, strings.ToLower(name), place)
	return repos, err
}

// RepoFamily returns a repository and its parts, absent ones too.
func (c *Catalog) RepoFamily(ctx context.Context, id string) ([]Repo, error) {
	var repos []Repo
	err := c.read(ctx).list(&repos, selectRepos+` WHERE id = ? OR parent = ? ORDER BY id`, id, id)
	return repos, err
}

// ListedRepos returns every repository that is not absent, by name.
func (c *Catalog) ListedRepos(ctx context.Context) ([]Repo, error) {
	var repos []Repo
	err := c.read(ctx).list(&repos, selectRepos+` WHERE absent = 0 ORDER BY name_key, id`)
	return repos, err
}

// RepoFilter selects repositories. A zero field selects all that are listed.
type RepoFilter struct {
	ID string
	// Teams selects all when nil, and nothing when empty.
	Teams []string
	// Search is a part of the name, in any letter case.
	Search   string
	Coverage Coverage
	// Troubled keeps those with a failure or a problem. Absent selects the absent ones instead.
	Troubled, Absent bool
	// After is the id of the last repository of the previous page.
	After string
	Limit int
}

func (f RepoFilter) where() where {
	w := oneOf(match("(absent <> 0) = ?", f.Absent).is("id", f.ID).is("coverage", string(f.Coverage)), "team", f.Teams)
	if f.Search != "" {
		w = w.and("replace(name_key, ?, '') <> name_key", strings.ToLower(f.Search))
	}
	if f.Troubled {
		w = w.and("(has_problems OR failure <> '')")
	}
	return w
}

// Repos returns one page of repositories, by name.
func (c *Catalog) Repos(ctx context.Context, f RepoFilter) ([]Repo, error) {
	w := f.where()
	if f.After != "" {
		w = w.and("(name_key, id) > (SELECT name_key, id FROM repos WHERE id = ?)", f.After)
	}
	var repos []Repo
	err := c.read(ctx).list(&repos, selectRepos+w.String()+`ORDER BY name_key, id LIMIT ?`, append(w.args, pageSize(f.Limit))...)
	return repos, err
}

// RepoCount counts one team's repositories of one coverage, and those of them whose last attempt failed.
type RepoCount struct {
	Team          string
	Coverage      Coverage
	Repos, Failed int
}

// RepoCounts counts the selected repositories by team and coverage.
func (c *Catalog) RepoCounts(ctx context.Context, f RepoFilter) ([]RepoCount, error) {
	var counts []RepoCount
	w := f.where()
	err := c.read(ctx).list(&counts, `SELECT team, coverage, COUNT(*) AS repos, COUNT(*) FILTER (WHERE failure <> '') AS failed
		FROM repos`+w.String()+`GROUP BY team, coverage ORDER BY team, coverage`, w.args...)
	return counts, err
}
