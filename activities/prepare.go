package activities

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/sdk/activity"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/scan/sarifin"
)

// fetchAttempts is how often a sweep tries a git host. A person is told at once.
const fetchAttempts = 3

// Step is where a run's plan stands.
type Step struct {
	Run string `json:"run"`
	// Checkpoint is the key of the plan. It is empty if the run has none.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Done says that no agent is open, or none can go on.
	Done bool `json:"done,omitempty"`
	// Queued says that the run cannot be prepared yet: it is paused, or an earlier one is in its way.
	Queued bool `json:"queued,omitempty"`
}

// Prepare snapshots and scans the target, carries over earlier work, and plans the first agents.
// A run that has a plan already gets that one. Bad input ends the run as refused.
func (a *Activities) Prepare(ctx context.Context, id string) (Step, error) {
	defer heartbeat(ctx)()
	d := a.d
	run, request, err := d.load(ctx, id)
	if err != nil {
		return Step{}, err
	}
	if key := audit.ProgressOf(run).Checkpoint; key != "" {
		return Step{Run: id, Checkpoint: key}, nil
	}
	if run.State == catalog.Cancelling || run.State.Ended() {
		return Step{Run: id, Done: true}, d.Catalog.EndRun(ctx, id, catalog.Refused, "cancelled before it began", catalog.HaltCancelled, false)
	}
	if queued, err := d.queued(ctx, run, request); queued || err != nil {
		return Step{Run: id, Queued: true}, err
	}
	step, err := d.prepare(ctx, run, request)
	mayPass := errors.Is(err, checkout.ErrUnreachable) && run.Origin == catalog.FromSweep && activity.GetInfo(ctx).Attempt < fetchAttempts
	if code := RefusalCode(err); code != "" && !mayPass {
		return Step{Run: id, Done: true}, d.Catalog.EndRun(ctx, id, catalog.Refused, contract.Plain(err.Error()), code, false)
	}
	return step, err
}

// The halt codes of a refused run.
const (
	RefusedEmpty       catalog.Halt = "empty"
	RefusedUnreachable catalog.Halt = "unreachable"
	RefusedInvalid     catalog.Halt = "invalid"
)

// RefusalCode classifies an error in a run's input, and returns "" for any other.
func RefusalCode(err error) catalog.Halt {
	is := func(target error) bool { return errors.Is(err, target) }
	switch {
	case is(checkout.ErrEmpty):
		return RefusedEmpty
	case is(checkout.ErrUnreachable), is(checkout.ErrNotFound):
		return RefusedUnreachable
	case is(checkout.ErrBadTarget), is(checkout.ErrBadRef), is(checkout.ErrTooLarge), fault.KindOf(err) == fault.Invalid:
		return RefusedInvalid
	}
	return ""
}

func (d *Deps) load(ctx context.Context, id string) (catalog.Run, audit.Request, error) {
	run, err := d.Catalog.Run(ctx, id)
	if err != nil {
		return run, audit.Request{}, err
	}
	request, err := audit.RequestOf(run)
	return run, request, err
}

// queued reports whether to wait for an earlier run of the same branch, whose work this one would
// otherwise buy again.
func (d *Deps) queued(ctx context.Context, run catalog.Run, request audit.Request) (bool, error) {
	if run.State == catalog.Paused || request.Profile == contract.ProfileScan {
		return run.State == catalog.Paused, nil
	}
	open, err := d.Catalog.Runs(ctx, catalog.RunFilter{Repo: run.Repo, Kind: audit.Kind, States: []catalog.RunState{catalog.Running, catalog.Cancelling}})
	return slices.ContainsFunc(open, func(other catalog.Run) bool {
		theirs, err := audit.RequestOf(other)
		return other.Number < run.Number && err == nil && theirs.SameLine(request)
	}), err
}

func (d *Deps) prepare(ctx context.Context, run catalog.Run, request audit.Request) (Step, error) {
	var hits *sarifin.Log
	if request.Hits != "" {
		var err error
		if hits, err = blob.GetJSON[*sarifin.Log](ctx, d.Store, keys.Run(run.ID, audit.ImportedHitsObject)); err != nil {
			return Step{}, err
		}
	}
	draft, err := d.Draft(ctx, run, request, hits)
	if err != nil {
		return Step{}, err
	}
	state, snap := draft.State, draft.Snapshot
	if minimum := state.MinimumBudget(); state.Budget > 0 && state.Budget < minimum {
		return Step{}, fault.Invalid.New("%s: reconnaissance, the critics and one verifier need a budget of %d agents, and it is %d",
			contract.ReasonBudgetCannotFundRecon, minimum, state.Budget)
	}
	if err := d.Shelf.Put(ctx, run.Repo, snap); err != nil {
		return Step{}, err
	}
	if err := blob.PutJSON(ctx, d.Store, keys.Run(run.ID, audit.GroundworkObject), draft.Groundwork); err != nil {
		return Step{}, err
	}
	source := catalog.Source{Ref: draft.Branch, Commit: draft.Commit, Snapshot: snap.ID, Tracked: draft.Tracked}
	if request.Ref != "" {
		source.Ref = request.Ref
	}
	if err := d.Catalog.SetRunSource(ctx, run.ID, source); err != nil {
		return Step{}, err
	}
	launches := plan.Step(state, snap, nil, false)
	return d.checkpoint(ctx, &audit.Checkpoint{State: state, Launches: launches}, len(launches) == 0)
}
