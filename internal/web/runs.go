package web

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/report"
)

// sourceReach is how many lines the source page shows on either side of a cited one.
const sourceReach = 60

func liveWhile(runs ...fleet.Run) time.Duration {
	if slices.ContainsFunc(runs, func(run fleet.Run) bool { return !run.State.Ended() }) {
		return brisk
	}
	return 0
}

type runsView struct {
	fleet.Page[fleet.Run]
	Teams []option
}

func (s *site) runs(v visit) (page, error) {
	query := fleet.RunQuery{Limit: rows}
	if err := v.query(&query); err != nil {
		return page{}, err
	}
	runs, err := s.fleet.ListRuns(v.Context(), v.who, query)
	return page{Template: "runs", Title: "Runs", Section: "/runs", Live: cmp.Or(liveWhile(runs.Items...), calm), Data: runsView{runs, s.teamOptions(v)}}, err
}

type runView struct {
	fleet.Run
	Phases     []phase
	Map        *mapView
	Agents     []fleet.RunAgent
	MoreAgents int
}

type phase struct {
	Name  string
	State mark
}

func (s *site) run(v visit) (page, error) {
	run, err := s.fleet.GetRun(v.Context(), v.who, fleet.RunRef{ID: v.PathValue("id")})
	if err != nil {
		return page{}, err
	}
	view := runView{Run: run, Phases: phasesOf(run)}
	if run.Kind == audit.Kind && run.State.Ended() {
		if view.Map, err = s.mapOf(v, run.Repo, run.ID); err != nil {
			return page{}, err
		}
	}
	if view.Agents, err = s.agents(v, run.ID); len(view.Agents) > rows && v.FormValue("agents") != "all" {
		view.Agents, view.MoreAgents = view.Agents[:rows], len(view.Agents)-rows
	}
	title := fmt.Sprintf("%s %d of %s", words(run.Kind), run.Number, run.RepoName)
	return page{Template: "run", Title: title, Section: "/runs", Live: liveWhile(run), Data: view}, err
}

// phasesOf returns none for a run that has no phases, or that ended: how that went is said by its gaps.
func phasesOf(run fleet.Run) []phase {
	if run.Kind != audit.Kind || run.Profile == contract.ProfileScan || run.State.Ended() && run.State != catalog.Complete {
		return nil
	}
	phases := make([]phase, len(plan.Phases))
	for i, name := range plan.Phases {
		phases[i] = phase{fmt.Sprintf("%d. %s", i+1, capital(name)), mark{"never", "To come"}}
		switch at := max(run.Plan.Phase, 1); {
		case run.State.Ended() || i+1 < at:
			phases[i].State = mark{"clean", "Done"}
		case i+1 == at:
			phases[i].State = runMark(run)
		}
	}
	return phases
}

func (s *site) pause(v visit) (_, notice string, err error) {
	_, err = api.PauseRun.Perform(s.fleet, v.who, v.Request, fleet.RunRef{ID: v.PathValue("id")})
	return "", "", err
}

func (s *site) cancel(v visit) (_, notice string, err error) {
	_, err = api.CancelRun.Perform(s.fleet, v.who, v.Request, fleet.RunRef{ID: v.PathValue("id")})
	return "", "", err
}

func (s *site) resume(v visit) (_, notice string, err error) {
	limit, err := dollars(v.PostFormValue("max_cost"))
	if err == nil {
		_, err = api.ResumeRun.Perform(s.fleet, v.who, v.Request, fleet.Resumption{ID: v.PathValue("id"), MaxCost: limit})
	}
	return "", "", err
}

// report sends the run's report as a file, so that it never runs with the dashboard's origin.
func (s *site) report(w http.ResponseWriter, v visit) error {
	result, err := s.fleet.RunResult(v.Context(), v.who, fleet.RunRef{ID: v.PathValue("id")})
	if err != nil {
		return err
	}
	html, err := report.HTML(result)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "report-" + result.RunID + ".html"}))
	_, _ = w.Write(html) // the browser has gone
	return nil
}

type sourceView struct {
	Run   fleet.Run
	Line  int
	Lines []sourceLine
}

func (s *site) source(v visit) (page, error) {
	query := fleet.ExcerptQuery{Context: sourceReach}
	if err := v.query(&query); err != nil {
		return page{}, err
	}
	query.ID = v.PathValue("id")
	excerpt, err := s.fleet.RunExcerpt(v.Context(), v.who, query)
	if err != nil {
		return page{}, err
	}
	view := sourceView{Line: query.Line}
	if view.Lines, err = s.highlighter.lines(excerpt, query.Line); err != nil {
		return page{}, err
	}
	view.Lines[query.Line-excerpt.First].Anchor = true
	view.Run, err = s.fleet.GetRun(v.Context(), v.who, fleet.RunRef{ID: query.ID})
	return page{Template: "source", Title: query.File, Section: "/runs", Data: view}, err
}
