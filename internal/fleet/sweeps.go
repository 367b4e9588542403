package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/workflows"
)

// Sweep is a sweep as people see it. Its counts cover the caller's teams.
type Sweep struct {
	catalog.Sweep
	// Repos is the sum of Outcomes.
	Repos    int                         `json:"repos"`
	Outcomes map[catalog.ItemOutcome]int `json:"outcomes"`
	// Spent counts the runs that have ended.
	Spent model.USD `json:"spent"`
	// Accounted says that it has ended, with a whole list, and every repository examined or empty.
	Accounted bool `json:"accounted"`
}

// sweepTeams returns the teams whose part in a sweep the caller sees.
func sweepTeams(who access.Principal) []string {
	if who.Repo != "" {
		return []string{}
	}
	return who.VisibleTeams()
}

func (s *Service) sweepView(ctx context.Context, who access.Principal, sweep catalog.Sweep) (Sweep, error) {
	view := Sweep{Sweep: sweep, Outcomes: map[catalog.ItemOutcome]int{}, Accounted: !sweep.Ended.IsZero() && sweep.Problem == ""}
	if view.Problem != "" && !seesWholeFleet(who) {
		view.Problem = "its list of repositories may be incomplete: an administrator can see why"
	}
	totals, err := s.Catalog.SweepTotals(ctx, sweep, sweepTeams(who))
	for _, total := range totals {
		view.Outcomes[total.Outcome] = total.Repos
		view.Repos, view.Spent = view.Repos+total.Repos, view.Spent+total.Spent
		view.Accounted = view.Accounted && total.Outcome.Examined()
	}
	return view, err
}

// SweepRef names a sweep by its id, or by its configured name for the latest of that name.
type SweepRef struct {
	ID string `json:"id"`
}

func (s *Service) findSweep(ctx context.Context, who access.Principal, id string, right access.Right) (catalog.Sweep, error) {
	if err := who.Require(right); err != nil {
		return catalog.Sweep{}, err
	}
	sweep, err := s.Catalog.Sweep(ctx, id)
	if !errors.Is(err, catalog.ErrNotFound) {
		return sweep, err
	}
	latest, err := s.Catalog.Sweeps(ctx, catalog.SweepFilter{Name: id, Limit: 1})
	if err != nil || id == "" || len(latest) == 0 {
		return sweep, cmp.Or(err, fault.NotFound.New("there is no sweep %q: `coordinator sweeps` lists them", id))
	}
	return latest[0], nil
}

// GetSweep returns one sweep.
func (s *Service) GetSweep(ctx context.Context, who access.Principal, ref SweepRef) (Sweep, error) {
	sweep, err := s.findSweep(ctx, who, ref.ID, access.Read)
	if err != nil {
		return Sweep{}, err
	}
	return s.sweepView(ctx, who, sweep)
}

