package activities

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/runfolder"
	"github.com/auditfleet/auditfleet/internal/scan"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/version"
)

// Published is a run that has just ended, for those who index or announce it. They may be given
// the same run more than once.
type Published struct {
	// Run is the catalog's entry as it is about to be, with its final state.
	Run        catalog.Run
	Request    audit.Request
	Result     *contract.Run
	Groundwork audit.Groundwork
	Snapshot   *snapshot.Snapshot
}

// Publish writes the run's result, validated, and ends the run.
func (a *Activities) Publish(ctx context.Context, step Step) error {
	defer heartbeat(ctx)()
	d := a.d
	h, err := d.hold(ctx, step)
	if err != nil {
		return err
	}
	defer h.Unlock()
	if err := d.commit(ctx, h); err != nil {
		return err
	}
	p, err := d.conclude(ctx, h.checkpoint.State)
	if err != nil {
		return err
	}
	if _, err := runfolder.Files(p.Result, snapshotLines{p.Snapshot}); err != nil {
		d.Logger.Error("the result is invalid", "run", step.Run, "error", err)
		return fmt.Errorf("the result of run %s does not pass validation; see the coordinator's log", step.Run)
	}
	if err := blob.PutJSON(ctx, d.Store, keys.Run(step.Run, audit.ResultObject), p.Result); err != nil {
		return err
	}
	if err := blob.PutJSON(ctx, d.Store, keys.Run(step.Run, audit.IndexObject), p.Run); err != nil {
		return err
	}
	for _, listen := range []func(context.Context, Published) error{d.indexFindings, d.indexPackages, d.recordCost, d.announce} {
		if err := listen(ctx, p); err != nil {
			return err
		}
	}
	d.checkpoints.Delete(step.Run)
	return d.Catalog.EndRun(ctx, step.Run, p.Run.State, p.Run.Reason, p.Run.Halt, p.Run.Partial)
}

// Fail ends a run that the coordinator could not finish. What it has done is kept for a resumption.
func (a *Activities) Fail(ctx context.Context, run, reason string) error {
	a.d.checkpoints.Delete(run)
	if err := a.d.announceFailure(ctx, run); err != nil {
		return err
	}
	return a.d.Catalog.EndRun(ctx, run, catalog.Incomplete, "the coordinator failed: "+contract.Clip(contract.Plain(reason), 500), audit.HaltFailed, true)
}

type snapshotLines struct{ *snapshot.Snapshot }

func (s snapshotLines) Lines(path string) (int, bool) {
	file, ok := s.File(path)
	return file.Lines, ok
}

func (d *Deps) conclude(ctx context.Context, state *plan.State) (p Published, err error) {
	if p.Run, p.Request, err = d.load(ctx, state.Run); err != nil {
		return p, err
	}
	if p.Snapshot, err = d.Shelf.Get(ctx, state.Repo, state.Snapshot); err != nil {
		return p, err
	}
	if p.Groundwork, err = blob.GetJSON[audit.Groundwork](ctx, d.Store, keys.Run(state.Run, audit.GroundworkObject)); err != nil {
		return p, err
	}
	tasks, err := d.Catalog.RunTasks(ctx, state.Run)
	if err != nil {
		return p, err
	}
	var stopped contract.Gap
	if p.Run.State == catalog.Cancelling {
		stopped = contract.Gap{Code: string(catalog.HaltCancelled), Detail: "the run was cancelled (" + p.Run.Reason + ")"}
	} else if len(tasks.Halts) > 0 {
		stopped = contract.Gap{Code: string(tasks.Halts[0].Code), Detail: tasks.Halts[0].Reason}
	}
	var receipts []string
	p.Result, receipts = plan.Conclude(state, p.Snapshot, p.Groundwork.Scan.Hits, stopped)
	p.describe()
	p.Run.State, p.Run.Reason, p.Run.Halt, p.Run.Partial = catalog.Complete, "", "", p.Result.Partial
	if p.Run.Ended = (catalog.Time{Time: p.Result.Ended}); p.Result.IsIncomplete() {
		p.Run.State, p.Run.Reason, p.Run.Halt = catalog.Incomplete, cmp.Or(stopped.Detail, p.Result.Details.Gaps[0].Detail), catalog.Halt(stopped.Code)
	}
	if err := d.attachTriage(ctx, state.Repo, p.Result); err != nil {
		return p, err
	}
	if err := d.attachReceipts(ctx, state.Repo, p.Result, receipts); err != nil {
		return p, err
	}
	return p, d.attachSpend(ctx, p.Run, p.Result)
}

