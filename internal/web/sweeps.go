package web

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// sweepRows is fewer than rows, since each sweep has a summary to add up.
const sweepRows = 20

func sweepMark(sweep fleet.Sweep) mark {
	switch {
	case sweep.Accounted:
		return mark{"clean", "Finished"}
	case sweep.State == catalog.SweepFinished:
		return mark{"partial", "Finished, with gaps"}
	case !sweep.Ended.IsZero():
		return mark{"failed", words(sweep.State)}
	case sweep.State == catalog.SweepPaused:
		return mark{"held", "Paused"}
	}
	return mark{"busy", words(sweep.State)}
}

func outcomeMark(outcome catalog.ItemOutcome) mark {
	switch outcome {
	case catalog.ItemComplete:
		return coverageMarks[catalog.FullyExamined]
	case catalog.ItemPartial:
		return partlyExamined
	case catalog.ItemScanned:
		return scannedOnly
	case catalog.ItemEmpty:
		return mark{"idle", "Empty"}
	case catalog.ItemRunning:
		return mark{"busy", "Running"}
	case catalog.ItemPending:
		return mark{"never", "Waiting"}
	}
	return mark{"failed", words(outcome)}
}

func outcomeSlices(sweep fleet.Sweep) []slice {
	var parts []slice
	for _, outcome := range catalog.ItemOutcomes {
		if n := sweep.Outcomes[outcome]; n > 0 {
			parts = append(parts, slice{mark: outcomeMark(outcome), Value: float64(n), Link: sweepPath(sweep.ID) + "?outcome=" + string(outcome)})
		}
	}
	return stacked(parts)
}

func sweepPath(id string) string { return "/sweeps/" + url.PathEscape(id) }

func liveSweeps(sweeps ...fleet.Sweep) time.Duration {
	if slices.ContainsFunc(sweeps, func(sweep fleet.Sweep) bool { return sweep.Ended.IsZero() }) {
		return brisk
	}
	return 0
}

type sweepsView struct {
	fleet.Page[fleet.Sweep]
	Schedules []fleet.Schedule
}

func (s *site) sweeps(v visit) (page, error) {
	sweeps, err := s.fleet.ListSweeps(v.Context(), v.who, fleet.SweepQuery{After: v.FormValue("after"), Limit: sweepRows})
	schedules, errSchedules := s.fleet.ListSchedules(v.Context(), v.who, fleet.None{})
	return page{Template: "sweeps", Title: "Sweeps", Section: "/sweeps", Live: cmp.Or(liveSweeps(sweeps.Items...), calm),
		Data: sweepsView{sweeps, schedules.Items}}, cmp.Or(err, errSchedules)
}

type sweepView struct {
	fleet.Sweep
	List           fleet.Page[catalog.SweepItem]
	Teams, Choices []option
}

func (s *site) sweep(v visit) (page, error) {
	query := fleet.SweepItemQuery{Limit: rows}
	sweep, err := s.fleet.GetSweep(v.Context(), v.who, fleet.SweepRef{ID: v.PathValue("id")})
	if err = cmp.Or(err, v.query(&query)); err != nil {
		return page{}, err
	}
	view := sweepView{Sweep: sweep, Choices: mapped(catalog.ItemOutcomes, func(o catalog.ItemOutcome) option {
		return option{Value: string(o), Label: outcomeMark(o).Label}
	})}
	query.ID = sweep.ID
	if view.List, err = s.fleet.ListSweepItems(v.Context(), v.who, query); err != nil {
		return page{}, err
	}
	view.Teams = s.teamOptions(v)
	return page{Template: "sweep", Title: "Sweep " + sweep.Name, Section: "/sweeps", Live: liveSweeps(sweep), Data: view}, nil
}

func (s *site) startSweep(v visit) (next, notice string, err error) {
	started, err := api.StartSweep.Perform(s.fleet, v.who, v.Request, fleet.SweepOrder{Name: v.PostFormValue("name")})
	if started.Joined {
		notice = "This sweep was under way already."
	}
	return sweepPath(started.ID), notice, err
}

func (s *site) steerSweep(v visit) (_, _ string, err error) {
	operation, known := map[string]api.Operation[fleet.SweepRef, fleet.Sweep]{
		"pause": api.PauseSweep, "resume": api.ResumeSweep, "cancel": api.CancelSweep}[v.PathValue("verb")]
	if !known {
		return "", "", fault.NotFound.New("a sweep can be paused, resumed or cancelled")
	}
	_, err = operation.Perform(s.fleet, v.who, v.Request, fleet.SweepRef{ID: v.PathValue("id")})
	return "", "", err
}
