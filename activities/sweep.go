package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/notify"
)

const (
	// sweepPoll is the pause between looks at a sweep's runs. Those that end within it share one step.
	sweepPoll = 250 * time.Millisecond
	// openPatience bounds how long one repository's host can delay the others' start.
	openPatience = 2 * time.Minute
	// launchesPerStep keeps one workflow task far below Temporal's limit on pending children.
	launchesPerStep = 100
)

// SweepStep is where a sweep's workflow stands. The catalog holds the rest.
type SweepStep struct {
	// Name is set by a schedule, which cannot know the ID.
	Name string `json:"name,omitempty"`
	ID   string `json:"id,omitempty"`
	// Launched are the runs whose workflows have been started since the last step.
	Launched []string `json:"launched,omitempty"`
}

// SweepMoves is what a sweep's workflow is to do next.
type SweepMoves struct {
	// Launch are runs that need a workflow, and Reopened those of them that had ended before.
	Launch   []string `json:"launch,omitempty"`
	Reopened []string `json:"reopened,omitempty"`
	// Wake are runs that have been cancelled.
	Wake []string `json:"wake,omitempty"`
	Done bool     `json:"done,omitempty"`
}

// AdvanceSweep accounts for the runs that have ended, and opens the next. It returns once there is
// something for the workflow to do.
func (a *Activities) AdvanceSweep(ctx context.Context, step SweepStep) (SweepMoves, error) {
	defer heartbeat(ctx)()
	if err := a.d.Catalog.SetItemsLaunched(ctx, step.ID, step.Launched); err != nil {
		return SweepMoves{}, err
	}
	for {
		moves, err := a.d.advanceSweep(ctx, step.ID)
		if err != nil || moves.Done || len(moves.Launch)+len(moves.Wake) > 0 {
			return moves, err
		}
		select {
		case <-time.After(sweepPoll):
		case <-ctx.Done():
			return moves, ctx.Err()
		}
	}
}

// sweepEnd is how a sweep ends, and what becomes of the repositories that it did not get through.
type sweepEnd struct {
	state   catalog.SweepState
	outcome catalog.ItemOutcome
	reason  string
}

func endOf(sweep catalog.Sweep) sweepEnd {
	switch {
	case sweep.State == catalog.SweepCancelling:
		return sweepEnd{catalog.SweepCancelled, catalog.ItemCancelled, "the sweep was " + sweep.Reason}
	case time.Now().After(sweep.Deadline.Time):
		return sweepEnd{catalog.SweepExpired, catalog.ItemPastDeadline, "the sweep reached its deadline"}
	}
	return sweepEnd{state: catalog.SweepFinished}
}

func (e sweepEnd) early() bool { return e.outcome != "" }

func (d *Deps) advanceSweep(ctx context.Context, id string) (moves SweepMoves, err error) {
	sweep, err := d.Catalog.Sweep(ctx, id)
	switch {
	case err != nil:
		return moves, err
	case !sweep.Ended.IsZero():
		return SweepMoves{Done: true}, d.announceSweep(ctx, sweep)
	case !sweep.Planned:
		return moves, d.planSweep(ctx, sweep)
	}
	end := endOf(sweep)
	if err := d.settleEnded(ctx, id, end); err != nil {
		return moves, err
	}
	if end.early() {
		err = d.stopItems(ctx, id, end, &moves)
	} else {
		err = d.startItems(ctx, sweep, &moves)
	}
	if err != nil {
		return moves, err
	}
	pending, err := d.Catalog.HasPendingItems(ctx, id)
	if err != nil {
		return moves, err
	}
	open, err := d.Catalog.OpenItems(ctx, id)
	if err == nil && len(open) == 0 && !pending {
		err = d.Catalog.EndSweep(ctx, id, end.state)
	}
	for _, item := range open {
		if item.Run != "" && !item.Launched && !item.RunState.Ended() && len(moves.Launch) < launchesPerStep {
			if moves.Launch = append(moves.Launch, item.Run); item.Reopened {
				moves.Reopened = append(moves.Reopened, item.Run)
			}
		}
	}
	return moves, err
}

func (d *Deps) settleEnded(ctx context.Context, sweep string, end sweepEnd) error {
	open, err := d.Catalog.OpenItems(ctx, sweep)
	if err != nil {
		return err
	}
	open = slices.DeleteFunc(open, func(item catalog.OpenItem) bool { return !item.RunState.Ended() })
	return each(ctx, open, func(ctx context.Context, _ int, item catalog.OpenItem) error {
		run, err := d.Catalog.Run(ctx, item.Run)
		if errors.Is(err, catalog.ErrNotFound) || err == nil && !run.State.Ended() {
			return nil // purged or resumed since
		}
		if err != nil {
			return err
		}
		outcome, reason := outcomeOf(run), run.Reason
		if outcome == catalog.ItemCancelled && end.early() {
			outcome, reason = end.outcome, end.reason
		}
		return d.Catalog.SettleItem(ctx, sweep, item.Repo, outcome, reason, "")
	})
}

