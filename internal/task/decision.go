package task

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// minObservation is the shortest text that can stand as an observation. Shorter ones turn up in
// output by chance.
const minObservation = 4

var (
	cwePattern      = regexp.MustCompile(`^CWE-[1-9][0-9]{0,4}$`)
	advisoryPattern = regexp.MustCompile(`\b(CVE-\d{4}-\d{4,}|GHSA(-[0-9a-z]{4}){3}|(GO|PYSEC|RUSTSEC)-\d{4}-\d+)\b`)
)

func (c *checker) allegation(where string, a Allegation, advisories []string) {
	if !cwePattern.MatchString(a.CWE) {
		c.fail("%s: cwe must be one id, such as CWE-89, and is %q", where, a.CWE)
	}
	if len(a.Trace) == 0 {
		c.fail("%s: the trace needs at least the line that a fix would change", where)
	}
	c.citations(where+", trace", a.Trace)
	c.advisories(where, a.Title+" "+a.RootCause, advisories)
}

func (c *checker) advisories(where, text string, matched []string) {
	for _, id := range advisoryPattern.FindAllString(text, -1) {
		if !slices.Contains(matched, id) {
			c.fail("%s: the advisory database did not match %s here; describe what the code shows, without the id", where, id)
		}
	}
}

func (c *checker) verdicts(v *Verdicts) {
	eachOnce(c, "candidate", c.claimIDs(), ids(v.Decisions, func(d Decision) string { return d.Candidate }))
	proved := map[string]string{}
	for _, d := range v.Decisions {
		c.decision(d)
		if d.Proof == nil {
			continue
		}
		if other, taken := proved[d.Proof.Receipt]; taken {
			c.fail("candidates %s and %s cite the same run; each needs a run of its own", other, d.Candidate)
		}
		proved[d.Proof.Receipt] = d.Candidate
	}
}

func (c *checker) review(r *Review) {
	switch {
	case r.Opinion == Verified && r.Replacement != nil:
		c.fail("a verified record takes no replacement")
	case r.Opinion != Verified && r.Replacement == nil:
		c.fail("the opinion %s needs a replacement", r.Opinion)
	case r.Opinion != Verified:
		eachOnce(c, "candidate", c.claimIDs(), []string{r.Replacement.Candidate})
		c.decision(*r.Replacement)
	case c.spec.Assignment.Record != nil:
		record := c.spec.Assignment.Record
		c.citations("the record", slices.Concat(record.Trace, record.Evidence))
	}
}

func (c *checker) decision(d Decision) {
	claim, ok := c.spec.Claim(d.Candidate)
	if !ok {
		return
	}
	where := "candidate " + d.Candidate
	c.advisories(where, d.Reason, claim.Advisories)
	c.citations(where+", evidence", d.Evidence)
	c.parts(where, d)
	if claim.Lost && d.Verdict == contract.Rejected {
		if len(d.Evidence)+len(c.evidence.Searches) == 0 {
			c.fail("%s: show that you looked: cite the code that took its place, or search for it", where)
		}
		return
	}
	if claim.Lost && len(d.Trace) == 0 {
		c.fail("%s: its old trace no longer fits the code, so give a new one", where)
		return
	}
	if len(d.Evidence) == 0 {
		c.fail("%s: cite at least one line as evidence", where)
	}
	c.allegation(where, d.Completed(claim.Allegation).Allegation(), claim.Advisories)
	if d.Lead != nil {
		c.lead(where, d.Lead)
	}
	if d.Proof != nil {
		c.proof(where, d.Proof)
	}
}

// parts demands the fields of the decision's verdict, and none of another's.
func (c *checker) parts(where string, d Decision) {
	if (d.Proof != nil) != (d.Verdict == contract.Confirmed) {
		c.fail("%s: confirmed needs proof, and no other verdict takes it", where)
	}
	if (d.Lead != nil) != (d.Verdict == contract.NeedsValidation) {
		c.fail("%s: needs_validation needs lead, and no other verdict takes it", where)
	}
	if d.Fix == "" && d.Verdict != contract.Rejected {
		c.fail("%s: fix is missing", where)
	}
}

func (c *checker) lead(where string, l *Lead) {
	if l.Local == "" && l.Deployment == "" {
		c.fail("%s: give local_plan or deployment_plan", where)
	}
	if l.Obstacle == MissingTool && !slices.ContainsFunc(l.Needs, contract.IsText) {
		c.fail("%s: name what is missing in needs", where)
	}
	if l.Obstacle == NoSandbox && c.result.NoSandbox == "" {
		c.fail("%s: you have a sandbox; settle it with run, or name another obstacle", where)
	}
}

func (c *checker) proof(where string, p *Proof) {
	if p.Severity.Rank() > p.Impact.Rank() {
		c.fail("%s: severity may not exceed impact", where)
	}
	if len(p.Payloads) == 0 {
		c.fail("%s: list the inputs that your check used in payloads", where)
	}
	if c.spec.KeepsProof(p) {
		return
	}
	receipt := c.evidence.Receipt(p.Receipt)
	switch observation := Squeeze(p.Observation); {
	case receipt == nil || receipt.Agent != c.spec.ID || receipt.Snapshot != c.spec.Snapshot:
		c.fail("%s: %q is no sandbox run of yours; only what you ran yourself can confirm", where, p.Receipt)
	case len(observation) < minObservation:
		c.fail("%s: the observation is too short to mean anything", where)
	case !strings.Contains(Squeeze(receipt.Output), observation):
		c.fail("%s: the output of %s does not contain the observation", where, p.Receipt)
	}
}

// KeepsProof reports whether p is the proof of the record under review, which was replayed already.
func (s *Spec) KeepsProof(p *Proof) bool {
	record := s.Assignment.Record
	return record != nil && record.Proof != nil && record.Proof.Receipt == p.Receipt && record.Proof.Observation == p.Observation
}

// Unreplayed returns the completed decisions whose proof has no successful replay on its receipt.
// A result that passes Check is accepted only once there are none.
func Unreplayed(spec *Spec, result *Result) []Decision {
	var pending []Decision
	for _, d := range result.Decisions() {
		if d.Proof == nil || spec.KeepsProof(d.Proof) {
			continue
		}
		claim, _ := spec.Claim(d.Candidate)
		d = d.Completed(claim.Allegation)
		held := func(r contract.Replay) bool {
			return r.Observation == d.Proof.Observation && slices.Equal(r.Emptied, Files(d.Trace))
		}
		if receipt := result.Evidence.Receipt(d.Proof.Receipt); receipt == nil || !slices.ContainsFunc(receipt.Replays, held) {
			pending = append(pending, d)
		}
	}
	return pending
}

// ReceiptID names an agent's nth sandbox run.
func ReceiptID(agent string, n int) string { return fmt.Sprintf("%s-run%d", agent, n) }

// ReceiptPath is where a run folder keeps the receipt with this id.
func ReceiptPath(id string) string {
	return contract.ReceiptPath(id[:max(0, strings.LastIndex(id, "-run"))], id)
}
