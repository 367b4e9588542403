package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/playbook"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	outsideScope = "outside the scope of this run"
	// maxPaths is the contract's limit on an array.
	maxPaths = 1000
	// maxFingerprints lets a unit, its attempts and their records fit one run folder. Further records
	// get units of their own.
	maxFingerprints = 200
)

// assignment is the ledger's account of a unit that has an answer.
func (p *planner) assignment(u *Unit) contract.Assignment {
	check := u.Work.Check
	a := contract.Assignment{Status: contract.Covered, AgentID: check.AgentID, ReviewedPaths: check.ReviewedPaths, LocalChecks: []contract.Check{check}}
	if u.Work.Blocked {
		a.Status, a.Unresolved = contract.Blocked, []string{check.Result}
	}
	for _, claim := range p.claimsOf(u) {
		if (claim.recorded() || !claim.mereHit()) && len(a.ResultFingerprints) < maxFingerprints {
			a.Status, a.ResultFingerprints = contract.Candidate, append(a.ResultFingerprints, claim.Fingerprint)
		}
	}
	return a
}

// ledger returns every unit as it stands, with units for the files and records that have none.
func (c *conclusion) ledger() []contract.Unit {
	var units []contract.Unit
	for _, u := range c.Units {
		if u.Status != contract.OutOfScope {
			units = append(units, c.entry(u))
		}
	}
	for _, files := range c.orphans(c.scope.hunted()) {
		units = append(units, c.entry(c.standIn(files, "not yet planned")))
	}
	placed := map[string]bool{}
	for _, u := range units {
		maps.Copy(placed, set(u.ResultFingerprints))
	}
	for _, claim := range c.Claims {
		if claim.recorded() && !placed[claim.Fingerprint] {
			units = append(units, c.verificationUnit(claim))
		}
	}
	return append(units, c.unscoped()...)
}

// standIn returns a unit that only the ledger has.
func (c *conclusion) standIn(files []string, boundary string) *Unit {
	u := &Unit{Refs: c.generalRefs(files[0], boundary), Files: files, Prior: c.newStatus(), Wave: c.Wave}
	c.unitAt[u.Refs] = u
	return u
}

func (c *conclusion) entry(u *Unit) contract.Unit {
	unit := blank(u.Refs, u.Files, u.Prior)
	unit.Wave, unit.Attempts, unit.Stale = u.Wave, u.Attempts, u.Stale
	for _, attempt := range u.Attempts {
		c.keepArtifacts(attempt.LocalChecks)
	}
	if u.Work == nil {
		why := cmp.Or(u.Why, c.stopped)
		c.deferred[why]++
		unit.Status, unit.Unresolved = contract.Deferred, []string{contract.LedgerText(describe(why))}
		return unit
	}
	unit.Assignment, unit.CarriedFrom = c.assignment(u), c.carriedFrom(u.Work.Run)
	c.keepArtifacts(unit.LocalChecks)
	return unit
}

func describe(why contract.Gap) string { return strings.TrimSuffix(why.Code+": "+why.Detail, ": ") }

func blank(refs contract.Refs, files []string, prior contract.PriorStatus) contract.Unit {
	unit := contract.Unit{CoverageID: refs.CoverageID(), CanonicalRefs: refs, Surface: refs.Surface, Boundary: refs.Boundary,
		Subsystem: refs.Subsystem, AttackClass: contract.LedgerText(task.ClassName(refs.AttackClass)), Lifecycle: refs.Lifecycle,
		StartingPaths: files, PriorStatus: prior, Wave: 1}
	if support := playbook.Support(refs.AttackClass); support != nil {
		unit.SelectedCompanionBlocks = append([]string{refs.AttackClass}, support...)
	} else {
		unit.OrdinaryAttackClassBlock = refs.AttackClass
	}
	return unit
}

// verificationUnit holds a record that came from no hunted unit, such as a scanner's hit.
func (c *conclusion) verificationUnit(claim *Claim) contract.Unit {
	sink, d := claim.Sink(), claim.Decision
	refs := c.refs(sink.File+"#"+c.scopeOf(sink), "candidate "+claim.Fingerprint, sink.File, cmp.Or(claim.Class, "ATTACK-CLASSES.md#Obvious things"))
	files := task.Files(d.Trace, d.Evidence)
	unit := blank(refs, files, c.newStatus())
	unit.CarriedFrom = c.carriedFrom(claim.Decided.Run)
	unit.Assignment = contract.Assignment{Status: contract.Candidate, AgentID: claim.Verifier, ReviewedPaths: files,
		ResultFingerprints: []string{claim.Fingerprint},
		LocalChecks: []contract.Check{{AgentID: claim.Verifier, ReviewedPaths: files, Method: contract.MethodSource,
			Invariant: contract.LedgerText("This must not be possible: " + d.Title), Result: contract.LedgerText(d.Reason)}}}
	return unit
}

// unscoped marks the source outside the scope, by subsystem.
func (c *conclusion) unscoped() []contract.Unit {
	outside := map[string][]string{}
	for _, file := range c.snap.Files {
		if file.Kind == snapshot.KindSource && !c.scope.has(file.Path) {
			outside[subsystem(file.Path)] = append(outside[subsystem(file.Path)], file.Path)
		}
	}
	var units []contract.Unit
	for _, name := range slices.Sorted(maps.Keys(outside)) {
		for files := range slices.Chunk(outside[name], maxPaths) {
			unit := blank(c.standIn(files, outsideScope).Refs, files, c.newStatus())
			unit.Status, unit.Unresolved = contract.OutOfScope, []string{outsideScope}
			units = append(units, unit)
		}
	}
	return units
}
