package catalog

import "context"

// HuntedRepo is one repository of a hunt for variants.
type HuntedRepo struct {
	NamedRepo
	// Problem says why it was not searched, or why its hits have no Run to verify them.
	Problem string
	Run     string `db:"run_id"`
	// Hits is opaque to the catalog.
	Hits []byte
}

// SetHuntedRepos records repositories of a hunt. One that is on record keeps its hits.
func (c *Catalog) SetHuntedRepos(ctx context.Context, hunt string, repos ...HuntedRepo) error {
	return c.tx(ctx, func(s session) error {
		for _, r := range repos {
			err := s.exec(`INSERT INTO variant_repos (hunt, repo, problem, run_id, hits) VALUES (?, ?, ?, ?, ?)
				ON CONFLICT (hunt, repo) DO UPDATE SET problem = excluded.problem, run_id = excluded.run_id`, hunt, r.Repo, r.Problem, r.Run, opaque(r.Hits))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// HuntedRepos returns the teams' repositories of a hunt, by name. Teams selects all when nil.
func (c *Catalog) HuntedRepos(ctx context.Context, hunt string, teams []string) ([]HuntedRepo, error) {
	var repos []HuntedRepo
	w := oneOf(match("v.hunt = ?", hunt), "r.team", teams)
	err := c.read(ctx).list(&repos, `SELECT v.repo, r.name AS repo_name, r.team, v.problem, v.run_id, v.hits
		FROM variant_repos v JOIN repos r ON r.id = v.repo`+w.String()+`ORDER BY r.name_key, r.id`, w.args...)
	return repos, err
}

// RepoFindings returns every record of a repository's tracked branch that is not fixed.
func (c *Catalog) RepoFindings(ctx context.Context, repo string) ([]Finding, error) {
	var found []Finding
	err := c.read(ctx).list(&found, selectFindings+` WHERE repo = ? AND state || '' IN (?, ?, ?)`, repo, FindingOpen, FindingDismissed, FindingRefuted)
	return found, err
}
