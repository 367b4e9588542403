package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// FleetPause says why the fleet is paused.
type FleetPause struct {
	Reason string `json:"reason,omitempty"`
}

// PauseFleet lets the calls in flight finish, and admits no more until ResumeFleet. It survives restarts.
func (s *Service) PauseFleet(ctx context.Context, who access.Principal, pause FleetPause) (None, error) {
	if err := who.Require(access.Administer); err != nil {
		return None{}, err
	}
	reason := strings.TrimSuffix("paused by "+who.Name+": "+contract.Clip(contract.Plain(pause.Reason), 500), ": ")
	return None{}, s.Catalog.PauseFleet(ctx, reason)
}

// ResumeFleet lifts the fleet's pause.
func (s *Service) ResumeFleet(ctx context.Context, who access.Principal, _ None) (None, error) {
	if err := who.Require(access.Administer); err != nil {
		return None{}, err
	}
	return None{}, s.Catalog.ResumeFleet(ctx)
}

const (
	// stopPatience is how long a purge waits for the runs that it has cancelled.
	stopPatience = 2 * time.Minute
	stopPoll     = 100 * time.Millisecond
)

// Purged says what a purge deleted.
type Purged struct {
	// Repos names the repository, and its parts if it is a monorepo.
	Repos []string `json:"repos"`
	Runs  int      `json:"runs"`
}

// PurgeRepo cancels a repository's open runs, and deletes its source, runs, findings and decisions.
// What it cost stays, so that quotas hold. A monorepo's parts go with it, since they hold its source.
func (s *Service) PurgeRepo(ctx context.Context, who access.Principal, ref RepoRef) (purged Purged, err error) {
	if err := who.Require(access.Administer); err != nil {
		return purged, err
	}
	named, err := s.Repository(ctx, who, ref.ID)
	if err != nil {
		return purged, err
	}
	family, err := s.Catalog.RepoFamily(ctx, named.ID)
	if err != nil {
		return purged, err
	}
	repos := []audit.Repository{named}
	for _, row := range family {
		if row.ID != named.ID {
			repos = append(repos, audit.Repository{ID: row.ID, Name: row.Name, Target: named.Target})
		}
	}
	for _, repo := range repos {
		if err := s.stopRuns(ctx, who, repo); err != nil {
			return purged, err
		}
		runs, err := s.Purge(context.WithoutCancel(ctx), repo)
		if err != nil {
			return purged, blame(err)
		}
		purged.Repos, purged.Runs = append(purged.Repos, repo.Name), purged.Runs+runs
	}
	return purged, nil
}

// stopRuns cancels a repository's open runs, and waits until they have ended and their calls in
// flight have been settled, after which no worker writes to them.
func (s *Service) stopRuns(ctx context.Context, who access.Principal, repo audit.Repository) error {
	for began := time.Now(); time.Since(began) < stopPatience; time.Sleep(stopPoll) {
		runs, err := s.Catalog.RepoRuns(ctx, repo.ID)
		runs = slices.DeleteFunc(runs, func(run catalog.Run) bool { return run.State.Ended() && run.Reserved == 0 })
		if err != nil || len(runs) == 0 {
			return err
		}
		for _, run := range runs {
			if run.State != catalog.Running && run.State != catalog.Paused {
				continue
			}
			if err = s.Catalog.CancelRun(ctx, run.ID, "purged by "+who.Name); err == nil {
				err = s.Wake(ctx, run, false)
			}
			if err != nil && !errors.Is(err, catalog.ErrState) {
				return err
			}
		}
	}
	return fault.Conflict.New("the runs of %s are cancelled and have not stopped yet: try again", repo.Name)
}

// ApplyRetention does now what a serving coordinator does once a day.
func (s *Service) ApplyRetention(ctx context.Context, who access.Principal, _ None) (activities.Pruned, error) {
	if err := who.Require(access.Administer); err != nil {
		return activities.Pruned{}, err
	}
	return s.Prune(ctx)
}
