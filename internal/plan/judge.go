package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	claimsPerMerger        = 12
	claimsPerQuickVerifier = 8
)

func (s *State) judging() bool { return slices.ContainsFunc(s.Claims, (*Claim).waiting) }

// planJudges starts mergers, verifiers and checkers while hunting goes on. They wait for the end
// of the wave only where that matters: to batch candidates, to keep fingerprint order under a
// budget, and to let a hunter find a flaw that has moved or that a scanner only points at.
func (p *planner) planJudges(stalled bool) {
	if p.Stage == Surveying && !stalled {
		return
	}
	hunted := p.Stage != Surveying && p.busy(task.Hunter) == 0 && !p.surveysLeft()
	if !hunted && !stalled && (p.quick() || p.Budget > 0) {
		return
	}
	p.planMergers()
	for _, c := range p.needing(NeedsChecker) {
		if p.free() > 0 {
			p.check(c)
		}
	}
	if batching, merged := p.quick() || p.Budget > 0, p.busy(task.Merger) == 0; !batching || merged {
		p.planVerifiers(only(p.needing(NeedsVerifier), func(c *Claim) bool { return (hunted || !c.Lost) && (hunted && merged || !c.mereHit()) }))
	}
	if hunted && p.free() < 1 && p.busy(task.Merger, task.Verifier, task.Checker) == 0 {
		p.abandon()
	}
}

