package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/notify"
)

const (
	// stuckAfter is how long a running run may go without a reply from a model or a step of its plan.
	stuckAfter = 2 * time.Hour
	// The shares of a quota, in percent, at which its owner is told.
	quotaWarning, quotaSpent = 80, 100
)

// announce tells receivers what a run has found, and that it is incomplete. Whoever cancelled a run
// knows, and a quota that stops many runs is told once.
func (d *Deps) announce(ctx context.Context, p Published) error {
	if len(d.Config().Notifications) == 0 {
		return nil
	}
	if err := d.announceFindings(ctx, p.Run); err != nil || p.Run.State != catalog.Incomplete {
		return err
	}
	switch p.Run.Halt {
	case catalog.HaltCancelled:
		return nil
	case catalog.HaltQuota:
		return d.announceSpentQuota(ctx, p.Run.Charged())
	}
	return d.announceRun(ctx, p.Run, notify.RunIncomplete)
}

// announceRun tells of a run again only if it has made calls since.
func (d *Deps) announceRun(ctx context.Context, run catalog.Run, kind notify.Kind) error {
	return d.Notify(ctx, run.Repo, notify.Event{ID: fmt.Sprint(run.ID, "-", run.Usage.Output), Kind: kind, Team: run.Team, Repo: run.RepoName, Link: "/runs/" + run.ID})
}

func (d *Deps) announceFailure(ctx context.Context, id string) error {
	run, err := d.Catalog.Run(ctx, id)
	if err != nil || run.State.Ended() {
		return err
	}
	return d.announceRun(ctx, run, notify.RunIncomplete)
}

// announceFindings counts the findings and urgent leads that this run opened, or raised to that.
// A resumed run that finds more tells its new total.
func (d *Deps) announceFindings(ctx context.Context, run catalog.Run) error {
	counts := map[notify.Kind]int{}
	for filter := (catalog.EventFilter{Run: run.ID, Limit: catalog.MaxPage}); ; {
		events, err := d.Catalog.FindingEvents(ctx, filter)
		if err != nil {
			return err
		}
		if len(events) == 0 {
			break
		}
		for _, e := range events {
			switch {
			case e.State != catalog.FindingOpen || e.Kind != catalog.EventNew && e.Kind != catalog.EventBackAgain && e.Kind != catalog.EventChanged:
			case e.Verdict == contract.Confirmed:
				counts[notify.NewFinding]++
			case e.Priority == contract.Now:
				counts[notify.UrgentLead]++
			}
		}
		filter.After = events[len(events)-1].Seq
	}
	for kind, n := range counts {
		event := notify.Event{ID: fmt.Sprint(run.ID, "-", n), Kind: kind, Team: run.Team, Repo: run.RepoName, Count: n, Link: "/findings?repo=" + run.Repo}
		if err := d.Notify(ctx, run.Repo, event); err != nil {
			return err
		}
	}
	return nil
}

// percentUsed is the share of the limit that is nearest to being reached.
func percentUsed(use catalog.QuotaUse) (percent int64) {
	q, used := use.Quota, use.Total
	for _, limit := range [][2]int64{{int64(used.Spent), int64(q.USD)}, {used.Tokens, q.Tokens}, {used.Runs, q.Runs}} {
		if limit[1] > 0 {
			percent = max(percent, 100*limit[0]/limit[1])
		}
	}
	return percent
}

// announceQuota tells of a threshold once in each period, and again after the quota has changed.
func (d *Deps) announceQuota(ctx context.Context, use catalog.QuotaUse, threshold int) error {
	id := fmt.Sprint(audit.Digest(use.Quota), "-", use.Start.Format(time.DateOnly), "-", threshold)
	return d.Notify(ctx, "", notify.Event{ID: id, Kind: notify.QuotaThreshold, Team: use.Quota.Team, Count: threshold, Link: "/spend"})
}

// announceSpentQuota is needed because a quota stops calls a little before its last dollar.
func (d *Deps) announceSpentQuota(ctx context.Context, team string) error {
	quotas := slices.DeleteFunc(d.Quotas(), func(q catalog.Quota) bool { return q.Team != "" && q.Team != team || q.USD == 0 && q.Tokens == 0 })
	uses, err := d.Catalog.QuotaUse(ctx, quotas, time.Now())
	if err != nil || len(uses) == 0 {
		return err
	}
	fullest := slices.MaxFunc(uses, func(a, b catalog.QuotaUse) int { return cmp.Compare(percentUsed(a), percentUsed(b)) })
	return d.announceQuota(ctx, fullest, quotaSpent)
}

// WatchFleet tells receivers of the quotas that have passed a threshold, and of the runs that are stuck.
func (d *Deps) WatchFleet(ctx context.Context) error {
	if len(d.Config().Notifications) == 0 {
		return nil
	}
	uses, err := d.Catalog.QuotaUse(ctx, d.Quotas(), time.Now())
	if err != nil {
		return err
	}
	for _, use := range uses {
		if percent := percentUsed(use); percent >= quotaSpent {
			err = cmp.Or(err, d.announceQuota(ctx, use, quotaSpent))
		} else if percent >= quotaWarning {
			err = cmp.Or(err, d.announceQuota(ctx, use, quotaWarning))
		}
	}
	stuck, failure := d.Catalog.StuckRuns(ctx, time.Now().Add(-stuckAfter))
	for _, run := range stuck {
		err = cmp.Or(err, d.announceRun(ctx, run, notify.RunStuck))
	}
	return cmp.Or(err, failure)
}
