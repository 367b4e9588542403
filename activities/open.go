package activities

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/scan/sarifin"
)

// Order asks for an audit.
type Order struct {
	Request audit.Request
	Hits    *sarifin.Log
	// Only, if set, is the run that the order must continue, because its folder is the output's.
	Only string
	// Run gives the new run's Origin, and optionally its ID, Sweep, Actor and IdempotencyKey.
	Run catalog.Run
}

// Opened is a run whose workflow may be started.
type Opened struct {
	Run catalog.Run
	// Continued is set for an earlier run that goes on, and Reopened if that run had ended.
	Continued, Reopened bool
	// Superseded is a run that was cancelled in this one's favour. Its workflow must be woken.
	Superseded string
}

// NewRunID returns an id that no run has.
func NewRunID() string { return strings.ToLower(rand.Text()[:16]) }

// Open continues the unfinished run of the same request and source, or else creates a run.
func (d *Deps) Open(ctx context.Context, order Order) (Opened, error) {
	earlier, err := d.Catalog.Runs(ctx, catalog.RunFilter{Repo: order.Request.Repository.ID, Kind: audit.Kind, Key: order.Request.Key(), Limit: 1})
	if err != nil {
		return Opened{}, err
	}
	var opened Opened
	if len(earlier) == 1 {
		run := earlier[0]
		if run.ID == order.Run.ID || run.IdempotencyKey != "" && run.IdempotencyKey == order.Run.IdempotencyKey {
			return Opened{Run: run}, nil
		}
		if cmp.Or(order.Only, run.ID) == run.ID && unfinished(run, order.Request) && d.sameSource(ctx, run, order.Request) {
			return d.proceed(ctx, run, order.Request)
		}
		if !run.State.Ended() && order.Request.Diff != "" {
			opened.Superseded = run.ID
		}
	}
	if opened.Superseded == "" {
		if opened.Superseded, err = d.interrupted(ctx, order.Request); err != nil {
			return opened, err
		}
	}
	if order.Only != "" {
		return Opened{}, fault.Invalid.New("the output folder holds run %s, which this command would not continue: choose a new folder", order.Only)
	}
	if opened.Superseded != "" {
		if err := d.Catalog.CancelRun(ctx, opened.Superseded, "a newer run took its place"); err != nil && !errors.Is(err, catalog.ErrState) {
			return opened, err
		}
	}
	opened.Run, err = d.create(ctx, order)
	return opened, err
}

// interrupted returns the latest run of the same line that its command left, or "". Ending it lets
// the new run take over its finished work, which a scan would have no use for.
func (d *Deps) interrupted(ctx context.Context, request audit.Request) (string, error) {
	paused, err := d.Catalog.Runs(ctx, catalog.RunFilter{Repo: request.Repository.ID, Kind: audit.Kind, States: []catalog.RunState{catalog.Paused}})
	for _, run := range paused {
		theirs, unreadable := audit.RequestOf(run)
		if unreadable == nil && run.Reason == audit.Interrupted && theirs.SameLine(request) && (len(request.Models) > 0 || len(theirs.Models) == 0) {
			return run.ID, nil
		}
	}
	return "", err
}

// unfinished reports whether a run could get further than it has. One that hit its cap needs a
// higher one; at the same cap a new run takes over its finished work.
func unfinished(run catalog.Run, request audit.Request) bool {
	switch {
	case run.State == catalog.Running || run.State == catalog.Paused:
		return true
	case run.State != catalog.Incomplete || run.Halt == "" || run.Halt == catalog.HaltCancelled:
		return false
	}
	return run.Halt != catalog.HaltCostCap || request.MaxCost > run.MaxCost
}

// sameSource is false too when the source cannot be had: the new run will say why.
func (d *Deps) sameSource(ctx context.Context, run catalog.Run, request audit.Request) bool {
	if run.Snapshot == "" {
		return true
	}
	taken, err := d.Checkout(ctx, request)
	return err == nil && taken.Snapshot.ID == run.Snapshot
}

func (d *Deps) proceed(ctx context.Context, run catalog.Run, request audit.Request) (Opened, error) {
	opened := Opened{Continued: true, Reopened: run.State.Ended()}
	err := d.Catalog.SetMaxCost(ctx, run.ID, request.MaxCost)
	if err == nil {
		err = d.Catalog.ReopenRun(ctx, run.ID, nil)
	}
	if err == nil && run.Reason == audit.Interrupted { // a pause that a person asked for stays
		err = d.Catalog.ResumeRun(ctx, run.ID)
	}
	if err == nil {
		opened.Run, err = d.Catalog.Run(ctx, run.ID)
	}
	return opened, err
}

func (d *Deps) create(ctx context.Context, order Order) (catalog.Run, error) {
	run := order.Run
	if run.ID == "" {
		run.ID = NewRunID()
	}
	if order.Hits != nil {
		if err := blob.PutJSON(ctx, d.Store, keys.Run(run.ID, audit.ImportedHitsObject), order.Hits); err != nil {
			return run, err
		}
	}
	run.Kind = audit.Kind
	return d.CreateRun(ctx, run, order.Request)
}

// CreateRun enters a run of any kind in the catalog, within its team's quota of runs.
func (d *Deps) CreateRun(ctx context.Context, run catalog.Run, request audit.Request) (_ catalog.Run, err error) {
	repo := request.Repository
	run.Repo, run.RepoName, run.Team = repo.ID, repo.Name, repo.Team
	run.Key, run.Profile, run.Ref, run.MaxCost = request.Key(), request.Profile, request.Ref, request.MaxCost
	if run.Request, err = json.Marshal(request); err != nil {
		return run, err
	}
	run, err = d.Catalog.CreateRun(ctx, run, d.Quotas())
	if errors.Is(err, catalog.ErrQuota) {
		err = fault.OverQuota.Wrap(err)
	}
	return run, err
}

// Quotas returns the quotas in force.
func (d *Deps) Quotas() []catalog.Quota {
	var quotas []catalog.Quota
	for _, q := range d.Config().Quotas() {
		quotas = append(quotas, catalog.Quota{Team: q.Team, Per: catalog.Period(q.Per), USD: q.USD, Tokens: q.Tokens,
			Runs: q.Runs, Agents: q.Agents, KeptForPeople: q.KeptForPeople})
	}
	return quotas
}