// needing returns the claims that wait for this judge: in fingerprint order, and scanner hits last.
func (p *planner) needing(need Need) []*Claim {
	claims := only(p.Claims, func(c *Claim) bool { return c.waiting() && c.Needs == need && c.Judge == "" })
	slices.SortFunc(claims, func(a, b *Claim) int {
		return cmp.Or(compareBools(a.mereHit(), b.mereHit()), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	return claims
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// abandon gives up the claims that the budget cannot pay for.
func (p *planner) abandon() {
	for _, c := range only(p.Claims, (*Claim).waiting) {
		c.Stuck = &contract.Gap{Code: contract.ReasonValidationBudgetExhausted}
		p.Outrun = p.Outrun || !c.mereHit()
	}
}

// planMergers leaves claims apart when a merger would take the last verifier's place.
func (p *planner) planMergers() {
	for claims := range slices.Chunk(p.needing(NeedsMerger), claimsPerMerger) {
		if p.free() < 2 {
			for _, c := range claims {
				c.Needs = NeedsVerifier
			}
			continue
		}
		spec := p.judgeSpec(task.Merger, claims)
		for i, c := range claims {
			for _, near := range c.Near {
				spec.Assignment.Claims[i].Near = append(spec.Assignment.Claims[i].Near, p.claimAt[near].known())
			}
		}
		p.assign(claims, rankMerger, spec)
	}
}

func (p *planner) absorbMerge(agent *Agent, result *task.Result) {
	for _, fingerprint := range agent.Claims {
		c := p.claimAt[fingerprint]
		c.Judge, c.Needs, c.Near = "", NeedsVerifier, nil // without an answer each is verified by itself
	}
	if result.Failure != nil {
		gap := failure(agent, result)
		p.gap(gap.Code, fmt.Sprintf("Similar candidates were not compared, so one flaw may have several records (%s).", gap.Detail))
		return
	}
	for _, match := range result.Merge.Matches {
		if c := p.claimAt[match.Candidate]; match.SameAs != "" {
			p.merge(c, p.survivor(p.claimAt[match.SameAs]))
		}
	}
}

func (p *planner) merge(c, into *Claim) {
	if c == into {
		return
	}
	p.promote(into, c.Allegation, c.Source)
	c.Needs, c.SameAs = Duplicate, into.Fingerprint
	into.Hits, into.Advisories = task.Union(into.Hits, c.Hits), task.Union(into.Advisories, c.Advisories)
	into.Class = cmp.Or(into.Class, c.Class)
}

// planVerifiers keeps a checker in hand for each verifier, unless the last agent of the budget
// would otherwise go unused.
func (p *planner) planVerifiers(claims []*Claim) {
	size, cost := 1, 2
	if p.quick() {
		size, cost = claimsPerQuickVerifier, 1
		if batches := (len(claims) + size - 1) / size; batches > 0 && batches <= p.free() {
			slices.SortStableFunc(claims, func(a, b *Claim) int { return cmp.Compare(a.Sink().File, b.Sink().File) })
			size = (len(claims) + batches - 1) / batches
		}
	}
	open := p.busy(task.Verifier)
	for batch := range slices.Chunk(claims, size) {
		if room := p.free() - open*(cost-1); room < cost && (room < 1 || open > 0) {
			return
		}
		spec := p.judgeSpec(task.Verifier, batch)
		p.assign(batch, rankVerifier, spec)
		open++
	}
}

func (p *planner) judgeSpec(role task.Role, claims []*Claim) task.Spec {
	spec := task.Spec{Assignment: task.Assignment{Role: role}}
	var files []string
	for _, c := range claims {
		shown := task.Claim{ID: c.Fingerprint, Allegation: c.Allegation, Advisories: c.Advisories, Lost: c.Lost, Context: p.context(c)}
		spec.Assignment.Claims = append(spec.Assignment.Claims, shown)
		files = task.Union(files, []string{c.Sink().File}, task.Files(c.Trace))
		if c.Class != "" && role != task.Merger {
			spec.Blocks = task.Union(spec.Blocks, []string{c.Class})
		}
	}
	spec.Assignment.Classes = p.addedClasses(spec.Blocks)
	spec.Pack = p.packFor(only(files, p.scope.packable))
	if p.Diff != nil && role != task.Merger {
		spec.Materials = p.change(files)
	}
	return spec
}

// context is what people have said about the claim, and where it came from.
func (p *planner) context(c *Claim) []string {
	triage, ok := p.Triage[c.Fingerprint]
	if !ok {
		return c.Context
	}
	said := "A person at the organisation recorded " + strings.ReplaceAll(triage.Kind, "_", " ")
	if triage.Revision != c.Revision {
		said += ", before the cited code changed"
	}
	return append(slices.Clone(c.Context), said+": "+triage.Reason)
}

func (p *planner) assign(claims []*Claim, rank int, spec task.Spec) {
	id := p.launch(Agent{Claims: fingerprints(claims)}, rank, spec)
	for _, c := range claims {
		c.Judge = id
	}
}

// release takes an agent's claims back, and reports whether it delivered.
func (p *planner) release(agent *Agent, result *task.Result) bool {
	for _, fingerprint := range agent.Claims {
		c := p.claimAt[fingerprint]
		if c.Judge = ""; result.Failure != nil {
			gap := failure(agent, result)
			c.Stuck = &gap
		}
	}
	return result.Failure == nil
}

func (p *planner) absorbVerdicts(agent *Agent, result *task.Result) {
	if !p.release(agent, result) {
		return
	}
	for _, d := range result.Verdicts.Decisions {
		c := p.claimAt[d.Candidate]
		c.Verifier, c.Answered = agent.ID, p.Triage[c.Fingerprint].ID
		c.Depends.add(nil, result.Evidence)
		p.decide(c, p.complete(d, c.Allegation, result))
		if d.Verdict != contract.Rejected && !p.quick() {
			c.Needs = NeedsChecker
		}
	}
}

// complete fills in what a decision left alone, and names the control that kept it from running.
func (p *planner) complete(d task.Decision, a task.Allegation, result *task.Result) *task.Decision {
	d = d.Completed(a)
	if d.Lead != nil && d.Lead.Obstacle != task.OutsideSource && result.NoSandbox != "" {
		lead := *d.Lead
		lead.Obstacle, lead.Needs = task.NoSandbox, []string{"a sandbox (" + result.NoSandbox + ")"}
		d.Lead = &lead
	}
	p.NoSandbox = cmp.Or(p.NoSandbox, result.NoSandbox)
	return &d
}

func (p *planner) decide(c *Claim, d *task.Decision) {
	c.Decision, c.Proposed, c.Needs, c.Decided = d, nil, Settled, p.provenance()
	c.Lost = c.Lost && d.Verdict == contract.Rejected
	if !c.Lost {
		p.restate(c, d.Allegation())
	}
	c.Depends.add(task.Files(d.Trace, d.Evidence), task.Evidence{})
	if p.Diff != nil && (!c.Live || c.Brought || d.Verdict == contract.Confirmed && !c.Proved) {
		c.Brought = !d.Preexisting || slices.ContainsFunc(d.Trace, p.Diff.alters)
	}
}
