package activities

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
)

// SweepSettings returns the configured sweep of this name, or a fault.
func (d *Deps) SweepSettings(name string) (config.Sweep, error) {
	sweeps := d.Config().Sweeps
	if settings, ok := sweeps[name]; ok {
		return settings, nil
	}
	if len(sweeps) == 0 {
		return config.Sweep{}, fault.NotFound.New("the configuration has no sweeps: add %q under sweeps", name)
	}
	return config.Sweep{}, fault.NotFound.New("the configuration has no sweep called %q: %s", name, config.Suggest(name, slices.Sorted(maps.Keys(sweeps))))
}

// CreateSweep enters a sweep with an id, a name and a workflow in the catalog. If one of that name is
// open, it returns that one instead.
func (d *Deps) CreateSweep(ctx context.Context, sweep catalog.Sweep) (catalog.Sweep, error) {
	settings, err := d.SweepSettings(sweep.Name)
	if err != nil {
		return sweep, err
	}
	sweep.MaxParallel, sweep.Deadline = settings.MaxParallel, catalog.Time{Time: time.Now().Add(settings.Deadline)}
	return d.Catalog.CreateSweep(ctx, sweep)
}

// BeginSweep enters the sweep that a schedule has started, and returns its id. That is empty if the
// start is skipped, because a sweep of the name is open or the name has left the configuration.
func (a *Activities) BeginSweep(ctx context.Context, name, workflow string) (string, error) {
	id := audit.Digest(workflow)[:16]
	sweep, err := a.d.CreateSweep(ctx, catalog.Sweep{ID: id, Name: name, Workflow: workflow})
	if fault.KindOf(err) == fault.NotFound || err == nil && sweep.ID != id {
		a.d.Logger.Warn("a scheduled sweep is skipped: it is still open, or no longer configured", "sweep", name)
		return "", nil
	}
	return id, err
}

// planSweep lists the sources, and gives the sweep its repositories. The hosts get at most half of
// the sweep's time.
func (d *Deps) planSweep(ctx context.Context, sweep catalog.Sweep) error {
	var problems []string
	if sweep.State != catalog.SweepCancelling {
		if err := d.SyncRepos(ctx, min(ListingPatience, time.Until(sweep.Deadline.Time)/2)); fault.KindOf(err) != "" {
			problems = append(problems, err.Error())
		} else if err != nil {
			return err
		}
	}
	failing, err := d.Catalog.FailingSources(ctx)
	if err != nil {
		return err
	}
	for _, source := range failing {
		problems = append(problems, source.Problem)
	}
	items, err := d.SweepOrder(ctx, sweep.Name)
	switch {
	case fault.KindOf(err) != "":
		problems = append(problems, err.Error())
	case err != nil:
		return err
	case len(items) == 0:
		problems = append(problems, "the sweep selects no repository: check its repos and teams, and the sources")
	}
	return d.Catalog.PlanSweep(ctx, sweep.ID, contract.Clip(strings.Join(problems, "; "), 2000), items)
}

// SweepOrder returns the repositories that a sweep selects, in the order to take them.
func (d *Deps) SweepOrder(ctx context.Context, name string) ([]catalog.SweepItem, error) {
	settings, err := d.SweepSettings(name)
	if err != nil {
		return nil, err
	}
	repos, err := d.Catalog.ListedRepos(ctx)
	if err != nil {
		return nil, err
	}
	cfg := d.Config()
	settingsFor := cfg.SettingsLookup()
	slices.SortStableFunc(repos, byUrgency)
	var items []catalog.SweepItem
	for _, repo := range repos {
		assigned, err := AssignedOf(repo)
		if err != nil {
			return nil, err
		}
		if assigned.In(settings) {
			items = append(items, catalog.SweepItem{Repo: repo.ID, RepoName: repo.Name, Team: repo.Team,
				Profile: settingsFor(RepositoryOf(assigned).RuleName()).ProfileIn(settings)})
		}
	}
	return interleave(items, cfg.Weights()), nil
}

// byUrgency puts first those that ran out of quota last time, then the most important, then those
// that a model has not examined for longest.
func byUrgency(a, b catalog.Repo) int {
	funded := func(r catalog.Repo) int {
		if r.Failure == catalog.HaltQuota {
			return 0
		}
		return 1
	}
	examined := func(r catalog.Repo) time.Time {
		if r.Coverage == catalog.ScanOnly {
			return time.Time{}
		}
		return r.LastAudited.Time
	}
	return cmp.Or(funded(a)-funded(b), cmp.Compare(b.Importance, a.Importance), examined(a).Compare(examined(b)), a.LastAudited.Compare(b.LastAudited.Time))
}

// interleave deals out turns in rounds, in each of which a team has as many as its weight. Within a
// round, and within a team, the order stays.
func interleave(items []catalog.SweepItem, weights map[string]int) []catalog.SweepItem {
	dealt := map[string]int{}
	for i, item := range items {
		items[i].Turn = dealt[item.Team] / max(1, weights[item.Team])
		dealt[item.Team]++
	}
	slices.SortStableFunc(items, func(a, b catalog.SweepItem) int { return a.Turn - b.Turn })
	return items
}

// FleetRequest returns what the configuration asks of an audit that no person ordered. An empty
// profile is the repository's own. If the configuration is unusable for it, the error is a fault.
func (d *Deps) FleetRequest(ctx context.Context, id, profile string) (audit.Request, error) {
	assigned, err := d.Listed(ctx, audit.Repository{ID: id, Name: id})
	if err != nil {
		return audit.Request{}, err
	}
	cfg, repo := d.Config(), RepositoryOf(assigned)
	settings := cfg.SettingsFor(repo.RuleName())
	options := audit.Options{Profile: cmp.Or(profile, settings.ProfileIn(config.Sweep{}))}
	request, err := audit.NewRequest(cfg, repo, options, func(role string) (model.Endpoint, bool) {
		endpoint, ok := settings.Endpoint(role)
		return endpoint.WithEnvironment(d.Getenv), ok
	})
	if err != nil {
		return request, err
	}
	return request, d.Confine(&request, assigned)
}
