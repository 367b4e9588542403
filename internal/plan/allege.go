package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// nearLines is how close two sinks outside any one function must be to go on a shortlist.
	nearLines    = 3
	maxShortlist = 6
	// A line of tellingChars identifies a flaw even when two models name its kind differently.
	tellingChars = 20
)

// allege returns the claim for an allegation: the one on record if it plainly is the same, an
// earlier one that has moved or come back, or a new one.
func (p *planner) allege(a task.Allegation, source string) *Claim {
	sink := a.Sink()
	rivals := only(p.claimsIn[sink.File], func(c *Claim) bool { return c.Sink().Line == sink.Line && !c.Lost && c.Source != source })
	for _, c := range rivals {
		if c.CWE == a.CWE {
			c = p.survivor(c)
			c.Dormant = false
			p.promote(c, a, source)
			return c
		}
	}
	var c *Claim
	if len(rivals) == 0 { // otherwise a merger must see it, and none sees an earlier finding
		c = p.returning(a)
	}
	if c == nil {
		c = &Claim{Fingerprint: p.unused(p.fingerprint(sink)), Allegation: a, FirstRun: p.Run, Revision: revision("", p.snap, sink.File, sink.Line)}
		p.addClaim(c)
	}
	c.retry()
	p.restate(c, a)
	c.Source, c.Lost, c.Dormant, c.Stuck = source, false, false, nil
	if !c.Live {
		p.compare(c)
	}
	return c
}

// promote lets an agent's allegation speak for a claim that only a scanner stood behind. If a
// verifier had turned the bare hit down, it never saw this trace, so another looks.
func (p *planner) promote(c *Claim, a task.Allegation, source string) {
	if !c.mereHit() || source == sourceScanner {
		return
	}
	c.Source, c.Context = source, only(c.Context, func(line string) bool { return line != unhunted })
	if c.Judge == "" && (c.Decision == nil || c.is(contract.Rejected)) {
		c.retry()
		p.restate(c, a)
	}
}

// returning finds the lost or fixed claim that an allegation continues: one on the same line of
// code wherever it now is, or else the same kind of flaw in the same function. A finding that still
// stands comes before a fixed one.
func (p *planner) returning(a task.Allegation) *Claim {
	sink := a.Sink()
	line, scope := lines(p.snap, sink.File, sink.Line, sink.Line), p.snap.Enclosing(sink.File, sink.Line)
	here := func(c *Claim) bool { return c.Sink().File == sink.File }
	var best *Claim
	consider := func(claims []*Claim, fits func(*Claim) bool) {
		for _, c := range claims {
			if c.Lost && c.Judge == "" && fits(c) && (best == nil || cmp.Or(compareBools(c.Live, best.Live),
				compareBools(here(c), here(best)), compareBools(c.CWE == a.CWE, best.CWE == a.CWE), compareBools(c.Scope == scope, best.Scope == scope)) > 0) {
				best = c
			}
		}
	}
	consider(p.lostOn[line], func(c *Claim) bool {
		return (c.CWE == a.CWE || len(line) >= tellingChars) && (c.Needs != Gone || here(c))
	})
	if best == nil && scope != "" {
		consider(p.claimsIn[sink.File], func(c *Claim) bool { return c.Scope == scope && c.CWE == a.CWE })
	}
	return best
}

// fingerprint identifies a cause by its path, its enclosing symbol and its sink line. Of identical
// lines in one symbol, each after the first adds its position.
func (p *planner) fingerprint(sink task.Citation) string {
	scope, line := p.snap.Enclosing(sink.File, sink.Line), lines(p.snap, sink.File, sink.Line, sink.Line)
	from, before := 1, 0
	if scope != "" {
		from, _ = p.extent(sink.File, scope)
	}
	for _, n := range p.linesIn(sink.File)[line] {
		if from <= n && n < sink.Line && p.snap.Enclosing(sink.File, n) == scope {
			before++
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", sink.File, scope, line, before))
	return "af-" + hex.EncodeToString(sum[:6])
}

// linesIn returns the numbers of a file's lines, by their squeezed text.
func (p *planner) linesIn(path string) map[string][]int {
	if p.linesOf[path] == nil {
		file, _ := p.snap.File(path)
		p.linesOf[path] = map[string][]int{}
		for n := 1; n <= file.Lines; n++ {
			text := lines(p.snap, path, n, n)
			p.linesOf[path][text] = append(p.linesOf[path][text], n)
		}
	}
	return p.linesOf[path]
}

// extent returns the first and last line of the definitions of a name in a file, or zeros.
func (p *planner) extent(path, name string) (from, to int) {
	for _, symbol := range p.snap.Symbols(path) {
		if symbol.Name == name {
			from, to = cmp.Or(from, symbol.Line), max(to, symbol.EndLine)
		}
	}
	return from, to
}

func (p *planner) unused(fingerprint string) string {
	name := fingerprint
	for n := 2; p.claimAt[name] != nil; n++ {
		name = fingerprint + "." + strconv.Itoa(n)
	}
	return name
}

// compare sends a claim to a merger if it has a shortlist.
func (p *planner) compare(c *Claim) {
	if c.Near = p.shortlist(c); len(c.Near) > 0 {
		c.Needs = NeedsMerger
	}
}

// shortlist returns the claims that one fix might close together with c, the nearest first. What
// one source alleged apart stays apart.
func (p *planner) shortlist(c *Claim) []string {
	sink := c.Sink()
	from, to := p.extent(sink.File, p.snap.Enclosing(sink.File, sink.Line))
	distance := func(at task.Citation) int {
		switch {
		case slices.ContainsFunc(c.Trace, func(step task.Citation) bool { return step.Line == at.Line && step.File == at.File }):
			return 0
		case at.File == sink.File:
			return max(at.Line-sink.Line, sink.Line-at.Line)
		}
		return math.MaxInt32
	}
	var near []*Claim
	for _, file := range task.Files(c.Trace) {
		for _, other := range p.claimsIn[file] {
			at := other.Sink()
			beside := distance(at) <= nearLines || file == sink.File && from <= at.Line && at.Line <= to
			if beside && other.Source != c.Source && !other.Lost && !other.Dormant && other.Needs != Duplicate {
				near = append(near, other)
			}
		}
	}
	slices.SortStableFunc(near, func(a, b *Claim) int { return distance(a.Sink()) - distance(b.Sink()) })
	return fingerprints(near[:min(len(near), maxShortlist)])
}

func fingerprints(claims []*Claim) []string {
	var all []string
	for _, c := range claims {
		all = append(all, c.Fingerprint)
	}
	return all
}
