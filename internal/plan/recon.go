package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/playbook"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// openPacks bounds the packs under way, so that each is hunted while it is still cached and a
	// cap is not spent on surveys alone.
	openPacks = 32
	mapBytes  = 12 << 10
	maxAssets = 12
	// maxClasses bounds the classes particular to a target, which every surveyor and critic is shown.
	maxClasses = 8
)

// Architecture returns the reconnaissance summary, which every later agent is given.
func (s *State) Architecture() string {
	var parts []string
	for _, brief := range playbook.Briefs {
		if text := s.Overview.Sections[brief]; text != "" {
			parts = append(parts, text)
		}
	}
	if len(s.Overview.Assets) > 0 {
		cell := func(text string) string { return strings.ReplaceAll(task.Squeeze(text), "|", "/") }
		table := "| Asset | Who may do what |\n|---|---|"
		for _, asset := range s.Overview.Assets {
			table += "\n| " + cell(asset.Name) + " | " + cell(asset.Access) + " |"
		}
		parts = append(parts, table)
	}
	if s.Notes != "" {
		parts = append(parts, "## The operator's notes on the deployment\n\n"+s.Notes)
	}
	return strings.Join(parts, "\n\n")
}

// planOverview starts the agents that describe the whole target. The only one of a small target
// plans its units as well.
func (p *planner) planOverview() {
	if p.Stage != Surveying {
		return
	}
	for _, briefs := range p.Briefs {
		if len(briefs) > 1 {
			p.survey(1, briefs)
			continue
		}
		p.launch(Agent{Briefs: briefs}, rankOverview, task.Spec{
			Pack:       p.keyFiles(),
			Materials:  []task.Material{{Name: task.MaterialMap, Text: p.snap.Map(mapBytes)}},
			Assignment: task.Assignment{Role: task.Recon, Briefs: briefs},
		})
	}
	p.Briefs = nil
	if p.busy(task.Recon) == 0 {
		p.orderPacks()
		p.affordSurveys()
		p.Stage = Hunting
	}
}

// affordSurveys leaves unsurveyed the packs that the budget could not also hunt.
func (p *planner) affordSurveys() {
	room := p.hunterShare() / 2
	if len(p.Agents) == 0 {
		room = max(room, 1) // the minimum budget pays for one
	}
	for _, pack := range p.Packs {
		if len(pack.Survey) > 0 && room > 0 {
			room--
		} else {
			p.forgoSurvey(pack)
		}
	}
}

// forgoSurvey leaves a pack to the units that it has, and to general ones.
func (p *planner) forgoSurvey(pack *Pack) {
	if len(pack.Survey) > 0 {
		p.gap(contract.ReasonBudgetCannotReserve, "The agent budget could not pay for all reconnaissance, so some units are general ones that code planned.")
	}
	pack.Survey = nil
	p.adopt(pack.Files)
}

func (s *State) surveysLeft() bool {
	return slices.ContainsFunc(s.Packs, func(pack *Pack) bool { return len(pack.Survey) > 0 })
}

func (p *planner) planSurveys() {
	if p.Stage != Hunting {
		return
	}
	open := map[int]bool{}
	for _, agent := range p.Agents {
		if agent.Open && agent.Pack > 0 {
			open[agent.Pack] = true
		}
	}
	for _, u := range p.Units {
		if at := p.packOf[u.Files[0]]; p.Budget == 0 && p.huntable(u) && at > 0 {
			open[at] = true
		}
	}
	for i, pack := range p.Packs {
		switch {
		case len(pack.Survey) == 0 || pack.Surveyor != "" || len(open) >= openPacks:
		case p.free() < 1: // judges had the money while the run was stalled
			p.forgoSurvey(pack)
		default:
			p.survey(i+1, nil)
			open[i+1] = true
		}
	}
}

func (p *planner) survey(at int, briefs []string) {
	pack := p.Packs[at-1]
	spec := task.Spec{
		Pack:      p.packFor(pack.Survey),
		Materials: p.change(pack.Survey),
		Assignment: task.Assignment{Role: task.Recon, Briefs: briefs, Files: pack.Survey, Classes: p.Overview.Classes,
			Lifecycles: p.Profile == contract.ProfileDeep, Others: p.questionsOn(pack.Survey, nil)},
	}
	if len(briefs) > 0 {
		spec.Materials = append(spec.Materials, task.Material{Name: task.MaterialMap, Text: p.snap.Map(mapBytes)})
	}
	pack.Surveyor = p.launch(Agent{Briefs: briefs, Pack: at}, rankSurvey+min(at, ranksPerGroup), spec)
}

func (p *planner) absorbSurvey(agent *Agent, result *task.Result) {
	if result.Failure != nil {
		gap := failure(agent, result)
		p.gap(gap.Code, fmt.Sprintf("Reconnaissance failed, so some units are general ones that code planned (%s).", gap.Detail))
	} else {
		p.learn(agent, result.Survey)
		p.propose(result.Survey.Units, result.Survey.Classes)
	}
	if agent.Pack == 0 {
		return
	}
	pack := p.Packs[agent.Pack-1]
	if surveyed := set(pack.Survey); result.Failure == nil {
		p.Unsurveyed = only(p.Unsurveyed, func(file string) bool { return !surveyed[file] })
	}
	pack.Survey = nil
	p.adopt(pack.Files)
}

// learn takes a survey's part of the overview. The one survey of a change may rewrite it.
func (p *planner) learn(agent *Agent, survey *task.Survey) {
	o := &p.Overview
	o.Classes = task.Union(o.Classes, survey.Classes)
	o.Classes = o.Classes[:min(len(o.Classes), maxClasses)]
	switch {
	case len(agent.Briefs) > 0:
		if o.Sections == nil {
			o.Sections = map[string]string{}
		}
		o.Sections[agent.Briefs[0]] = survey.Architecture
		o.Exposed = task.Union(o.Exposed, survey.Exposed)
		o.Assets = task.Union(o.Assets, survey.Assets)
		o.Assets = o.Assets[:min(len(o.Assets), maxAssets)]
	case survey.Architecture != "" && len(p.Packs) == 1:
		o.Sections = map[string]string{playbook.Briefs[0]: survey.Architecture}
	}
}