// SweepQuery selects sweeps.
type SweepQuery struct {
	Name  string `json:"name,omitempty"`
	Open  bool   `json:"open,omitempty" jsonschema:"only those that have not ended"`
	After string `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// ListSweeps returns sweeps, newest first.
func (s *Service) ListSweeps(ctx context.Context, who access.Principal, q SweepQuery) (Page[Sweep], error) {
	page := Page[Sweep]{Items: []Sweep{}}
	if err := who.Require(access.Read); err != nil {
		return page, err
	}
	filter := catalog.SweepFilter{Name: q.Name, Open: q.Open, After: q.After, Limit: pageSize(q.Limit)}
	sweeps, err := s.Catalog.Sweeps(ctx, filter)
	for _, sweep := range sweeps {
		view, err := s.sweepView(ctx, who, sweep)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, view)
	}
	if len(sweeps) == filter.Limit {
		page.Next = sweeps[len(sweeps)-1].ID
	}
	return page, err
}

// SweepItemQuery selects a sweep's repositories.
type SweepItemQuery struct {
	ID      string              `json:"id"`
	Team    string              `json:"team,omitempty"`
	Outcome catalog.ItemOutcome `json:"outcome,omitempty"`
	Failed  bool                `json:"failed,omitempty" jsonschema:"only those that ended neither examined nor empty"`
	After   string              `json:"after,omitempty"`
	Limit   int                 `json:"limit,omitempty"`
}

// ListSweepItems returns what became of each of the caller's repositories, in the sweep's order.
func (s *Service) ListSweepItems(ctx context.Context, who access.Principal, q SweepItemQuery) (Page[catalog.SweepItem], error) {
	page := Page[catalog.SweepItem]{Items: []catalog.SweepItem{}}
	sweep, err := s.findSweep(ctx, who, q.ID, access.Read)
	if err != nil {
		return page, err
	}
	if q.Outcome != "" && !slices.Contains(catalog.ItemOutcomes, q.Outcome) {
		return page, fault.Invalid.New("an outcome is one of %v, not %q", catalog.ItemOutcomes, q.Outcome)
	}
	filter := catalog.ItemFilter{Sweep: sweep.ID, Repo: who.Repo, Teams: who.Narrow(q.Team), After: q.After, Limit: pageSize(q.Limit)}
	if q.Outcome != "" || q.Failed {
		filter.Outcomes = slices.DeleteFunc(slices.Clone(catalog.ItemOutcomes), func(o catalog.ItemOutcome) bool {
			return q.Outcome != "" && o != q.Outcome || q.Failed && (o.Examined() || o == catalog.ItemPending || o == catalog.ItemRunning)
		})
	}
	items, err := s.Catalog.SweepItems(ctx, filter)
	if page.Items = append(page.Items, items...); len(items) == filter.Limit {
		page.Next = items[len(items)-1].Repo
	}
	return page, err
}

// SweepOrder names a sweep of the configuration.
type SweepOrder struct {
	Name string `json:"name"`
}

// StartedSweep is a sweep that has been started, or that was open already.
type StartedSweep struct {
	Sweep
	Joined bool `json:"joined,omitempty"`
}

// StartSweep starts a configured sweep now. If one of that name is open, it returns that one.
func (s *Service) StartSweep(ctx context.Context, who access.Principal, order SweepOrder) (StartedSweep, error) {
	if err := who.Require(access.Administer); err != nil {
		return StartedSweep{}, err
	}
	if !s.Serving {
		return StartedSweep{}, fault.Invalid.New("a sweep needs a coordinator that stays up: start `coordinator serve`, and pass --server URL")
	}
	id := activities.NewRunID()
	sweep, err := s.CreateSweep(ctx, catalog.Sweep{ID: id, Name: order.Name, Workflow: workflows.SweepID(id), Actor: who.Name})
	if err == nil {
		err = s.WakeSweep(context.WithoutCancel(ctx), sweep)
	}
	if err != nil {
		return StartedSweep{}, err
	}
	view, err := s.sweepView(ctx, who, sweep)
	return StartedSweep{Sweep: view, Joined: sweep.ID != id}, err
}

// WakeSweep makes an open sweep's workflow look at the catalog again, and starts it if it is not running.
func (s *Service) WakeSweep(ctx context.Context, sweep catalog.Sweep) error {
	options := client.StartWorkflowOptions{ID: sweep.Workflow, TaskQueue: workflows.SweepQueue}
	_, err := s.Temporal.SignalWithStartWorkflow(ctx, options.ID, workflows.WakeSignal, nil, options, workflows.Sweep, activities.SweepStep{ID: sweep.ID})
	return err
}

func (s *Service) steerSweep(ctx context.Context, who access.Principal, ref SweepRef, state catalog.SweepState, reason string) (Sweep, error) {
	sweep, err := s.findSweep(ctx, who, ref.ID, access.Administer)
	if err == nil {
		err = blame(s.Catalog.SteerSweep(ctx, sweep.ID, state, reason))
	}
	if err == nil && state != catalog.SweepPaused {
		err = s.wakeWithRuns(ctx, sweep)
	}
	if err != nil {
		return Sweep{}, err
	}
	return s.GetSweep(ctx, who, SweepRef{sweep.ID})
}

func (s *Service) wakeWithRuns(ctx context.Context, sweep catalog.Sweep) error {
	items, err := s.Catalog.OpenItems(ctx, sweep.ID)
	err = cmp.Or(err, s.WakeSweep(ctx, sweep))
	for _, item := range items {
		if item.Launched && (item.RunState == catalog.Running || item.RunState == catalog.Cancelling) {
			err = cmp.Or(err, s.Wake(ctx, catalog.Run{ID: item.Run, Kind: audit.Kind}, false))
		}
	}
	return err
}

// PauseSweep pauses a sweep's runs, and starts no more. Its deadline stays.
func (s *Service) PauseSweep(ctx context.Context, who access.Principal, ref SweepRef) (Sweep, error) {
	return s.steerSweep(ctx, who, ref, catalog.SweepPaused, "paused by "+who.Name)
}

// ResumeSweep undoes a pause.
func (s *Service) ResumeSweep(ctx context.Context, who access.Principal, ref SweepRef) (Sweep, error) {
	return s.steerSweep(ctx, who, ref, catalog.SweepRunning, "")
}

// CancelSweep stops a sweep. Its runs write their partial reports, and later runs take over their work.
func (s *Service) CancelSweep(ctx context.Context, who access.Principal, ref SweepRef) (Sweep, error) {
	return s.steerSweep(ctx, who, ref, catalog.SweepCancelling, "cancelled by "+who.Name)
}
