package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// maxWaves ends a run whose critics never agree. The next run takes up what is left.
	maxWaves = 8
	// maxAttempts stops critics from sending one unit round for ever.
	maxAttempts = 2

	reasonWaveLimit = "wave_limit_reached"
)

// planCritic starts a critic once a wave is hunted and judged, and reports whether the stage changed.
func (p *planner) planCritic() bool {
	if p.Stage == Surveying || p.Stage == Ended || len(p.Open()) > 0 || p.surveysLeft() {
		return false
	}
	switch answered := slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Work != nil }); {
	case !answered:
		p.end(contract.ReasonBudgetCannotReserve) // there is no coverage to criticise
		return true
	case p.left() < 1:
		p.gap(contract.ReasonCriticBudgetExhausted, "The agent budget ran out before the critics had reviewed the coverage.")
		p.end(contract.ReasonBudgetCannotReserve)
		return true
	}
	p.Stage = Critique
	spec := task.Spec{
		Materials:  []task.Material{{Name: task.MaterialMap, Text: p.snap.Map(mapBytes)}, {Name: task.MaterialLedger, Text: p.digest()}},
		Assignment: task.Assignment{Role: task.Critic, UnitCount: len(p.Units), Classes: p.Overview.Classes, Lifecycles: p.Profile == contract.ProfileDeep},
	}
	if len(p.Packs) == 1 {
		spec.Pack = p.packFor(p.Packs[0].Files)
	}
	p.launch(Agent{}, rankCritic, spec)
	return false
}

// digest shows a critic the ledger: first what this run worked on, then what it carried over in
// the same files, for as much as fits a pack.
func (p *planner) digest() string {
	var text strings.Builder
	if p.Diff != nil || len(p.Scope) > 0 || len(p.PriorRuns) > 0 {
		text.WriteString("This run covers only part of the repository: the files of the units below. Leave the rest alone.\n")
	}
	for _, surface := range p.Unowned {
		fmt.Fprintf(&text, "A hunter saw a surface that it took to have no unit: %q\n", surface)
	}
	for _, note := range p.Hardening {
		if p.packOf[note.File] > 0 && text.Len() < p.PackBytes/8 {
			fmt.Fprintf(&text, "A hunter weighed this in %q, and made it a hardening note: %q\n", note.File, contract.Clip(note.Text, 240))
		}
	}
	text.WriteString("id | surface | boundary | class | files | outcome\n")
	worked := func(u *Unit) bool { return u.Work == nil || u.Work.Run == p.Run }
	hidden := 0
	for _, fresh := range []bool{true, false} {
		for i, u := range p.Units {
			switch {
			case u.Status == contract.OutOfScope || worked(u) != fresh || !fresh && len(p.Packs) > 0 && p.packOf[u.Files[0]] == 0:
			case text.Len() > p.PackBytes:
				hidden++
			default:
				fmt.Fprintf(&text, "%d | %s | %q | %s\n", i+1, u.question(), u.Files, p.outcome(u))
			}
		}
	}
	if hidden > 0 {
		fmt.Fprintf(&text, "%d more units did not fit.\n", hidden)
	}
	return text.String()
}

func (p *planner) outcome(u *Unit) string {
	if u.Work == nil {
		return "not hunted, and known to be so"
	}
	text := fmt.Sprintf("%s: %s", p.assignment(u).Status, contract.Clip(task.Squeeze(u.Work.Check.Result), 240))
	for _, claim := range p.claimsOf(u) {
		text += fmt.Sprintf(" [%s]", contract.Clip(task.Squeeze(claim.Title), 100))
	}
	return text
}

func (p *planner) absorbCritique(agent *Agent, result *task.Result) {
	if result.Failure != nil {
		gap := failure(agent, result)
		p.gap(gap.Code, fmt.Sprintf("No critic reviewed the coverage (%s).", gap.Detail))
		p.end(contract.ReasonBudgetCannotReserve)
		return
	}
	p.CriticWord = result.Critique.Summary
	asked := p.propose(result.Critique.Missing, nil)
	for _, u := range asked {
		u.Wave++
	}
	for _, r := range result.Critique.Reopen {
		if u := p.unit(r.Unit); u.Status == contract.Covered && len(u.Attempts) < maxAttempts {
			p.reopen(u, r.Reason)
			asked = append(asked, u)
		}
	}
	switch {
	case p.quick():
		for _, u := range asked {
			u.postpone(contract.Gap{Code: contract.ReasonQuickFinalCritic})
		}
		p.Closed = true
		p.end(contract.ReasonBudgetCannotReserve)
	case len(asked) > 0:
		p.nextWave()
	default:
		if p.Agreed++; p.Agreed == p.critics() {
			p.close()
		}
	}
}

// close follows the critics' agreement. Units that the budget held back, and the deep profile's
// second pass, get another wave.
func (p *planner) close() {
	for _, u := range p.Units {
		if p.Profile == contract.ProfileDeep && u.Status == contract.Covered && u.Passes < 2 {
			p.reopen(u, "the deep profile gives every unit a second, independent pass")
		}
	}
	if slices.ContainsFunc(p.Units, p.huntable) {
		p.nextWave()
		return
	}
	p.Closed, p.Stage = true, Ended
}

func (p *planner) nextWave() {
	p.Stage, p.Agreed, p.Funded, p.Unowned = Hunting, 0, false, nil
	switch {
	case p.Outrun || p.hunterShare() < 1:
		p.end(contract.ReasonBudgetCannotReserve)
	case p.Wave == maxWaves:
		p.end(reasonWaveLimit)
	default:
		p.Wave++
	}
}

// end stops hunting, and defers the units that still wait.
func (p *planner) end(reason string) {
	p.Stage = Ended
	for _, u := range p.Units {
		if u.Status == contract.Planned {
			u.postpone(contract.Gap{Code: reason})
		}
	}
}
