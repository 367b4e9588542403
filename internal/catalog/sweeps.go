package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/model"
)

// SweepState is where a sweep stands.
type SweepState string

// A sweep is open in the first three states. A finished one gave every repository its turn,
// whatever came of that.
const (
	SweepRunning    SweepState = "running"
	SweepPaused     SweepState = "paused"
	SweepCancelling SweepState = "cancelling"
	SweepFinished   SweepState = "finished"
	SweepCancelled  SweepState = "cancelled"
	SweepExpired    SweepState = "past_deadline"
)

// Sweep is one pass over the repositories that a configured sweep selects.
type Sweep struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Workflow is the id of its Temporal workflow.
	Workflow string `json:"-"`
	// Actor is empty for a start by the schedule.
	Actor  string     `json:"actor,omitempty"`
	State  SweepState `json:"state"`
	Reason string     `json:"reason,omitempty"`
	// Problem says why its list of repositories may be incomplete.
	Problem string `json:"problem,omitempty"`
	// Planned is set once it has its list of repositories.
	Planned     bool `json:"planned"`
	MaxParallel int  `json:"max_parallel" db:"max_parallel"`
	Created     Time `json:"created"`
	Deadline    Time `json:"deadline"`
	Ended       Time `json:"ended,omitzero"`
}

const selectSweeps = `SELECT id, name, workflow, actor, state, reason, problem, planned, max_parallel, created, deadline, ended FROM sweeps`

// CreateSweep starts a sweep. If its id is taken, or one of its name is open, it returns that one instead.
func (c *Catalog) CreateSweep(ctx context.Context, sweep Sweep) (created Sweep, err error) {
	err = c.tx(ctx, func(s session) (err error) {
		if created, err = s.sweep(sweep.ID); !errors.Is(err, ErrNotFound) {
			return err
		}
		if err = s.get(&created, selectSweeps+` WHERE name = ? AND ended = 0`, sweep.Name); !errors.Is(err, ErrNotFound) {
			return err
		}
		err = s.exec(`INSERT INTO sweeps (id, name, workflow, actor, state, max_parallel, created, deadline) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			sweep.ID, sweep.Name, sweep.Workflow, sweep.Actor, SweepRunning, sweep.MaxParallel, now(), sweep.Deadline)
		if err == nil {
			created, err = s.sweep(sweep.ID)
		}
		return err
	})
	return created, err
}

// Sweep returns one sweep, or ErrNotFound.
func (c *Catalog) Sweep(ctx context.Context, id string) (Sweep, error) { return c.read(ctx).sweep(id) }

func (s session) sweep(id string) (Sweep, error) {
	var sweep Sweep
	if err := s.get(&sweep, selectSweeps+` WHERE id = ?`, id); err != nil {
		return Sweep{}, fmt.Errorf("sweep %s: %w", id, err)
	}
	return sweep, nil
}

// SweepFilter selects sweeps. A zero field selects all.
type SweepFilter struct {
	Name string
	Open bool
	// After is the id of the last sweep of the previous page.
	After string
	Limit int
}

// Sweeps returns one page of sweeps, newest first.
func (c *Catalog) Sweeps(ctx context.Context, f SweepFilter) ([]Sweep, error) {
	w := where{}.is("name", f.Name)
	if f.Open {
		w = w.and("ended = 0")
	}
	if f.After != "" {
		w = w.and("(created, id) < (SELECT created, id FROM sweeps WHERE id = ?)", f.After)
	}
	var sweeps []Sweep
	err := c.read(ctx).list(&sweeps, selectSweeps+w.String()+`ORDER BY created DESC, id DESC LIMIT ?`, append(w.args, pageSize(f.Limit))...)
	return sweeps, err
}

// PlanSweep gives a sweep its repositories, to be taken in this order. Only the first plan counts.
func (c *Catalog) PlanSweep(ctx context.Context, id, problem string, items []SweepItem) error {
	return c.tx(ctx, func(s session) error {
		if n, err := s.count(`UPDATE sweeps SET planned = TRUE, problem = ? WHERE id = ? AND NOT planned`, problem, id); err != nil || n == 0 {
			return err
		}
		for i, item := range items {
			err := s.exec(`INSERT INTO sweep_items (sweep, repo, repo_name, team, turn, profile, outcome) VALUES (?, ?, ?, ?, ?, ?, ?)`,
				id, item.Repo, item.RepoName, item.Team, i+1, item.Profile, ItemPending)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// pausedWithSweep is the reason of a run that resuming its sweep resumes.
const pausedWithSweep = "its sweep is paused"

// SteerSweep makes an open sweep running, paused or cancelling. Its runs are paused and resumed with it.
func (c *Catalog) SteerSweep(ctx context.Context, id string, state SweepState, reason string) error {
	return c.tx(ctx, func(s session) error {
		sweep, err := s.sweep(id)
		if err != nil {
			return err
		}
		if !sweep.Ended.IsZero() || sweep.State == SweepCancelling && state != SweepCancelling {
			return fmt.Errorf("%w: sweep %s is %s already", ErrState, id, sweep.State)
		}
		if err := s.exec(`UPDATE sweeps SET state = ?, reason = ? WHERE id = ?`, state, reason, id); err != nil {
			return err
		}
		return s.followSweep(id, state)
	})
}

// followSweep pauses or resumes a sweep's runs. It leaves alone a person's run that the sweep joined.
func (s session) followSweep(id string, state SweepState) error {
	const own = ` AND origin = 'sweep' AND id IN (SELECT run_id FROM sweep_items WHERE sweep = ? AND outcome = 'running')`
	s.changed(Change{})
	switch state {
	case SweepPaused:
		return s.exec(`UPDATE runs SET state = 'paused', reason = ?, updated = ? WHERE state = 'running'`+own, pausedWithSweep, now(), id)
	case SweepRunning:
		return s.exec(`UPDATE runs SET state = 'running', reason = '', updated = ? WHERE state = 'paused' AND reason = ?`+own, now(), pausedWithSweep, id)
	}
	return nil
}

// EndSweep gives a sweep its final state and its summary. It does nothing to one that has ended.
func (c *Catalog) EndSweep(ctx context.Context, id string, state SweepState) error {
	return c.tx(ctx, func(s session) error {
		if n, err := s.count(`UPDATE sweeps SET state = ?, ended = ? WHERE id = ? AND ended = 0`, state, now(), id); err != nil || n == 0 {
			return err
		}
		return s.exec(`INSERT INTO sweep_totals (sweep, team, outcome, repos, spent)
			SELECT sweep, team, outcome, COUNT(*), `+sums("spent")+` FROM sweep_items WHERE sweep = ? GROUP BY sweep, team, outcome`, id)
	})
}

// SweepTotal counts a sweep's repositories with one outcome, and what their ended runs spent in it.
type SweepTotal struct {
	Outcome ItemOutcome
	Repos   int
	Spent   model.USD
}

// SweepTotals summarises a sweep for some teams: all when nil, and none when empty.
func (c *Catalog) SweepTotals(ctx context.Context, sweep Sweep, teams []string) ([]SweepTotal, error) {
	query := `SELECT outcome, ` + sums("repos", "spent") + ` FROM sweep_totals`
	if sweep.Ended.IsZero() {
		query = `SELECT outcome, COUNT(*) AS repos, ` + sums("spent") + ` FROM sweep_items`
	}
	var totals []SweepTotal
	w := oneOf(match("sweep = ?", sweep.ID), "team", teams)
	err := c.read(ctx).list(&totals, query+w.String()+`GROUP BY outcome`, w.args...)
	return totals, err
}
