package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Reindexed says what a rebuilding of the run index did.
type Reindexed struct {
	// Restored and Known count the ended runs in the object store that the catalog lacked, and had.
	Restored int `json:"restored"`
	Known    int `json:"known"`
	// Abandoned counts the open runs that were ended as incomplete, because their plans are gone.
	Abandoned int `json:"abandoned"`
	// Skipped names each run that could not be entered, with the reason.
	Skipped []string `json:"skipped,omitempty"`
}

// Reindex enters the ended runs that the object store has and the catalog lacks, oldest first, with
// their findings. It notifies nobody, and may be repeated. Stop ends the workflow of an open run.
func (d *Deps) Reindex(ctx context.Context, stop func(run string) error) (out Reindexed, err error) {
	if err := cmp.Or(d.EnsureRepos(ctx), d.clearPurged(ctx)); err != nil {
		return out, err
	}
	runs, err := d.storedRuns(ctx, &out)
	if err != nil {
		return out, err
	}
	for _, run := range runs {
		lacks, err := d.missedEnd(ctx, run)
		if lacks {
			err = d.restoreRun(ctx, run, stop)
		}
		switch {
		case errors.Is(err, catalog.ErrState) || errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrCorrupt):
			out.Skipped = append(out.Skipped, fmt.Sprintf("run %s: %v", run.ID, err))
		case err != nil:
			return out, err
		case lacks:
			out.Restored++
		default:
			out.Known++
		}
	}
	out.Abandoned, err = d.abandonPlanless(ctx, stop)
	return out, err
}

func (d *Deps) storedRuns(ctx context.Context, out *Reindexed) ([]catalog.Run, error) {
	objects, err := d.Store.List(ctx, keys.Runs)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o blob.Object) bool { return path.Base(o.Key) != audit.IndexObject })
	runs, damage := make([]catalog.Run, len(objects)), make([]error, len(objects))
	err = each(ctx, objects, func(ctx context.Context, i int, o blob.Object) (err error) {
		if runs[i], err = blob.GetJSON[catalog.Run](ctx, d.Store, o.Key); errors.Is(err, blob.ErrCorrupt) {
			damage[i] = err
			return nil
		} else if err != nil {
			return err
		}
		_, err = audit.RequestOf(runs[i]) // a format that is too new stops everything before the first change
		return err
	})
	for _, problem := range damage {
		if problem != nil {
			out.Skipped = append(out.Skipped, problem.Error())
		}
	}
	runs = slices.DeleteFunc(runs, func(run catalog.Run) bool { return run.ID == "" })
	slices.SortFunc(runs, func(a, b catalog.Run) int { return cmp.Or(a.Created.Compare(b.Created.Time), a.Number-b.Number) })
	return runs, err
}

// missedEnd reports whether the catalog knows nothing of this ending. An open run whose plan is
// there has been resumed since, or can still get there by itself.
func (d *Deps) missedEnd(ctx context.Context, ended catalog.Run) (bool, error) {
	known, err := d.Catalog.Run(ctx, ended.ID)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		err = d.Catalog.CheckRunFits(ctx, ended)
		return err == nil, err
	case err != nil:
		return false, err
	case known.State.Ended():
		return known.Ended.UnixMicro() < ended.Ended.UnixMicro(), nil
	case known.Kind == audit.Kind && audit.ProgressOf(known).Checkpoint == "":
		return true, nil
	}
	return d.planIsGone(ctx, known)
}

// restoreRun writes the run's row after its findings, so that a repeat makes up for an interruption.
func (d *Deps) restoreRun(ctx context.Context, run catalog.Run, stop func(string) error) error {
	if known, err := d.Catalog.Run(ctx, run.ID); err == nil && !known.State.Ended() {
		if err := stop(run.ID); err != nil {
			return err
		}
	}
	if run.Kind != audit.Kind {
		return d.Catalog.RestoreRun(ctx, run)
	}
	if planned, err := d.Store.Exists(ctx, audit.ProgressOf(run).Checkpoint); err != nil {
		return err
	} else if !planned {
		run.Progress = nil // it was resumed later, so the next audit cannot build on it
	}
	p, err := d.republished(ctx, run)
	if err != nil {
		return err
	}
	if err := cmp.Or(d.indexFindings(ctx, p), d.indexPackages(ctx, p)); err != nil {
		return err
	}
	if err := d.Catalog.RestoreRun(ctx, run); err != nil {
		return err
	}
	return d.recordCost(ctx, p)
}

func (d *Deps) republished(ctx context.Context, run catalog.Run) (p Published, err error) {
	p.Run = run
	if p.Request, err = audit.RequestOf(run); err != nil {
		return p, err
	}
	if p.Result, err = audit.LoadResult(ctx, d.Store, run.ID); err != nil {
		return p, err
	}
	if p.Groundwork, err = blob.GetJSON[audit.Groundwork](ctx, d.Store, keys.Run(run.ID, audit.GroundworkObject)); err != nil {
		return p, err
	}
	if p.Snapshot, err = d.Shelf.Get(ctx, run.Repo, run.Snapshot); errors.Is(err, blob.ErrNotFound) {
		p.Snapshot, err = &snapshot.Snapshot{}, nil // retention took it, and with it the findings' owners
	}
	return p, err
}

// abandonPlanless ends the open runs of a catalog that is older than the object store: they have
// since moved on, and deleted the checkpoint that it names.
func (d *Deps) abandonPlanless(ctx context.Context, stop func(string) error) (abandoned int, _ error) {
	filter := catalog.RunFilter{Kind: audit.Kind, States: []catalog.RunState{catalog.Running, catalog.Paused, catalog.Cancelling}, Limit: catalog.MaxPage}
	for {
		runs, err := d.Catalog.Runs(ctx, filter)
		if err != nil || len(runs) == 0 {
			return abandoned, err
		}
		for _, run := range runs {
			gone, err := d.planIsGone(ctx, run)
			if gone {
				abandoned++
				err = d.abandon(ctx, run.ID, stop)
			}
			if err != nil {
				return abandoned, err
			}
		}
		filter.After = runs[len(runs)-1].ID
	}
}

// planIsGone reads the run again, since a live one names its next checkpoint and then deletes the last.
func (d *Deps) planIsGone(ctx context.Context, run catalog.Run) (bool, error) {
	key := audit.ProgressOf(run).Checkpoint
	if key == "" {
		return false, nil
	}
	if exists, err := d.Store.Exists(ctx, key); exists || err != nil {
		return false, err
	}
	run, err := d.Catalog.Run(ctx, run.ID)
	return err == nil && audit.ProgressOf(run).Checkpoint == key, err
}

func (d *Deps) abandon(ctx context.Context, run string, stop func(string) error) error {
	if err := stop(run); err != nil {
		return err
	}
	if err := d.Catalog.EndRun(ctx, run, catalog.Incomplete, "its plan was lost when the catalog was restored", "", true); err != nil {
		return err
	}
	return d.Catalog.SetProgress(ctx, run, nil)
}
