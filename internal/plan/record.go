package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

func (p *planner) scopeOf(at task.Citation) string {
	return cmp.Or(contract.LedgerText(p.snap.Enclosing(at.File, at.Line)), "top level")
}

// record assembles an element of findings.json from a decision.
func (p *planner) record(c *Claim) contract.Record {
	d := c.Decision
	r := contract.Record{Verdict: d.Verdict, Fingerprint: c.Fingerprint, Title: d.Title, Description: d.Reason, Trace: p.trace(d.Trace)}
	for _, e := range d.Evidence {
		r.Evidence = append(r.Evidence, contract.Evidence{File: e.File, Line: e.Line, Description: e.Note})
	}
	r.Evidence = task.Union(r.Evidence)
	switch d.Verdict {
	case contract.Confirmed:
		confirm(&r, d)
	case contract.NeedsValidation:
		r.ClaimedRootCause, r.Blockers = d.RootCause, []string{d.Lead.Blocker}
		if needs := wants(d.Lead); len(needs) > 0 {
			r.Blockers = task.Union(r.Blockers, []string{"The check could not be run without " + strings.Join(needs, ", ") + "."})
		}
		r.ValidationPlan = &contract.ValidationPlan{Local: d.Lead.Local, Deployment: d.Lead.Deployment}
	case contract.Rejected:
		r.Description, r.ClaimedRootCause, r.Reason = d.RootCause, d.RootCause, d.Reason
	}
	return r
}

func wants(lead *task.Lead) []string {
	if lead == nil || lead.Obstacle == task.OutsideSource {
		return nil
	}
	return task.Union(only(lead.Needs, contract.IsText))
}

func (p *planner) trace(citations []task.Citation) []contract.TraceStep {
	var steps []contract.TraceStep
	for i, c := range citations {
		step := contract.TraceStep{Kind: contract.Propagation, File: c.File, Line: c.Line, Scope: p.scopeOf(c), Description: c.Note}
		switch i {
		case len(citations) - 1:
			step.Kind = contract.Sink
		case 0:
			step.Kind = contract.Entrypoint
		}
		steps = append(steps, step)
	}
	return task.Union(steps)
}

func confirm(r *contract.Record, d *task.Decision) {
	proof := d.Proof
	r.RootCause, r.IntendedBehavior = d.RootCause, proof.Intended
	for _, c := range task.Union(proof.Conditions) {
		r.Conditions = append(r.Conditions, contract.Condition{Kind: string(c.Kind), Description: c.Description})
	}
	r.Execution = &contract.Execution{AttackerPerspective: proof.Attacker, Payloads: task.Union(proof.Payloads), ObservedResult: proof.Observation,
		Instructions: []string{
			fmt.Sprintf("The check's files, command and output are in %s.", task.ReceiptPath(proof.Receipt)),
			fmt.Sprintf("Run it again, offline and with no model: coordinator findings reproduce %s", r.Fingerprint),
		}}
	r.Remediation = &contract.Remediation{Strategy: d.Fix}
	r.Severity = &contract.Rating{OverallSeverity: proof.Severity,
		Likelihood: contract.Score{Score: proof.Likelihood, Reason: proof.LikelihoodReason},
		Impact:     contract.Score{Score: proof.Impact, Reason: proof.ImpactReason}}
	r.Confidence = &contract.Confidence{Score: string(proof.Confidence), Reason: proof.ConfidenceReason}
}

func (c *conclusion) details(claim *Claim) contract.RecordDetails {
	d := claim.Decision
	details := contract.RecordDetails{File: claim.Sink().File, Line: claim.Sink().Line, CWE: d.CWE, AttackClass: task.ClassName(claim.Class),
		History: c.history(claim), FirstRun: claim.FirstRun, CarriedFrom: c.carriedFrom(claim.Decided.Run), Revision: claim.Revision,
		Hunter: claim.Source, Verifier: claim.Verifier, Checkers: claim.Checkers, Unchecked: claim.Needs == NeedsChecker,
		Stale: c.Now.Sub(claim.Decided.At) >= staleAge, Hits: claim.Hits, Reads: map[string]string{}}
	for _, path := range claim.Depends.Files {
		if hash := c.hash(path); hash != "" {
			details.Reads[path] = hash
		}
	}
	if d.Lead != nil {
		details.Priority, details.Tooling, details.Fix = d.Lead.Priority, d.Lead.Obstacle != task.OutsideSource, d.Fix
	}
	if d.Proof != nil {
		details.Receipt = task.ReceiptPath(d.Proof.Receipt)
		c.artifacts = append(c.artifacts, details.Receipt)
	}
	if triage, ok := c.Triage[claim.Fingerprint]; ok && triage.Revision == claim.Revision {
		details.Triage = triage.Kind + ": " + triage.Reason
	}
	return details
}

// hash is of the redacted file, because the original's could confirm a guess at a secret.
func (c *conclusion) hash(path string) string {
	if c.hashes[path] == "" {
		if redacted, ok := c.snap.Bytes(path); ok {
			c.hashes[path] = snapshot.HashBytes(redacted)
		}
	}
	return c.hashes[path]
}

func (s *State) history(c *Claim) contract.History {
	switch {
	case s.Diff != nil && !c.Brought, c.Live && !c.Brought:
		return contract.StillThere
	case c.Fixed:
		return contract.BackAgain
	}
	return contract.New
}

func (c *Claim) summary(reason string) contract.Claim {
	return contract.Claim{Fingerprint: c.Fingerprint, Title: c.Title, File: c.Sink().File, Line: c.Sink().Line, CWE: c.CWE, Reason: reason}
}
