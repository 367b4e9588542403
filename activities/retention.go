package activities

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
)

// noticeMemory is how long the outbox remembers an event. It outlasts a quota's longest period.
const noticeMemory = 45 * 24 * time.Hour

// Pruned counts what retention removed.
type Pruned struct {
	Snapshots int `json:"snapshots"`
	// Transcripts counts runs.
	Transcripts int `json:"transcripts"`
	Checkpoints int `json:"checkpoints"`
}

// Prune removes the snapshots and transcripts that are past their retention and that nothing needs,
// and the checkpoints that crashes left behind. Results, receipts and findings stay. A repository
// that fails does not stop the others.
func (d *Deps) Prune(ctx context.Context) (Pruned, error) {
	var pruned Pruned
	repos, err := d.Catalog.AuditedRepos(ctx)
	errs := []error{err, d.clearPurged(ctx), d.Catalog.ForgetNotices(ctx, time.Now().Add(-noticeMemory))}
	for _, repo := range repos {
		if ctx.Err() != nil {
			return pruned, ctx.Err()
		}
		if err := (&pruner{d: d, repo: repo, pruned: &pruned}).prune(ctx); err != nil {
			errs = append(errs, fmt.Errorf("prune %s: %w", repo, err))
		}
	}
	return pruned, errors.Join(errs...)
}

// pruner applies retention to one repository.
type pruner struct {
	d      *Deps
	repo   string
	pruned *Pruned
	runs   []catalog.Run
	// source and transcripts hold the runs whose snapshot, and whose transcripts, stay at any age.
	source, transcripts map[string]bool
}

func older(t time.Time, age time.Duration) bool { return age > 0 && !t.IsZero() && time.Since(t) > age }

func (p *pruner) prune(ctx context.Context) (err error) {
	if p.runs, err = p.d.Catalog.RepoRuns(ctx, p.repo); err != nil {
		return err
	}
	if err := p.findNeeds(ctx); err != nil {
		return err
	}
	stages, err := p.d.Catalog.PruneStages(ctx, p.repo)
	if err != nil {
		return err
	}
	retention, inUse := p.d.Config().Retention, map[string]bool{}
	for _, run := range p.runs {
		dropSource := !p.source[run.ID] && older(run.Ended.Time, retention.Snapshots)
		dropTranscripts := !p.transcripts[run.ID] && older(run.Ended.Time, retention.Transcripts)
		if !dropSource {
			inUse[run.Snapshot] = true
		}
		if (dropSource || dropTranscripts) && run.State == catalog.Incomplete && run.Halt != "" {
			if err := p.d.Catalog.RetireRun(ctx, run.ID); err != nil {
				return err
			}
		}
		if err := p.pruneRun(ctx, run, stages[run.ID], dropTranscripts); err != nil {
			return err
		}
	}
	return p.pruneSnapshots(ctx, inUse, retention.Snapshots)
}

// findNeeds marks what open runs, the next run and live findings need. The next run of a branch
// builds on the latest that a model made, and continues it if it was stopped.
func (p *pruner) findNeeds(ctx context.Context) error {
	p.source, p.transcripts = map[string]bool{}, map[string]bool{}
	branches := map[string]bool{}
	for _, run := range p.runs {
		request, err := audit.RequestOf(run)
		if err != nil {
			return err
		}
		line := fmt.Sprint(run.Ref, run.Tracked)
		if run.State.Ended() && run.Kind == audit.Kind && run.Profile != contract.ProfileScan && request.Diff == "" &&
			audit.ProgressOf(run).Checkpoint != "" && !branches[line] {
			branches[line], p.source[run.ID], p.transcripts[run.ID] = true, true, run.Halt != ""
		}
	}
	holders, err := p.d.Catalog.RunsOfLiveFindings(ctx, p.repo)
	for _, id := range holders {
		p.source[id], p.transcripts[id] = true, true
		result, err := audit.LoadResult(ctx, p.d.Store, id)
		if errors.Is(err, blob.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		for _, record := range result.Findings {
			if record.Verdict != contract.Rejected {
				p.transcripts[result.Details.Records[record.Fingerprint].CarriedFrom] = true
			}
		}
	}
	return err
}

func (p *pruner) pruneRun(ctx context.Context, run catalog.Run, stage catalog.PruneStage, dropTranscripts bool) error {
	next := catalog.PrunedStrays
	if dropTranscripts {
		next = catalog.PrunedTranscripts
	}
	if !run.State.Ended() || stage >= next {
		return nil
	}
	checkpoints, err := p.d.Store.List(ctx, keys.Run(run.ID, audit.StateObjects))
	if err != nil {
		return err
	}
	for _, object := range checkpoints {
		// One written after the run ended belongs to a resumption.
		if object.Key != audit.ProgressOf(run).Checkpoint && object.Modified.Before(run.Ended.Time) {
			if err := p.d.Store.Delete(ctx, object.Key); err != nil {
				return err
			}
			p.pruned.Checkpoints++
		}
	}
	if dropTranscripts && run.Calls > 0 {
		p.pruned.Transcripts++
	}
	if dropTranscripts {
		if err := p.d.deletePrefixes(ctx, transcriptPrefixes(run.ID)...); err != nil {
			return err
		}
	}
	return p.d.Catalog.SetPruneStage(ctx, run.ID, next)
}

func (p *pruner) pruneSnapshots(ctx context.Context, inUse map[string]bool, age time.Duration) error {
	snapshots, err := p.d.Store.List(ctx, keys.Snapshot(p.repo, ""))
	if err != nil {
		return err
	}
	for _, object := range snapshots {
		id := path.Base(object.Key)
		if inUse[id] || !older(object.Modified, age) {
			continue
		}
		// A run that has begun since may have found this snapshot in the store, and rely on it.
		latest, err := p.d.Catalog.Runs(ctx, catalog.RunFilter{Repo: p.repo})
		if err != nil || slices.ContainsFunc(latest, func(r catalog.Run) bool {
			return r.Snapshot == "" && !r.State.Ended() || r.Snapshot == id && !older(r.Ended.Time, age)
		}) {
			return err
		}
		if err := p.d.Store.Delete(ctx, object.Key); err != nil {
			return err
		}
		p.d.Shelf.Forget(p.repo)
		p.pruned.Snapshots++
	}
	return nil
}
