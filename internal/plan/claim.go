package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// nearLines is how close two sinks outside any one function must be to go on a shortlist.
	nearLines    = 3
	maxShortlist = 6
	maxKnown     = 100
)

// Need is what a claim needs next.
type Need string

// The needs. The last three are none.
const (
	NeedsMerger   Need = "merger"
	NeedsVerifier Need = "verifier"
	NeedsChecker  Need = "checker"
	Settled       Need = "settled"
	// A Duplicate has been merged into SameAs.
	Duplicate Need = "duplicate"
	// Gone is kept of a fixed flaw, so that it is known if it comes back.
	Gone Need = "gone"
)

// Claim is one root cause, from the first suspicion through every later run.
type Claim struct {
	Fingerprint string `json:"fingerprint"`
	task.Allegation
	Class string `json:"class,omitempty"`
	// Source is the hunter that alleged it, or the scanner or imported run that it came from.
	Source     string   `json:"source"`
	Hits       []string `json:"hits,omitempty"`
	Advisories []string `json:"advisories,omitempty"`
	Context    []string `json:"context,omitempty"`

	Needs  Need     `json:"needs"`
	Near   []string `json:"near,omitempty"`
	SameAs string   `json:"same_as,omitempty"`
	// Judge is the agent that has it now, and Stuck says why none will in this run.
	Judge string        `json:"judge,omitempty"`
	Stuck *contract.Gap `json:"stuck,omitempty"`
	// Dormant claims are outside this run's scope, and are only kept for later runs.
	Dormant bool `json:"dormant,omitempty"`
	// Lost is set while the trace is of code that no longer exists. Line and Scope then hold the
	// text of the sink and the symbol that it was in.
	Lost  bool   `json:"lost,omitempty"`
	Line  string `json:"line,omitempty"`
	Scope string `json:"scope,omitempty"`

	// Decision stands. Proposed is a checker's replacement that awaits another's agreement.
	Decision *task.Decision `json:"decision,omitempty"`
	Proposed *task.Decision `json:"proposed,omitempty"`
	Verifier string         `json:"verifier,omitempty"`
	Checkers []string       `json:"checkers,omitempty"`
	// Disputes counts the replacements of substance in this run, also of the claim that it replaced.
	Disputes int          `json:"disputes,omitempty"`
	Decided  Provenance   `json:"decided,omitzero"`
	Depends  Dependencies `json:"depends,omitzero"`
	// Answered is the id of the person's answer that its verifier was given.
	Answered string `json:"answered,omitempty"`

	FirstRun string `json:"first_run"`
	// Revision is the run that last saw the cited code change.
	Revision string `json:"revision"`
	// Live says that an earlier run left it as a finding or lead, and Fixed that one found it fixed.
	Live  bool `json:"live,omitempty"`
	Fixed bool `json:"fixed,omitempty"`
	// Recoded says that its code has changed since it was last decided.
	Recoded bool `json:"recoded,omitempty"`
	// Brought says that the change under audit brings it.
	Brought bool `json:"brought,omitempty"`
}

func (c *Claim) waiting() bool {
	return !c.Dormant && c.Stuck == nil && (c.Needs == NeedsMerger || c.Needs == NeedsVerifier || c.Needs == NeedsChecker)
}

func (c *Claim) is(verdict contract.Verdict) bool {
	return c.Decision != nil && c.Decision.Verdict == verdict
}

// recorded reports whether the claim has a record in findings.json. One with a disputed
// replacement is withdrawn.
func (c *Claim) recorded() bool {
	return !c.Dormant && !c.Lost && c.Decision != nil && c.Proposed == nil && (c.Needs == Settled || c.Needs == NeedsChecker)
}

// fixedNow reports whether this run looked at changed code and refuted an earlier finding or lead.
func (c *Claim) fixedNow() bool {
	return c.Live && c.Recoded && c.Needs == Settled && c.is(contract.Rejected)
}

// retry sends the claim to a new verifier.
func (c *Claim) retry() {
	c.Needs, c.Decision, c.Proposed, c.Checkers, c.Depends = NeedsVerifier, nil, nil, nil, Dependencies{}
}

func (c *Claim) known() task.Known {
	return task.Known{ID: c.Fingerprint, Title: c.Title, At: fmt.Sprintf("%s:%d", c.Sink().File, c.Sink().Line), RootCause: c.RootCause}
}

func (p *planner) index(c *Claim) {
	p.claimAt[c.Fingerprint] = c
	if file := c.Sink().File; !slices.Contains(p.claimsIn[file], c) {
		p.claimsIn[file] = append(p.claimsIn[file], c)
	}
}

// survivor follows merges to the claim that stands for c.
func (p *planner) survivor(c *Claim) *Claim {
	for c.Needs == Duplicate {
		c = p.claimAt[c.SameAs]
	}
	return c
}

