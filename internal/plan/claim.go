package plan

import (
	"fmt"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const maxKnown = 100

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
	// Revision changes whenever the cited code does.
	Revision string `json:"revision"`
	// Live says that an earlier run left it as a finding or lead, and Fixed that one found it fixed.
	Live  bool `json:"live,omitempty"`
	Fixed bool `json:"fixed,omitempty"`
	// Proved says that the earlier run had confirmed it. A change can bring a finding where there was a lead.
	Proved bool `json:"proved,omitempty"`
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
	p.claimAt[c.Fingerprint], p.claimsIn[c.Sink().File] = c, append(p.claimsIn[c.Sink().File], c)
	if c.Lost {
		p.lostOn[c.Line] = append(p.lostOn[c.Line], c)
	}
}

func (p *planner) addClaim(c *Claim) {
	p.Claims = append(p.Claims, c)
	p.index(c)
}

// restate gives a claim a new allegation, whose sink may be in another file.
func (p *planner) restate(c *Claim, a task.Allegation) {
	if from, to := c.Sink().File, a.Sink().File; from != to {
		p.claimsIn[from] = only(p.claimsIn[from], func(other *Claim) bool { return other != c })
		p.claimsIn[to] = append(p.claimsIn[to], c)
	}
	c.Allegation = a
}

// survivor follows merges to the claim that stands for c.
func (p *planner) survivor(c *Claim) *Claim {
	for c.Needs == Duplicate {
		c = p.claimAt[c.SameAs]
	}
	return c
}

// survivorsOf returns every claim that came from a unit.
func (p *planner) survivorsOf(u *Unit) []*Claim {
	var claims []*Claim
	for _, fingerprint := range u.Claims {
		if c := p.claimAt[fingerprint]; c != nil {
			claims = append(claims, p.survivor(c))
		}
	}
	return task.Union(claims)
}

// claimsOf returns the claims of a unit that this run shows.
func (p *planner) claimsOf(u *Unit) []*Claim {
	return only(p.survivorsOf(u), func(c *Claim) bool { return !c.Dormant && !c.Lost })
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