var haltOutcomes = map[catalog.Halt]catalog.ItemOutcome{
	RefusedEmpty: catalog.ItemEmpty, RefusedUnreachable: catalog.ItemUnreachable, RefusedInvalid: catalog.ItemInvalid,
	catalog.HaltQuota: catalog.ItemOutOfQuota, catalog.HaltCancelled: catalog.ItemCancelled,
}

func outcomeOf(run catalog.Run) catalog.ItemOutcome {
	switch outcome, known := haltOutcomes[run.Halt]; {
	case known:
		return outcome
	case run.State != catalog.Complete:
		return catalog.ItemIncomplete
	case run.Profile == contract.ProfileScan:
		return catalog.ItemScanned
	case run.Partial:
		return catalog.ItemPartial
	}
	return catalog.ItemComplete
}

// stopItems cancels the sweep's own runs, which keep their work. A person's run that it joined goes on.
func (d *Deps) stopItems(ctx context.Context, sweep string, end sweepEnd, moves *SweepMoves) error {
	if err := d.Catalog.SettlePendingItems(ctx, sweep, end.outcome, end.reason); err != nil {
		return err
	}
	open, err := d.Catalog.OpenItems(ctx, sweep)
	if err != nil {
		return err
	}
	for _, item := range open {
		if item.RunState == catalog.Cancelling || item.RunState.Ended() || len(moves.Wake) == launchesPerStep {
			continue
		}
		id := cmp.Or(item.Run, sweepRunID(sweep, item.Repo)) // a crash may have left a run that was never recorded
		run, err := d.Catalog.Run(ctx, id)
		switch {
		case errors.Is(err, catalog.ErrNotFound) || err == nil && run.Origin != catalog.FromSweep:
			err = d.Catalog.SettleItem(ctx, sweep, item.Repo, end.outcome, end.reason, "")
		case err == nil && item.Run == "":
			err = d.Catalog.SetItemRun(ctx, sweep, item.Repo, run, false)
		case err == nil:
			err, moves.Wake = d.Catalog.CancelRun(ctx, id, end.reason), append(moves.Wake, id)
		}
		if err != nil && !errors.Is(err, catalog.ErrState) {
			return err
		}
	}
	return nil
}

func sweepRunID(sweep, repo string) string { return audit.Digest([]string{sweep, repo})[:16] }

// startItems opens a run for each repository whose turn comes. None comes while the fleet is paused.
func (d *Deps) startItems(ctx context.Context, sweep catalog.Sweep, moves *SweepMoves) error {
	holds, err := d.Catalog.Holds(ctx)
	if err != nil || len(holds) > 0 && holds[0].Account == "" {
		return err
	}
	if err := d.Catalog.FillSweep(ctx, sweep.ID, d.Quotas()); err != nil {
		return err
	}
	open, err := d.Catalog.OpenItems(ctx, sweep.ID)
	if err != nil {
		return err
	}
	open = slices.DeleteFunc(open, func(item catalog.OpenItem) bool { return item.Run != "" })
	superseded := make([]string, len(open))
	err = each(ctx, open, func(ctx context.Context, i int, item catalog.OpenItem) (err error) {
		superseded[i], err = d.openItem(ctx, sweep, item.SweepItem)
		return err
	})
	moves.Wake = slices.DeleteFunc(superseded, func(run string) bool { return run == "" })
	return err
}

// openItem gives a repository a run, or else the reason why it has none. It returns any run that was
// cancelled in the new one's favour.
func (d *Deps) openItem(ctx context.Context, sweep catalog.Sweep, item catalog.SweepItem) (superseded string, err error) {
	bounded, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	var opened Opened
	request, err := d.FleetRequest(bounded, item.Repo, item.Profile)
	if err == nil {
		opened, err = d.Open(bounded, Order{Request: request,
			Run: catalog.Run{ID: sweepRunID(sweep.ID, item.Repo), Origin: catalog.FromSweep, Sweep: sweep.ID, Actor: "sweep " + sweep.Name}})
	}
	refuse := func(code catalog.Halt, reason string) error {
		return d.Catalog.SettleItem(ctx, sweep.ID, item.Repo, haltOutcomes[code], contract.Plain(reason), code)
	}
	switch {
	case err == nil:
		err = d.Catalog.SetItemRun(ctx, sweep.ID, item.Repo, opened.Run, opened.Reopened)
	case fault.KindOf(err) == fault.OverQuota:
		err = refuse(catalog.HaltQuota, err.Error())
	case fault.KindOf(err) != "":
		err = refuse(RefusedInvalid, err.Error())
	case bounded.Err() != nil && ctx.Err() == nil:
		err = refuse(RefusedUnreachable, "its host did not answer within "+openPatience.String())
	}
	return opened.Superseded, err
}

func (d *Deps) announceSweep(ctx context.Context, sweep catalog.Sweep) error {
	totals, err := d.Catalog.SweepTotals(ctx, sweep, nil)
	if err != nil {
		return err
	}
	event := notify.Event{ID: sweep.ID, Kind: notify.SweepEnded, Link: "/sweeps/" + sweep.ID}
	for _, total := range totals {
		event.Count += total.Repos
	}
	return d.Notify(ctx, "", event)
}