// claimsOf returns the claims of a unit that this run shows.
func (p *planner) claimsOf(u *Unit) []*Claim {
	var claims []*Claim
	for _, fingerprint := range u.Claims {
		if c := p.claimAt[fingerprint]; c != nil {
			claims = append(claims, p.survivor(c))
		}
	}
	return only(task.Union(claims), func(c *Claim) bool { return !c.Dormant && !c.Lost && c.Needs != Gone })
}

// knownIn lists what hunters of these files need not report again.
func (p *planner) knownIn(files []string) []task.Known {
	var known []task.Known
	for _, file := range files {
		for _, c := range p.claimsIn[file] {
			earlier := c.recorded() || c.Live && !c.Lost && !c.Dormant && c.Needs == NeedsVerifier && !p.Full
			if earlier && !c.is(contract.Rejected) && len(known) < maxKnown {
				known = append(known, task.Known{Title: c.Title, At: c.known().At})
			}
		}
	}
	return known
}

// allege returns the claim for an allegation: the one on record if it plainly is the same, an
// earlier one that has moved or come back, or a new one.
func (p *planner) allege(a task.Allegation, source string) *Claim {
	sink := a.Sink()
	for _, c := range p.claimsIn[sink.File] {
		if !c.Lost && c.Needs != Gone && c.Source != source && c.CWE == a.CWE && c.Sink().File == sink.File && c.Sink().Line == sink.Line {
			c = p.survivor(c)
			c.Dormant = false
			return c
		}
	}
	c := p.returning(a)
	if c == nil {
		c = &Claim{Fingerprint: p.unused(p.fingerprint(sink)), FirstRun: p.Run, Revision: p.Run}
		p.Claims = append(p.Claims, c)
	}
	c.retry()
	c.Allegation, c.Source, c.Lost, c.Dormant, c.Stuck = a, source, false, false, nil
	if c.Near = p.shortlist(c); len(c.Near) > 0 && !c.Live {
		c.Needs = NeedsMerger
	}
	p.index(c)
	return c
}

// returning finds the lost or fixed claim that an allegation continues: the same kind of flaw, on
// the same line of code wherever it now is, or in the same function.
func (p *planner) returning(a task.Allegation) *Claim {
	sink := a.Sink()
	line, _ := p.snap.Line(sink.File, sink.Line)
	var inPlace *Claim
	for _, c := range p.Claims {
		if !c.Lost || c.Judge != "" || c.CWE != a.CWE {
			continue
		}
		if c.Line == task.Squeeze(line) && (c.Needs != Gone || c.Sink().File == sink.File) {
			return c
		}
		if inPlace == nil && c.Sink().File == sink.File && c.Scope != "" && c.Scope == p.snap.Enclosing(sink.File, sink.Line) {
			inPlace = c
		}
	}
	return inPlace
}

// fingerprint identifies a cause by its path, its enclosing symbol and its sink line. Of identical
// lines in one symbol, each after the first adds its position.
func (p *planner) fingerprint(sink task.Citation) string {
	scope, line := p.snap.Enclosing(sink.File, sink.Line), lines(p.snap, sink.File, sink.Line, sink.Line)
	before := 0
	for n := 1; n < sink.Line; n++ {
		if lines(p.snap, sink.File, n, n) == line && p.snap.Enclosing(sink.File, n) == scope {
			before++
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", sink.File, scope, line, before))
	return "af-" + hex.EncodeToString(sum[:6])
}

func (p *planner) unused(fingerprint string) string {
	name := fingerprint
	for n := 2; p.claimAt[name] != nil; n++ {
		name = fingerprint + "." + strconv.Itoa(n)
	}
	return name
}

// shortlist returns the claims that one fix might close together with c. What one source alleged
// apart stays apart.
func (p *planner) shortlist(c *Claim) []string {
	sink := c.Sink()
	scope := p.snap.Enclosing(sink.File, sink.Line)
	var near []string
	for _, file := range task.Files(c.Trace) {
		for _, other := range p.claimsIn[file] {
			if other == c || other.Source == c.Source || other.Lost || other.Dormant || other.Needs == Duplicate {
				continue
			}
			at := other.Sink()
			beside := at.File == sink.File && (max(at.Line-sink.Line, sink.Line-at.Line) <= nearLines ||
				scope != "" && scope == p.snap.Enclosing(at.File, at.Line))
			crossing := slices.ContainsFunc(c.Trace, func(step task.Citation) bool { return step.File == at.File && step.Line == at.Line })
			if beside || crossing {
				near = append(near, other.Fingerprint)
			}
		}
	}
	near = task.Union(near)
	return near[:min(len(near), maxShortlist)]
}
