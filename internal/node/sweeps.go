package node

import (
	"cmp"
	"context"
	"time"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/workflows"
)

const (
	// firstListing is how long a start waits for the git hosts. The listing then goes on by itself.
	firstListing = 5 * time.Second
	// The periods of the jobs that one coordinator does for all.
	advisoryCheck, listingPeriod, prunePeriod = time.Minute, 30 * time.Minute, 24 * time.Hour
)

// ServeFleet starts what only a serving coordinator does: sweeps and their schedules, the listing of
// sources, notifications, retention and the refreshing of advisories.
func (n *Node) ServeFleet(ctx context.Context) error {
	s := n.Service
	if err := s.EnsureRepos(ctx); err != nil {
		return err
	}
	if err := n.Poll(workflows.SweepQueue, workflows.RegisterSweeps); err != nil {
		return err
	}
	recovered := false
	n.every("waking open work", time.Minute, func(ctx context.Context) error {
		if recovered {
			return s.WakeOpenSweeps(ctx, true)
		}
		err := cmp.Or(s.WakeOpenRuns(ctx), s.WakeOpenSweeps(ctx, false))
		recovered = err == nil
		return err
	})
	n.every("scheduling sweeps", time.Second, n.following("schedules", listingPeriod, s.SyncSchedules))
	n.every("watching quotas and runs", 10*time.Second, s.WatchFleet)
	n.every("sending notifications", time.Second, s.DeliverNotices)
	n.every("refreshing advisories", time.Second, n.following("checking advisories", advisoryCheck, s.RefreshAdvisories))
	n.every("checking the disk", time.Minute, func(context.Context) error { return n.Dir.CheckRoom() })
	n.every("retention", time.Hour, n.prune)
	listed, done := context.WithTimeout(ctx, firstListing)
	defer done()
	n.every("listing the sources", time.Second, n.following("sources", listingPeriod, func(ctx context.Context) error {
		defer done()
		return n.listSources(ctx)
	}))
	<-listed.Done()
	return nil
}

// Reloaded follows a Reload. Teams and lists apply at once, and schedules and the git hosts follow.
func (n *Node) Reloaded(ctx context.Context) error { return n.Service.EnsureRepos(ctx) }

// failurePause spaces the attempts at a job that keeps failing.
const failurePause = 10 * time.Second

// every runs a job now, and then with pauses, until Close.
func (n *Node) every(name string, pause time.Duration, job func(context.Context) error) {
	n.Go(name, func(ctx context.Context) error {
		for {
			wait := pause
			if err := job(ctx); err != nil && ctx.Err() == nil {
				n.Logger.Error(name+" failed", "error", err)
				wait = max(pause, failurePause)
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return nil
			}
		}
	})
}

// following returns a job that runs for each new configuration until it succeeds, and once in each
// period on one of the coordinators.
func (n *Node) following(chore string, period time.Duration, job func(context.Context) error) func(context.Context) error {
	var followed *config.Fleet
	var asked time.Time
	return func(ctx context.Context) error {
		cfg := n.Service.Config()
		if cfg == followed && time.Since(asked) < time.Minute {
			return nil
		}
		asked = time.Now()
		due, err := n.Service.Catalog.TakeChore(ctx, chore, period)
		if err != nil || !due && cfg == followed {
			return err
		}
		if err = job(ctx); err == nil {
			followed = cfg
		}
		return err
	}
}

func (n *Node) listSources(ctx context.Context) error {
	if err := n.Service.SyncRepos(ctx, activities.ListingPatience); err != nil {
		return err
	}
	failing, err := n.Service.Catalog.FailingSources(ctx)
	for _, source := range failing {
		n.Logger.Warn("a source keeps its last known repositories", "source", source.ID, "error", source.Problem)
	}
	return err
}

func (n *Node) prune(ctx context.Context) error {
	if due, err := n.Service.Catalog.TakeChore(ctx, "retention", prunePeriod); err != nil || !due {
		return err
	}
	pruned, err := n.Service.Prune(ctx)
	n.Logger.Info("retention applied", "snapshots", pruned.Snapshots, "transcripts", pruned.Transcripts, "checkpoints", pruned.Checkpoints)
	return err
}
