package plan

import (
	"cmp"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// claim brings a claim up to date, and reports whether to keep it. Its fingerprint never changes:
// its citations follow the code.
func (c *carrier) claim(claim *Claim) bool {
	if claim.Needs == Duplicate || claim.mereHit() && claim.Decision == nil {
		return false
	}
	c.turnPage(claim)
	if !claim.Lost {
		known := c.atBase(claim.Trace)
		if claim.Live && c.decidedOnTheChange(claim) {
			claim.Brought, claim.Recoded = true, true // until a verifier who sees the change says otherwise
		}
		c.follow(claim)
		claim.Brought = claim.Brought || !known && !claim.Lost && slices.ContainsFunc(claim.Trace, c.Diff.alters)
	}
	files := task.Files(claim.Trace)
	claim.Dormant = !c.shown[claim.Fingerprint] && !c.scope.hasAny(files) || slices.ContainsFunc(files, c.scope.omits)
	afresh := c.Full && !claim.Dormant
	switch refuted := claim.Needs == Gone || claim.is(contract.Rejected); {
	case refuted && (claim.Lost || afresh):
		if !claim.Lost {
			claim.lose(c.snap)
		}
		claim.retry()
		claim.Needs = Gone
		return claim.Fixed
	case claim.Recoded, afresh, c.reopens(claim):
		claim.retry()
	case claim.Needs == Settled && !refuted && len(claim.Checkers) == 0 && !c.quick() && !claim.Dormant:
		claim.Needs = NeedsChecker // a quick run decided it
	}
	return true
}

// atBase reports whether the merge base has a trace's lines. An earlier audit of the branch itself
// must not make what the branch brings look old.
func (c *carrier) atBase(trace []task.Citation) bool {
	return c.toBase == nil || !slices.ContainsFunc(trace, func(step task.Citation) bool {
		_, _, ok := c.toBase.MapLine(step.File, step.Line)
		return !ok
	})
}

// decidedOnTheChange reports whether an audit of the whole tree decided the claim on files that
// already had the change under audit, as with a guard removed. That says nothing of the merge base.
func (c *carrier) decidedOnTheChange(claim *Claim) bool {
	return c.toBase != nil && slices.ContainsFunc(claim.Depends.Files, func(file string) bool {
		_, inChange := c.Diff.Lines[file]
		return inChange && !c.changed[file]
	})
}

// turnPage makes what the earlier run decided the claim's history.
func (c *carrier) turnPage(claim *Claim) {
	if claim.Needs == NeedsMerger {
		claim.Needs = NeedsVerifier
	}
	claim.Judge, claim.Stuck, claim.Near, claim.Disputes = "", nil, nil, 0
	claim.Brought = claim.Brought && c.Diff != nil
	switch {
	case claim.Decision == nil:
		return
	case claim.Proposed != nil:
		claim.retry()
		return
	case claim.is(contract.Rejected):
		claim.Fixed, claim.Live = claim.Fixed || claim.fixedNow(), false
	default:
		claim.Fixed, claim.Live, claim.Proved = false, true, claim.is(contract.Confirmed)
	}
	claim.Recoded = false
}

// follow moves a claim's citations to where their lines now are.
func (c *carrier) follow(claim *Claim) {
	cited := claim.Trace
	if claim.Decision != nil {
		cited = slices.Concat(cited, claim.Decision.Evidence)
	}
	claim.Recoded = claim.Recoded || anyIn(task.Files(cited), c.changed) || c.outdated(claim.Depends)
	if !claim.Recoded {
		return
	}
	var trace []task.Citation
	last := len(claim.Trace) - 1
	for i, step := range cited {
		path, line, ok := c.changes.MapLine(step.File, step.Line)
		if !ok || region(c.old, step.File, step.Line) != region(c.snap, path, line) {
			claim.Revision = revision(claim.Revision, c.snap, path, line)
		}
		switch {
		case !ok && (i == last || i < last && c.scope.omits(step.File)):
			claim.lose(c.old)
			claim.Trace[last].File = cmp.Or(c.changes.Renamed[claim.Sink().File], claim.Sink().File)
			return
		case ok && i <= last:
			step.File, step.Line = path, line
			trace = append(trace, step)
		}
	}
	claim.Trace = trace
}

// lose notes what the sink was, so that the flaw is known wherever it turns up.
func (c *Claim) lose(snap *snapshot.Snapshot) {
	sink := c.Sink()
	c.Lost, c.Line, c.Scope = true, lines(snap, sink.File, sink.Line, sink.Line), snap.Enclosing(sink.File, sink.Line)
}

// revision follows an earlier one, or "" for a new claim. It depends on the code and not on the
// run, so what a person decided on a pull request still stands after the merge.
func revision(earlier string, snap *snapshot.Snapshot, path string, line int) string {
	return snapshot.HashBytes([]byte(earlier + "\n" + region(snap, path, line)))[:16]
}

// region is the code around a line: its function, or a few lines where it is in none.
func region(snap *snapshot.Snapshot, path string, line int) string {
	if scope := snap.Enclosing(path, line); scope != "" {
		return symbolText(snap, path, scope)
	}
	return lines(snap, path, line-1, line+1)
}

// reopens reports whether a lead might now be settled.
func (c *carrier) reopens(claim *Claim) bool {
	if !claim.is(contract.NeedsValidation) || claim.Dormant {
		return false
	}
	triage := c.Triage[claim.Fingerprint]
	answered := triage.Kind == TriageAnswer && triage.Revision == claim.Revision && triage.ID != claim.Answered
	return answered || c.worthAnotherLook(claim.Decided, claim.Decision.Lead.Obstacle != task.OutsideSource)
}
