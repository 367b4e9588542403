package activities

import (
	"context"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/keys"
)

// Purge deletes the rows, objects and mirrors of a repository that has no open run, and returns how
// many runs it had. Repeating it finishes a purge that failed half-way.
func (d *Deps) Purge(ctx context.Context, repo audit.Repository) (int, error) {
	runs, err := d.Catalog.RepoRuns(ctx, repo.ID)
	if err != nil {
		return 0, err
	}
	targets := map[string]bool{repo.Target: true} // a rename leaves a mirror under the old address
	for _, run := range runs {
		if request, err := audit.RequestOf(run); err == nil {
			targets[request.Repository.Target] = true
		}
	}
	for target := range targets {
		if err := checkout.RemoveMirror(ctx, d.MirrorDir, target); err != nil {
			return 0, err
		}
	}
	if err := d.Catalog.PurgeRepo(ctx, repo.ID); err != nil {
		return 0, err
	}
	defer d.Shelf.Forget(repo.ID)
	err = d.deletePrefixes(ctx, keys.Snapshot(repo.ID, ""), keys.Bundle(repo.ID, ""), keys.Receipt(repo.ID, ""), keys.Inbox(repo.ID, ""))
	if err != nil {
		return 0, err
	}
	return len(runs), d.clearPurged(ctx)
}

// clearPurged deletes the objects of the runs that have left the catalog.
func (d *Deps) clearPurged(ctx context.Context) error {
	runs, err := d.Catalog.PurgedRuns(ctx)
	if err != nil {
		return err
	}
	return each(ctx, runs, func(ctx context.Context, _ int, run string) error {
		d.checkpoints.Delete(run)
		if err := d.deletePrefixes(ctx, append(transcriptPrefixes(run), keys.Run(run, ""))...); err != nil {
			return err
		}
		return d.Catalog.ForgetPurgedRun(ctx, run)
	})
}

func transcriptPrefixes(run string) []string {
	return []string{keys.Task(run, ""), keys.Work + run + "/"}
}

func (d *Deps) deletePrefixes(ctx context.Context, prefixes ...string) error {
	for _, prefix := range prefixes {
		if err := d.Store.DeletePrefix(ctx, prefix); err != nil {
			return err
		}
	}
	return nil
}
