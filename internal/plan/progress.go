package plan

import (
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Phases names the method's six phases, in order.
var Phases = []string{"reconnaissance", "hunting", "validation", "structured output", "record verification", "reports"}

// Progress counts what a run has done so far.
type Progress struct {
	// Phase is the earliest phase still under way, from 1. Later ones run alongside it.
	Phase      int `json:"phase"`
	Wave       int `json:"wave"`
	Units      int `json:"units"`
	UnitsDone  int `json:"units_done"`
	Carried    int `json:"units_carried"`
	Candidates int `json:"candidates"`
	Findings   int `json:"findings"`
	Leads      int `json:"leads"`
	Rejected   int `json:"rejected"`
	Agents     int `json:"agents"`
	AgentsDone int `json:"agents_done"`
}

// Progress counts the state.
func (s *State) Progress() Progress {
	p := Progress{Phase: s.phase(), Wave: s.Wave, Agents: len(s.Agents), AgentsDone: len(s.Agents) - len(s.Open())}
	for _, u := range s.Units {
		if u.Status == contract.OutOfScope {
			continue
		}
		if p.Units++; u.Status == contract.Covered {
			p.UnitsDone++
		}
		if u.Work != nil && u.Work.Run != s.Run {
			p.Carried++
		}
	}
	for _, c := range s.Claims {
		if c.waiting() || c.recorded() {
			p.Candidates++
		}
		switch {
		case !c.recorded():
		case c.is(contract.Confirmed):
			p.Findings++
		case c.is(contract.NeedsValidation):
			p.Leads++
		default:
			p.Rejected++
		}
	}
	return p
}

func (s *State) phase() int {
	switch {
	case s.Stage == Surveying || s.busy(task.Recon) > 0 && s.busy(task.Hunter) == 0:
		return 1
	case s.busy(task.Hunter, task.Critic) > 0:
		return 2
	case s.busy(task.Merger, task.Verifier) > 0:
		return 3
	case s.busy(task.Checker) > 0:
		return 5
	}
	return len(Phases)
}
