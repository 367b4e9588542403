package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
)

// WakeOpenRuns gives every open run a live workflow, without waiting for Temporal to notice that a
// coordinator has died. It resumes the runs of sweeps that a single command paused.
func (s *Service) WakeOpenRuns(ctx context.Context) error {
	filter := catalog.RunFilter{States: []catalog.RunState{catalog.Running, catalog.Paused, catalog.Cancelling}, Limit: catalog.MaxPage}
	for {
		runs, err := s.Catalog.Runs(ctx, filter)
		if err != nil || len(runs) == 0 {
			return err
		}
		for _, run := range runs {
			if err := s.wakeOpenRun(ctx, run.ID); err != nil && !errors.Is(err, catalog.ErrState) && !errors.Is(err, catalog.ErrNotFound) {
				return err
			}
		}
		filter.After = runs[len(runs)-1].ID
	}
}

// wakeOpenRun reads the run afresh, since it may have ended while others were woken.
func (s *Service) wakeOpenRun(ctx context.Context, id string) error {
	run, err := s.Catalog.Run(ctx, id)
	if err != nil || run.State.Ended() {
		return err
	}
	if run.State == catalog.Paused && run.Origin == catalog.FromSweep && run.Reason == audit.Interrupted {
		if err := s.Catalog.ResumeRun(ctx, id); err != nil {
			return err
		}
	}
	return s.Wake(ctx, run, false)
}

// WakeOpenSweeps gives open sweeps a live workflow: all of them, or only those past their deadline,
// which would otherwise keep every later sweep of their name from starting.
func (s *Service) WakeOpenSweeps(ctx context.Context, onlyOverdue bool) error {
	sweeps, err := s.Catalog.Sweeps(ctx, catalog.SweepFilter{Open: true, Limit: catalog.MaxPage})
	for _, sweep := range sweeps {
		if time.Now().After(sweep.Deadline.Time) {
			err = cmp.Or(err, s.wakeWithRuns(ctx, sweep))
		} else if !onlyOverdue {
			err = cmp.Or(err, s.WakeSweep(ctx, sweep))
		}
	}
	return err
}
