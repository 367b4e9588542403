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
	sourceScanner = "scanner"
	unhunted      = "No hunter has looked at this: a scanner's rule matched. Decide for the worst of these matches, and correct the title, root cause and trace to say what is really wrong."
	// hitBudgetPercent of an agent budget is the most that scanner hits may take.
	hitBudgetPercent = 20
	maxQuote         = 120
)

// Lead is a claim from outside, such as an imported record. Nothing about it is trusted.
type Lead struct {
	// Source names where it came from, and Context tells its verifier so.
	Source  string `json:"source"`
	Context string `json:"context"`
	// Fingerprint is kept if it is free.
	Fingerprint string `json:"fingerprint,omitempty"`
	task.Allegation
}

// mereHit reports whether only a scanner stands behind the claim. Leaving it unverified loses nothing.
func (c *Claim) mereHit() bool { return c.Source == sourceScanner && !c.Live && c.Class == "" }

// hitGroupLimit is how many of the best-ranked groups of hits go to verifiers.
func (s *State) hitGroupLimit() int {
	limit, perAgent := 30, 1
	switch s.Profile {
	case contract.ProfileQuick:
		limit, perAgent = 16, claimsPerQuickVerifier
	case contract.ProfileDeep:
		limit = 100
	}
	if s.Budget > 0 {
		limit = min(limit, s.Budget*hitBudgetPercent/100*perAgent)
	}
	return limit
}

// seedHits makes a candidate of each leading group that no claim has judged as it now stands.
func (p *planner) seedHits(groups [][]contract.Hit) {
	judged := map[string]*Claim{}
	for _, c := range p.Claims {
		for _, id := range c.Hits {
			if !c.Lost {
				judged[id] = c
			}
		}
	}
	groups = only(groups, func(group []contract.Hit) bool {
		_, placed := p.snap.Line(group[0].File, group[0].Line)
		return placed && p.scope.has(group[0].File)
	})
	for _, group := range groups[:min(len(groups), p.hitGroupLimit())] {
		if !slices.ContainsFunc(group, func(h contract.Hit) bool { return judged[h.ID] == nil }) {
			continue
		}
		c := judged[group[0].ID]
		if c == nil {
			c = p.allege(p.hitAllegation(group[0]), sourceScanner)
		}
		if c.Needs != NeedsMerger && (c.Source == sourceScanner || c.is(contract.Rejected)) {
			c.retry()
		}
		c.attach(group)
	}
}

// attach makes a claim answer for a group of hits, and shows its verifier the first of them.
func (c *Claim) attach(group []contract.Hit) {
	if c.Source == sourceScanner {
		c.Context = []string{unhunted}
	}
	var matches []string
	for _, h := range group {
		c.Hits = append(c.Hits, h.ID)
		c.Advisories = append(append(c.Advisories, h.Advisory), h.Aliases...)
		matches = append(matches, fmt.Sprintf("%s at %s:%d: %s", h.Rule, h.File, h.Line, contract.Clip(h.Message, 400)))
	}
	c.Hits, c.Advisories, c.Context = task.Union(c.Hits), task.Union(only(c.Advisories, contract.IsText)), remember(c.Context, matches)
}

func (p *planner) hitAllegation(h contract.Hit) task.Allegation {
	what := cmp.Or(contract.LedgerText(contract.Clip(h.Message, 200)), contract.LedgerText(h.Rule), "A scanner's rule matched")
	return task.Allegation{Title: what, RootCause: what, CWE: h.CWE, Trace: []task.Citation{p.cite(h.File, h.Line, "where the scanner matched")}}
}

// cite quotes the start of a line.
func (p *planner) cite(file string, line int, note string) task.Citation {
	quote := []rune(lines(p.snap, file, line, line))
	return task.Citation{File: file, Line: line, Quote: strings.TrimSpace(string(quote[:min(len(quote), maxQuote)])), Note: note}
}

// seedLeads makes a candidate of each lead. One whose sink is not in the snapshot counts as lost.
func (p *planner) seedLeads(leads []Lead) {
	for _, lead := range leads {
		if len(lead.Trace) == 0 || p.claimAt[lead.Fingerprint] != nil {
			continue
		}
		c := &Claim{Fingerprint: lead.Fingerprint, Allegation: lead.Allegation, Source: lead.Source, Context: []string{lead.Context},
			Needs: NeedsVerifier, FirstRun: p.Run, Revision: revision("", p.snap, lead.Sink().File, lead.Sink().Line)}
		c.Title = cmp.Or(contract.LedgerText(c.Title), "A lead from outside")
		c.RootCause = cmp.Or(contract.LedgerText(c.RootCause), c.Title)
		if _, ok := p.snap.Line(c.Sink().File, c.Sink().Line); ok {
			c.Trace = nil
			for _, step := range lead.Trace {
				if _, ok := p.snap.Line(step.File, step.Line); ok {
					c.Trace = append(c.Trace, p.cite(step.File, step.Line, cmp.Or(contract.LedgerText(step.Note), "cited by the lead")))
				}
			}
			p.compare(c)
		} else {
			c.Lost = true
		}
		if !contract.IsFingerprint(c.Fingerprint) {
			c.Fingerprint = p.unused(p.fingerprint(c.Sink()))
		}
		c.Dormant = !p.scope.hasAny(task.Files(c.Trace)) || p.scope.omits(c.Sink().File)
		p.addClaim(c)
	}
}

// Question is a unit that the coordinator asks for, ahead of all others.
type Question struct {
	task.Proposal
	// Note tells its hunter why it is asked.
	Note string `json:"note"`
}

func (p *planner) seedQuestions(questions []Question) {
	for _, q := range questions {
		if slices.ContainsFunc(q.Files, func(file string) bool { _, ok := p.snap.File(file); return !ok }) {
			continue
		}
		// One narrow question must not stand in for the reconnaissance of a file.
		p.Unsurveyed = append(p.Unsurveyed, only(q.Files, func(file string) bool { return !p.owned[file] })...)
		for _, u := range p.propose([]task.Proposal{q.Proposal}, nil) {
			u.Tier, u.Note = TierPriority, q.Note
		}
	}
}
