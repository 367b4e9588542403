package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	// wordsPerBrief keeps architecture.md, which has four briefs, near a thousand words.
	wordsPerBrief = 240
	allBriefs     = 4
	// maxUnitFiles keeps a unit a question that one hunter can answer.
	maxUnitFiles = 40
)

// Check returns what is wrong with a submission, in words for the agent that made it. It holds
// every claim to have read or run something against the evidence that the worker recorded.
func Check(spec *Spec, snap *snapshot.Snapshot, result *Result) []string {
	c := &checker{Reader: NewReader(spec, snap, &result.Evidence), spec: spec, result: result}
	switch spec.Assignment.Role {
	case Recon:
		return checked(c, result.Survey, c.survey)
	case Hunter:
		return checked(c, result.Hunt, c.hunt)
	case Critic:
		return checked(c, result.Critique, c.critique)
	case Merger:
		return checked(c, result.Merge, c.merge)
	case Verifier:
		return checked(c, result.Verdicts, c.verdicts)
	case Checker:
		return checked(c, result.Review, c.review)
	case Baseline:
		return checked(c, result.Flaws, c.flaws)
	case Ask:
		return checked(c, result.Reply, c.reply)
	case Searcher:
		return checked(c, result.Searches, c.searches)
	case Grouper:
		return checked(c, result.Grouping, c.grouping)
	case Fixer:
		return checked(c, result.Repair, c.repair)
	case Reviewer:
		return checked(c, result.Appraisal, c.appraisal)
	}
	return []string{fmt.Sprintf("this build knows no role %q", spec.Assignment.Role)}
}

func checked[T any](c *checker, submission *T, check func(*T)) []string {
	if problems := conforms(submission); len(problems) > 0 {
		return problems
	}
	check(submission)
	return Union(c.problems)
}

type checker struct {
	Reader
	spec     *Spec
	result   *Result
	problems []string
}

func (c *checker) fail(format string, args ...any) {
	c.problems = append(c.problems, fmt.Sprintf(format, args...))
}

// eachOnce demands that got holds exactly the wanted ids.
func eachOnce[T comparable](c *checker, noun string, want, got []T) {
	counts := map[T]int{}
	for _, id := range got {
		counts[id]++
		if !slices.Contains(want, id) {
			c.fail("%s %v is not one of yours", noun, id)
		}
	}
	for _, id := range want {
		if counts[id] != 1 {
			c.fail("%s %v must be answered exactly once, and is answered %d times", noun, id, counts[id])
		}
	}
}

func ids[T, ID any](items []T, id func(T) ID) []ID {
	out := make([]ID, len(items))
	for i, item := range items {
		out[i] = id(item)
	}
	return out
}

func (c *checker) survey(s *Survey) {
	briefs := len(c.spec.Assignment.Briefs)
	if briefs > 0 && s.Architecture == "" {
		c.fail("architecture is missing: answer your briefs")
	}
	if briefs == 0 {
		briefs = allBriefs
	}
	if words := len(strings.Fields(s.Architecture)); words > briefs*wordsPerBrief {
		c.fail("architecture has %d words, and may have %d", words, briefs*wordsPerBrief)
	}
	c.proposals(s.Units, slices.Concat(c.spec.Assignment.Classes, s.Classes))
}

func (c *checker) proposals(proposals []Proposal, added []Class) {
	for _, p := range proposals {
		if len(p.Classes) == 0 {
			c.fail("unit %q needs an attack class", p.Surface)
		}
		for _, class := range p.Classes {
			if _, ok := ResolveClass(class, added); !ok {
				c.fail("unit %q: %q is no attack class on the menu", p.Surface, class)
			}
		}
		if len(p.Files) == 0 || len(p.Files) > maxUnitFiles {
			c.fail("unit %q needs 1 to %d files, and has %d", p.Surface, maxUnitFiles, len(p.Files))
		}
		for _, file := range p.Files {
			if _, ok := c.snap.File(file); !ok {
				c.fail("unit %q: there is no file %q; name files, not directories", p.Surface, file)
			}
		}
	}
}

func (c *checker) hunt(h *Hunt) {
	units := c.spec.Assignment.Units
	mine := ids(units, func(u Unit) int { return u.ID })
	eachOnce(c, "unit", mine, ids(h.Answers, func(a Answer) int { return a.Unit }))
	suspected := ids(h.Candidates, func(c Candidate) int { return c.Unit })
	for _, answer := range h.Answers {
		if i := slices.Index(mine, answer.Unit); i >= 0 {
			c.answer(units[i], answer, slices.Contains(suspected, answer.Unit))
		}
	}
	for _, candidate := range h.Candidates {
		where := fmt.Sprintf("candidate %q", contract.Clip(candidate.Title, 60))
		if !slices.Contains(mine, candidate.Unit) {
			c.fail("%s: unit %d is not one of yours; file it under the nearest of your own", where, candidate.Unit)
		}
		c.allegation(where, candidate.Allegation, nil)
	}
}

func (c *checker) answer(unit Unit, a Answer, suspected bool) {
	if suspected && a.Outcome != HasCandidate {
		c.fail("unit %d has a candidate, so its outcome must be candidate", unit.ID)
	}
	if !suspected && a.Outcome == HasCandidate {
		c.fail("unit %d has the outcome candidate, but no candidate names it; if its flaw is filed under another unit, answer covered and say so", unit.ID)
	}
	for _, file := range unit.Files {
		if gap, unseen := c.Unseen(file); unseen && a.Outcome != Blocked {
			c.fail("unit %d: you have not been shown lines %d-%d of %q; read them, or answer blocked", unit.ID, gap.From, gap.To, file)
		}
	}
	for _, file := range a.Reviewed {
		if !c.SawAny(file) {
			c.fail("unit %d: you have not been shown %q, so you cannot have reviewed it", unit.ID, file)
		}
	}
	if a.Receipt != "" && c.evidence.Receipt(a.Receipt) == nil {
		c.fail("unit %d: %q is no sandbox run of yours", unit.ID, a.Receipt)
	}
}

func (c *checker) critique(critique *Critique) {
	c.proposals(critique.Missing, c.spec.Assignment.Classes)
	for _, r := range critique.Reopen {
		if r.Unit < 1 || r.Unit > c.spec.Assignment.UnitCount {
			c.fail("the ledger has no unit %d", r.Unit)
		}
	}
}

func (c *checker) claimIDs() []string {
	return ids(c.spec.Assignment.Claims, func(c Claim) string { return c.ID })
}

func (c *checker) merge(m *Merge) {
	eachOnce(c, "candidate", c.claimIDs(), ids(m.Matches, func(m Match) string { return m.Candidate }))
	for _, match := range m.Matches {
		claim, ok := c.spec.Claim(match.Candidate)
		if ok && match.SameAs != "" && !slices.ContainsFunc(claim.Near, func(k Known) bool { return k.ID == match.SameAs }) {
			c.fail("candidate %s: %q is not on its shortlist", match.Candidate, match.SameAs)
		}
	}
}

// Claim returns the assigned claim with this id.
func (s *Spec) Claim(id string) (Claim, bool) {
	for _, claim := range s.Assignment.Claims {
		if claim.ID == id {
			return claim, true
		}
	}
	return Claim{}, false
}
