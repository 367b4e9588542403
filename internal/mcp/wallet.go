package mcp

import (
	"context"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/model"
)

// wallet keeps the caps of the runs that a server starts within its budget. The coordinator holds
// each run to its cap. The link's turns guard it.
type wallet struct {
	budget, runCap model.USD
	runs           map[string]fleet.Run
}

func (w *wallet) note(run fleet.Run) {
	if w.runs == nil {
		w.runs = map[string]fleet.Run{}
	}
	w.runs[run.ID] = run
}

// grant returns the cap for a new run that asks for dollars, or for nothing in particular with
// zero. A cap of zero leaves it to the configuration.
func (w *wallet) grant(ctx context.Context, client *api.Client, dollars float64) (model.USD, error) {
	most := w.runCap
	if w.budget > 0 {
		var err error
		if most, err = w.left(ctx, client); err != nil {
			return 0, err
		}
		if most <= 0 {
			return 0, fmt.Errorf("the %s that the user allowed this server is spent, or set aside for runs under way: wait for those, or ask the user", w.budget)
		}
	}
	switch {
	case dollars == 0 && w.budget == 0:
		return 0, nil
	case dollars == 0:
		return min(most, w.runCap), nil
	case dollars > most.Float() || model.Dollars(dollars) <= 0:
		return 0, fmt.Errorf("max_cost must be above zero and at most %s; only the user can allow more, with --max-cost", most)
	}
	return model.Dollars(dollars), nil
}

// left counts a run under way at its cap, and one that has ended at what it spent.
func (w *wallet) left(ctx context.Context, client *api.Client) (model.USD, error) {
	left := w.budget
	for id, run := range w.runs {
		if !run.State.Ended() {
			var err error
			if run, err = api.GetRun.Call(ctx, client, fleet.RunRef{ID: id}); err != nil {
				return 0, err
			}
			w.runs[id] = run
		}
		used := run.Spent + run.Reserved
		if !run.State.Ended() {
			used = max(used, run.MaxCost)
		}
		left -= used
	}
	return left, nil
}
