package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Run is a run as people see it.
type Run struct {
	catalog.Run
	Plan plan.Progress `json:"plan"`
	// FailOn is the gate that the run was started with.
	FailOn string `json:"fail_on,omitempty"`
	// Models names each model that the run may call, and the host that receives the source.
	Models   []string `json:"models,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Working and Waiting count the agents of an open run that have a worker, and that wait for one.
	Working int `json:"working"`
	Waiting int `json:"waiting"`
	// Parked agents wait for the provider until ParkedUntil.
	Parked      int       `json:"parked"`
	ParkReason  string    `json:"park_reason,omitempty"`
	ParkedUntil time.Time `json:"parked_until,omitzero"`
}

func (s *Service) view(ctx context.Context, run catalog.Run) (Run, error) {
	request, err := audit.RequestOf(run)
	view := Run{Run: run, FailOn: request.FailOn, Plan: audit.ProgressOf(run).Progress, Warnings: slices.Concat(request.Warnings, audit.CacheWarning(run))}
	view.Request, view.Progress, view.Key, view.IdempotencyKey = nil, nil, "", ""
	for _, endpoint := range request.Models {
		view.Models = task.Union(view.Models, []string{endpoint.Model + " at " + endpoint.Host()})
	}
	slices.Sort(view.Models)
	if err != nil || run.State.Ended() {
		return view, err
	}
	tasks, err := s.Catalog.RunTasks(ctx, run.ID)
	view.Working, view.Waiting = tasks.Leased, tasks.Waiting+tasks.Queued
	view.Parked, view.ParkReason, view.ParkedUntil = tasks.Parked, tasks.ParkReason, tasks.Until.Time
	return view, err
}

// RunRef names a run.
type RunRef struct {
	ID string `json:"id"`
}

// run returns a run on which the caller has the right. Another team's run does not exist.
func (s *Service) run(ctx context.Context, who access.Principal, id string, right access.Right) (catalog.Run, error) {
	run, err := s.Catalog.Run(ctx, id)
	if errors.Is(err, catalog.ErrNotFound) || err == nil && !who.Sees(run.Team, run.Repo) {
		return catalog.Run{}, fault.NotFound.New("there is no run %q: `coordinator runs` lists them", id)
	}
	return run, cmp.Or(err, who.Require(right))
}

// GetRun returns one run.
func (s *Service) GetRun(ctx context.Context, who access.Principal, ref RunRef) (Run, error) {
	run, err := s.run(ctx, who.AsJob(), ref.ID, access.Read)
	if err != nil {
		return Run{}, err
	}
	return s.view(ctx, run)
}

// RunQuery selects runs.
type RunQuery struct {
	Repo  string           `json:"repo,omitempty"`
	Team  string           `json:"team,omitempty"`
	Kind  string           `json:"kind,omitempty"`
	Sweep string           `json:"sweep,omitempty"`
	State catalog.RunState `json:"state,omitempty"`
	After string           `json:"after,omitempty"`
	Limit int              `json:"limit,omitempty"`
}

var runStates = []catalog.RunState{catalog.Running, catalog.Paused, catalog.Cancelling, catalog.Complete, catalog.Incomplete, catalog.Refused}

// ListRuns returns the caller's runs, newest first.
func (s *Service) ListRuns(ctx context.Context, who access.Principal, q RunQuery) (Page[Run], error) {
	who = who.AsJob()
	page := Page[Run]{Items: []Run{}}
	filter := catalog.RunFilter{Repo: who.Repo, Teams: who.Narrow(q.Team), Kind: q.Kind, Sweep: q.Sweep, After: q.After, Limit: pageSize(q.Limit)}
	if q.State != "" {
		if filter.States = []catalog.RunState{q.State}; !slices.Contains(runStates, q.State) {
			return page, fault.Invalid.New("a run's state is one of %v, not %q", runStates, q.State)
		}
	}
	if q.Repo != "" {
		repo, err := s.Repository(ctx, who, q.Repo)
		if err != nil {
			return page, err
		}
		filter.Repo = repo.ID
	}
	runs, err := s.Catalog.Runs(ctx, filter)
	if err = cmp.Or(who.Require(access.Read), blame(err)); err != nil {
		return page, err
	}
	for _, run := range runs {
		view, err := s.view(ctx, run)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, view)
	}
	if len(runs) == filter.Limit {
		page.Next = runs[len(runs)-1].ID
	}
	return page, nil
}

func pageSize(limit int) int {
	if limit <= 0 {
		return catalog.DefaultPage
	}
	return min(limit, catalog.MaxPage)
}

// RunResult returns everything that a run folder is rendered from.
func (s *Service) RunResult(ctx context.Context, who access.Principal, ref RunRef) (*contract.Run, error) {
	run, err := s.run(ctx, who.AsJob(), ref.ID, access.ReadSource)
	if err != nil {
		return nil, err
	}
	return s.result(ctx, run)
}

func (s *Service) result(ctx context.Context, run catalog.Run) (*contract.Run, error) {
	state := string(run.State)
	if run.Reason != "" {
		state = fmt.Sprintf("%s (%s)", run.State, run.Reason)
	}
	result, err := audit.LoadResult(ctx, s.Store, run.ID)
	if errors.Is(err, blob.ErrNotFound) || !run.State.Ended() || run.Halt == audit.HaltFailed {
		return nil, fault.Conflict.New("run %s has no report: it is %s", run.ID, state)
	}
	return result, err
}