// describe adds what the planner does not know.
func (p *Published) describe() {
	result, work := p.Result, p.Groundwork
	result.ProductVersion, result.Target, result.Team, result.Exclude = version.String(), p.Request.Repository.Target, p.Run.Team, p.Request.Exclude
	result.Commit, result.Branch, result.Dirty, result.DiffBase, result.Sandbox = work.Commit, work.Branch, work.Dirty, work.BaseCommit, work.Sandbox
	result.SourceRef = cmp.Or(work.Commit, "snapshot "+result.Snapshot)
	result.Started, result.Ended = p.Run.Created.Time, time.Now().UTC()
	details := &result.Details
	details.Domains, details.UnplacedHits = work.Scan.Domains, work.Unplaced
	details.Warnings = slices.Concat(p.Request.Warnings, work.Warnings, audit.CacheWarning(p.Run))
	for _, domain := range work.Scan.Domains {
		nothingToMatch := domain.Domain == scan.Dependencies && slices.Contains(p.Request.Domains, scan.Dependencies) &&
			len(work.Scan.Inventory.Packages)+len(domain.Gaps) == 0
		if domain.State != scan.Checked && !nothingToMatch {
			details.Limits = append(details.Limits, contract.Gap{Code: "scanner_" + domain.State,
				Detail: fmt.Sprintf("Scanners, %s domain: %s (%s).", domain.Domain, strings.ReplaceAll(domain.State, "_", " "), strings.TrimSuffix(domain.Detail, "."))})
		}
	}
	if n := len(work.Unplaced); n > 0 {
		details.Limits = append(details.Limits, contract.Gap{Code: "unplaced_hits", Detail: contract.Plural(n, "imported result") + " named no line of this source, and went unjudged."})
	}
	for _, tool := range work.Unfinished {
		details.Gaps = append(details.Gaps, contract.Gap{Code: "imported_scan_failed", Detail: "The imported results of " + tool + " are of a run that did not finish."})
		result.RunStatus, result.IncompleteReason = contract.RunIncomplete, details.Gaps[0].Code
	}
	result.Partial = len(details.Limits) > 0
}

func (d *Deps) attachReceipts(ctx context.Context, repo string, result *contract.Run, paths []string) error {
	receipts := make([]contract.Receipt, len(paths))
	err := each(ctx, paths, func(ctx context.Context, i int, name string) (err error) {
		receipts[i], err = blob.GetJSON[contract.Receipt](ctx, d.Store, keys.Receipt(repo, strings.TrimSuffix(path.Base(name), ".json")))
		return err
	})
	result.Receipts = map[string]contract.Receipt{}
	for i, name := range paths {
		result.Receipts[name] = receipts[i]
	}
	return err
}

func (d *Deps) attachSpend(ctx context.Context, run catalog.Run, result *contract.Run) error {
	result.Spend = contract.Spend{USD: run.Spent.Float(), UncachedUSD: run.Uncached.Float(), MaxUSD: run.MaxCost.Float(), Calls: int(run.Calls),
		InputTokens: run.Usage.Input, OutputTokens: run.Usage.Output, CacheReadTokens: run.Usage.CacheRead, CacheWriteTokens: run.Usage.CacheWrite,
		ByRole: map[string]float64{}}
	result.Models = map[string]string{}
	spent, err := d.Catalog.RunSpend(ctx, run.ID)
	for _, row := range spent {
		result.Spend.ByRole[row.Role] += row.Cost.Float()
		result.Models[row.Role] = strings.TrimPrefix(result.Models[row.Role]+", "+row.Model, ", ")
	}
	return err
}
