package plan

import (
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// maxDisputes is how often checkers may change the substance of a record before it is withdrawn.
	maxDisputes    = 2
	reasonDisputed = "record_disputed"
)

// current is the version of the record that the next checker sees.
func (c *Claim) current() *task.Decision {
	if c.Proposed != nil {
		return c.Proposed
	}
	return c.Decision
}

func (p *planner) check(c *Claim) {
	spec := p.judgeSpec(task.Checker, []*Claim{c})
	record := c.current()
	spec.Assignment.Record = record
	spec.Assignment.Claims[0].Allegation = record.Allegation()
	cited := task.Union([]string{record.Allegation().Sink().File}, task.Files(record.Trace, record.Evidence))
	spec.Pack = p.packFor(only(cited, p.scope.packable))
	p.assign([]*Claim{c}, rankChecker, spec)
}

// absorbReview applies the replacement rule: wording and line numbers change at once, substance
// only when yet another agent agrees, and another root cause starts again with a verifier.
func (p *planner) absorbReview(agent *Agent, result *task.Result) {
	if !p.release(agent, result) {
		return
	}
	c, review := p.claimAt[agent.Claims[0]], result.Review
	c.Checkers = append(c.Checkers, agent.ID)
	c.Depends.add(nil, result.Evidence)
	record := c.current()
	if review.Opinion == task.Verified {
		p.decide(c, record)
		return
	}
	replacement := p.complete(*review.Replacement, record.Allegation(), result)
	if review.Opinion == task.Reworded && p.sameSubstance(record, replacement) {
		replacement.Preexisting = record.Preexisting
		p.decide(c, replacement)
		return
	}
	c.Proposed = replacement
	switch c.Disputes++; {
	case c.Disputes > maxDisputes:
		c.Stuck = &contract.Gap{Code: reasonDisputed, Detail: "checkers could not agree on the record"}
	case review.Opinion == task.DifferentCause:
		p.supersede(c, replacement.Allegation(), agent.ID)
	}
}

func (p *planner) supersede(old *Claim, a task.Allegation, source string) {
	c := &Claim{Fingerprint: p.unused(p.fingerprint(a.Sink())), Allegation: a, Source: source, Needs: NeedsVerifier,
		Disputes: old.Disputes, FirstRun: p.Run, Revision: revision("", p.snap, a.Sink().File, a.Sink().Line)}
	p.addClaim(c)
	p.merge(old, c)
	p.compare(c)
}

// sameSubstance holds a checker's word that it changed only wording against what code can see.
func (p *planner) sameSubstance(a, b *task.Decision) bool {
	samePlace := func(x, y task.Citation) bool {
		return x.File == y.File && p.snap.Enclosing(x.File, x.Line) == p.snap.Enclosing(y.File, y.Line)
	}
	switch {
	case a.Verdict != b.Verdict || !slices.EqualFunc(a.Trace, b.Trace, samePlace):
		return false
	case a.Proof != nil:
		x, y := a.Proof, b.Proof
		return x.Receipt == y.Receipt && x.Observation == y.Observation && x.Severity == y.Severity &&
			x.Impact == y.Impact && x.Likelihood == y.Likelihood &&
			slices.EqualFunc(x.Conditions, y.Conditions, func(m, n task.Condition) bool { return m.Kind == n.Kind })
	case a.Lead != nil:
		return a.Lead.Obstacle == b.Lead.Obstacle
	}
	return true
}
