package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/forge"
)

// ListingPatience lets a host's hourly rate limit pass.
const ListingPatience = 75 * time.Minute

// forgeCache keeps the hosts' clients until the configuration changes.
type forgeCache struct {
	mu     sync.Mutex
	config *config.Fleet
	forges *forge.Forges

	// recording orders the writes of the list of repositories, and recorded is the last one's configuration.
	recording sync.Mutex
	recorded  *config.Fleet
}

func (d *Deps) currentForges() (*config.Fleet, *forge.Forges, error) {
	c := &d.forges
	c.mu.Lock()
	defer c.mu.Unlock()
	if cfg := d.Config(); c.config != cfg {
		forges, err := forge.New(cfg, d.Getenv)
		if err != nil {
			return nil, nil, fault.Invalid.Wrap(err)
		}
		c.config, c.forges = cfg, forges
	}
	return c.config, c.forges, nil
}

// SyncRepos lists every source, and brings the catalog's repositories up to date. A host that has
// not answered within patience, or that fails, keeps its last known repositories.
func (d *Deps) SyncRepos(ctx context.Context, patience time.Duration) error {
	_, forges, err := d.currentForges()
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fresh := map[string]forge.Listing{}
	for _, l := range forges.List(listing) {
		fresh[l.Source] = l
	}
	d.forges.recording.Lock()
	defer d.forges.recording.Unlock()
	return d.recordRepos(ctx, fresh)
}

// EnsureRepos applies the configuration in force to the catalog's repositories, if that has not been
// done, and calls no host. A command without a configuration file leaves them as they are.
func (d *Deps) EnsureRepos(ctx context.Context) error {
	d.forges.recording.Lock()
	defer d.forges.recording.Unlock()
	if d.forges.recorded == d.Config() {
		return nil
	}
	return d.recordRepos(ctx, nil)
}

func (d *Deps) recordRepos(ctx context.Context, fresh map[string]forge.Listing) error {
	cfg, forges, err := d.currentForges()
	if err != nil || cfg.Path == "" {
		return err
	}
	stored, err := d.Catalog.RepoSources(ctx)
	if err != nil {
		return err
	}
	known := map[string]catalog.RepoSource{}
	for _, source := range stored {
		known[source.ID] = source
	}
	var sources []catalog.RepoSource
	var listed, remembered []forge.Repo
	for _, listing := range forges.ListLocal(ctx) {
		if answer, asked := fresh[listing.Source]; asked && errors.Is(listing.Err, forge.ErrNotAsked) {
			listing = answer
		}
		source, kept, err := mergeListing(known[listing.Source], listing)
		if err != nil {
			return err
		}
		sources, listed, remembered = append(sources, source), append(listed, listing.Repos...), append(remembered, kept...)
	}
	repos, err := repoRows(forge.Resolve(cfg, append(listed, remembered...)))
	if err == nil {
		err = d.Catalog.SyncRepos(ctx, sources, repos)
	}
	if err == nil {
		d.forges.recorded = cfg
	}
	return err
}

// mergeListing returns a source's new standing, and the repositories that are kept only because the
// listing is incomplete.
func mergeListing(was catalog.RepoSource, listing forge.Listing) (source catalog.RepoSource, kept []forge.Repo, err error) {
	source = catalog.RepoSource{ID: listing.Source, Listed: catalog.Time{Time: time.Now()}}
	if listing.Err != nil {
		source.Listed, source.Problem = was.Listed, contract.Clip(contract.Plain(listing.Err.Error()), 1000)
	}
	if listing.Err != nil && was.ID != "" {
		if errors.Is(listing.Err, forge.ErrNotAsked) {
			source.Problem = was.Problem
		}
		var before []forge.Repo
		if err := json.Unmarshal(was.Listing, &before); err != nil {
			return source, nil, fmt.Errorf("read the last listing of %s: %w", was.ID, err)
		}
		seen := map[string]bool{}
		for _, repo := range listing.Repos {
			seen[repo.ID] = true
		}
		for _, repo := range before {
			if !seen[repo.ID] {
				kept = append(kept, repo)
			}
		}
	}
	source.Repos = len(listing.Repos) + len(kept)
	source.Listing, err = json.Marshal(slices.Concat(listing.Repos, kept))
	return source, kept, err
}

// repoSpec is what the catalog keeps of a repository's source and settings.
type repoSpec struct {
	Format int `json:"format"`
	forge.Assigned
}

func repoRows(assigned []forge.Assigned) ([]catalog.Repo, error) {
	repos := make([]catalog.Repo, len(assigned))
	for i, a := range assigned {
		spec, err := json.Marshal(repoSpec{audit.Format, a})
		if err != nil {
			return nil, err
		}
		repos[i] = catalog.Repo{ID: a.ID, Name: a.Name, Place: forge.IDFor(a.CloneURL), Parent: a.ParentID, Team: a.Team,
			Importance: a.Settings.Importance, HasProblems: len(a.Problems) > 0, Spec: spec}
	}
	return repos, nil
}

// AssignedOf returns a repository as its source and the configuration last described it.
func AssignedOf(repo catalog.Repo) (forge.Assigned, error) {
	var spec repoSpec
	if err := json.Unmarshal(repo.Spec, &spec); err != nil {
		return spec.Assigned, fmt.Errorf("read repository %s: %w", repo.ID, err)
	}
	return spec.Assigned, audit.CheckFormat("repository "+repo.ID, spec.Format)
}

// RepositoryOf returns what a request calls a configured repository.
func RepositoryOf(a forge.Assigned) audit.Repository {
	return audit.Repository{ID: a.ID, Name: a.Name, Target: a.CloneURL, Team: a.Team, Branch: a.Branch, Configured: true, Monorepo: a.ParentName}
}

// Listed returns a repository that may be audited. One that no source lists any more is a fault.
func (d *Deps) Listed(ctx context.Context, repo audit.Repository) (forge.Assigned, error) {
	row, err := d.Catalog.Repo(ctx, repo.ID)
	if errors.Is(err, catalog.ErrNotFound) || err == nil && !row.Absent.IsZero() {
		return forge.Assigned{}, fault.Invalid.New("no source of the fleet lists %s any more: add it to the configuration's sources", repo.Name)
	}
	if err != nil {
		return forge.Assigned{}, err
	}
	return AssignedOf(row)
}

func (d *Deps) credential(ctx context.Context, repo audit.Repository) (*checkout.Credential, error) {
	if !repo.Configured {
		return nil, nil
	}
	assigned, err := d.Listed(ctx, repo)
	if err != nil {
		return nil, err
	}
	_, forges, err := d.currentForges()
	if err != nil {
		return nil, err
	}
	assigned.CloneURL = repo.Target // the host check is about where this run will fetch from
	credential, err := forges.Credential(ctx, assigned.Repo)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", checkout.ErrUnreachable, err)
	}
	return credential, nil
}
