package catalog

import (
	"context"
	"slices"
	"strings"
)

// packagesPerInsert stays far below both databases' limits on parameters.
const packagesPerInsert = 100

// Package is a package at the place where a repository uses or publishes it.
type Package struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"package"`
	// Key is the spelling that all names of the package share.
	Key string `json:"-" db:"name_key"`
	// Version is empty if no file resolves it.
	Version   string `json:"version,omitempty"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	Publishes bool   `json:"-"`
}

// NamedRepo is a repository under its present name and team.
type NamedRepo struct {
	Repo     string `json:"repo"`
	RepoName string `json:"repo_name" db:"repo_name"`
	Team     string `json:"team,omitempty"`
}

// RepoPackage is a package of a repository.
type RepoPackage struct {
	NamedRepo
	Package
}

// Indexed is a repository's newest tracked source.
type Indexed struct {
	NamedRepo
	Snapshot string
	// Folder is set for a part of a monorepo.
	Folder string
}

// indexedRepos is a table of Indexed. It leaves out the repositories that no source lists any more.
const indexedRepos = `(SELECT g.repo, COALESCE(c.name, r.repo_name) AS repo_name, COALESCE(c.team, r.team) AS team, r.snapshot, g.folder
	FROM graph_repos g JOIN runs r ON r.id = g.run_id LEFT JOIN repos c ON c.id = g.repo WHERE COALESCE(c.absent, 0) = 0)`

// Inventory is what a run read of its repository's packages.
type Inventory struct {
	Folder   string
	Packages []Package
	// Digest is a hash of Packages, and Whole says that every manifest and lockfile could be read.
	Digest string
	Whole  bool
}

// IndexPackages makes a tracked run its repository's newest, unless a later one is.
func (c *Catalog) IndexPackages(ctx context.Context, run Run, in Inventory) error {
	return c.tx(ctx, func(s session) error {
		n, err := s.count(`INSERT INTO graph_repos (repo, run_id, number, folder, whole, inventory) VALUES (?, ?, ?, ?, ?, '')
			ON CONFLICT (repo) DO UPDATE SET run_id = excluded.run_id, number = excluded.number, folder = excluded.folder, whole = excluded.whole
			WHERE graph_repos.number <= excluded.number`, run.Repo, run.ID, run.Number, in.Folder, in.Whole)
		if err != nil || n == 0 {
			return err
		}
		n, err = s.count(`UPDATE graph_repos SET inventory = ? WHERE repo = ? AND inventory <> ?`, in.Digest, run.Repo, in.Digest)
		if err != nil || n == 0 {
			return err
		}
		return s.replacePackages(run.Repo, in.Packages)
	})
}

func (s session) replacePackages(repo string, packages []Package) error {
	if err := s.exec(`DELETE FROM packages WHERE repo = ?`, repo); err != nil {
		return err
	}
	for batch := range slices.Chunk(packages, packagesPerInsert) {
		var args []any
		for _, p := range batch {
			args = append(args, repo, p.Publishes, p.Ecosystem, p.Name, indexed(p.Key), p.Version, p.File, p.Line)
		}
		rows := strings.Repeat(", (?, ?, ?, ?, ?, ?, ?, ?)", len(batch))[1:]
		if err := s.exec(`INSERT INTO packages (repo, publishes, ecosystem, name, name_key, version, file, line) VALUES`+rows, args...); err != nil {
			return err
		}
	}
	return nil
}

// IndexedRepos returns the repositories in scope that have a tracked run, by name.
func (c *Catalog) IndexedRepos(ctx context.Context, scope FindingScope) ([]Indexed, error) {
	var repos []Indexed
	w := scope.where()
	err := c.read(ctx).list(&repos, `SELECT * FROM `+indexedRepos+` i`+w.String()+`ORDER BY repo_name, repo`, w.args...)
	return repos, err
}

// Uninventoried counts the teams' listed repositories whose packages have not been read in full.
func (c *Catalog) Uninventoried(ctx context.Context, teams []string) (n int, err error) {
	w := oneOf(match(`absent = 0 AND NOT EXISTS (SELECT 1 FROM graph_repos WHERE repo = repos.id AND whole)`), "team", teams)
	err = c.read(ctx).get(&n, `SELECT COUNT(*) FROM repos`+w.String(), w.args...)
	return n, err
}

// PackageFilter selects uses of packages, or with Publishes their publishers.
type PackageFilter struct {
	// Teams selects all when nil, and nothing when empty.
	Teams     []string
	Publishes bool
	Ecosystem string
	// Keys has the package's key in each ecosystem. Without any, the packages are those that another
	// repository of the teams publishes.
	Keys map[string]string
}

// Packages returns what the filter selects, by package and repository.
func (c *Catalog) Packages(ctx context.Context, f PackageFilter) ([]RepoPackage, error) {
	w := oneOf(match("p.publishes = ?", f.Publishes).is("p.ecosystem", f.Ecosystem), "i.team", f.Teams)
	var keys []string
	for _, key := range f.Keys {
		keys = append(keys, indexed(key))
	}
	if w = oneOf(w, "p.name_key", keys); keys == nil && !f.Publishes {
		own := oneOf(match("o.publishes AND o.name_key = p.name_key AND o.ecosystem = p.ecosystem AND o.repo <> p.repo"), "oi.team", f.Teams)
		w = w.and(`p.name_key IN (SELECT name_key FROM packages WHERE publishes)`).
			and(`EXISTS (SELECT 1 FROM packages o JOIN `+indexedRepos+` oi ON oi.repo = o.repo`+own.String()+`)`, own.args...)
	}
	var found []RepoPackage
	err := c.read(ctx).list(&found, `SELECT p.repo, i.repo_name, i.team, p.ecosystem, p.name, p.name_key, p.version, p.file, p.line
		FROM packages p JOIN `+indexedRepos+` i ON i.repo = p.repo`+w.String()+`ORDER BY p.name_key, p.ecosystem, i.repo_name, p.repo, p.file, p.version`, w.args...)
	return slices.DeleteFunc(found, func(p RepoPackage) bool { return keys != nil && p.Key != indexed(f.Keys[p.Ecosystem]) }), err
}
