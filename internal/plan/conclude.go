package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// conclusion gathers a run's account while its ledger and records are rendered.
type conclusion struct {
	*planner
	run *contract.Run
	// stopped is why whatever is still open will not be finished.
	stopped                        contract.Gap
	deferred, undecided, unchecked map[contract.Gap]int
	artifacts                      []string
	hashes                         map[string]string // of redacted files, filled on demand
}

// Conclude renders the state as a run, and returns the paths of the receipts that the run names.
// Stopped says why any open agents will not finish. The caller adds what the planner cannot know:
// source, times, spend, scanner domains and the receipts themselves.
func Conclude(s *State, snap *snapshot.Snapshot, hits []contract.Hit, stopped contract.Gap) (*contract.Run, []string) {
	c := &conclusion{planner: newPlanner(s, snap), run: &contract.Run{}, stopped: stopped, hashes: map[string]string{},
		deferred: map[contract.Gap]int{}, undecided: map[contract.Gap]int{}, unchecked: map[contract.Gap]int{}}
	switch {
	case s.broken():
		c.stopped = contract.Gap{Code: reasonModelFailing, Detail: "every agent so far had failed, so no more were started"}
	case s.underfunded():
		c.stopped = contract.Gap{Code: contract.ReasonBudgetCannotFundRecon, Detail: "the budget must allow " + contract.Plural(s.MinimumBudget(), "agent")}
	}
	c.stopped.Code = cmp.Or(c.stopped.Code, "stopped")
	run := c.run
	run.RunID, run.Number, run.Repo, run.Profile, run.ScopePaths = s.Run, s.Number, s.RepoName, s.Profile, s.Scope
	run.Snapshot, run.PriorRuns, run.AgentsUsed, run.Architecture = s.Snapshot, s.PriorRuns, len(s.Agents), s.Architecture()
	if s.Budget > 0 {
		run.Budget = &s.Budget
	}
	run.Details = contract.Details{Format: contract.DetailsFormat, Records: map[string]contract.RecordDetails{},
		Hardening: s.Hardening, GoodPatterns: s.GoodPatterns, CriticWord: s.CriticWord}
	if s.Profile != contract.ProfileScan {
		run.Ledger = c.ledger()
		run.Details.Passes = append(slices.Clone(s.Passes), c.pass())
	}
	c.records()
	c.judgeHits(hits)
	c.leftOut()
	for _, agent := range s.Agents {
		run.Details.Agents = append(run.Details.Agents, agent.Agent)
	}
	for _, unit := range run.Ledger {
		if len(unit.SelectedCompanionBlocks) > 0 {
			file, _, _ := strings.Cut(unit.SelectedCompanionBlocks[0], "#")
			run.SelectedCompanions = task.Union(run.SelectedCompanions, []string{file})
		}
	}
	run.Details.Gaps, run.Details.Limits = c.gaps(), c.limits()
	run.RunStatus, run.Partial = contract.RunComplete, len(run.Details.Limits) > 0
	if len(run.Details.Gaps) > 0 {
		run.RunStatus, run.IncompleteReason = contract.RunIncomplete, run.Details.Gaps[0].Code
	}
	return run, task.Union(c.artifacts)
}

func (c *conclusion) keepArtifacts(checks []contract.Check) {
	for _, check := range checks {
		if check.Artifact != "" {
			c.artifacts = append(c.artifacts, check.Artifact)
		}
	}
}

func (s *State) carriedFrom(run string) string {
	if run == s.Run {
		return ""
	}
	return run
}

func (c *conclusion) records() {
	details := &c.run.Details
	wanted := map[string][]string{}
	for _, claim := range c.Claims {
		why := c.stopped
		if claim.Stuck != nil {
			why = *claim.Stuck
		}
		if claim.Needs == Duplicate {
			details.Merged = append(details.Merged, claim.summary(c.survivor(claim).Fingerprint))
		}
		if claim.fixedNow() && !claim.Dormant {
			details.Fixed = append(details.Fixed, claim.summary(claim.Decision.Reason))
		}
		switch open := claim.waiting() || claim.Stuck != nil; {
		case claim.recorded():
			c.run.Findings = append(c.run.Findings, c.record(claim))
			details.Records[claim.Fingerprint] = c.details(claim)
			for _, name := range wants(claim.Decision.Lead) {
				wanted[name] = append(wanted[name], claim.Fingerprint)
			}
			if open {
				c.unchecked[why]++
			}
		case open && (!claim.mereHit() || why.Code != contract.ReasonValidationBudgetExhausted):
			details.Undecided = append(details.Undecided, claim.summary(describe(why)))
			c.undecided[why]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		details.Wanted = append(details.Wanted, contract.Want{Name: name, Leads: wanted[name]})
	}
	slices.SortStableFunc(details.Wanted, func(a, b contract.Want) int { return len(b.Leads) - len(a.Leads) })
}

func (c *conclusion) judgeHits(hits []contract.Hit) {
	judged := map[string]*Claim{}
	for _, claim := range only(c.Claims, (*Claim).recorded) {
		for _, id := range claim.Hits {
			judged[id] = claim
		}
	}
	for _, hit := range hits {
		if !c.scope.has(hit.File) {
			continue
		}
		hit.Status = contract.HitUnverified
		if claim := judged[hit.ID]; claim != nil {
			hit.Status, hit.Fingerprint = string(claim.Decision.Verdict), claim.Fingerprint
		}
		c.run.Hits = append(c.run.Hits, hit)
	}
}

var notHunted = map[snapshot.Kind]string{
	snapshot.KindTest:     "test (readable, not hunted)",
	snapshot.KindVendored: "vendored (readable, not hunted)",
	snapshot.KindDoc:      "document (readable, not hunted)",
	snapshot.KindData:     "data or empty (readable, not hunted)",
	snapshot.KindMinified: "minified (readable, not hunted)",
	snapshot.KindHuge:     "source over 512 KiB (readable, not hunted)",
}

func (c *conclusion) leftOut() {
	details := &c.run.Details
	for _, file := range c.snap.Files {
		switch {
		case c.scope.hunts(file.Path):
			details.SourceFiles++
		case file.Kind == snapshot.KindSource:
			details.LeftOut = append(details.LeftOut, contract.Omission{Path: file.Path, Reason: "out of scope"})
		default:
			details.LeftOut = append(details.LeftOut, contract.Omission{Path: file.Path, Reason: notHunted[file.Kind]})
		}
	}
	for _, o := range c.snap.Omitted {
		details.LeftOut = append(details.LeftOut, contract.Omission(o))
	}
}

// pass says what this run added.
func (p *planner) pass() contract.Pass {
	pass := contract.Pass{Run: p.Run, Kind: "incremental"}
	switch {
	case p.Full || len(p.PriorRuns) == 0:
		pass.Kind = "full"
	case p.Deepen:
		pass.Kind = "deepen"
	}
	pass.Units = len(only(p.Units, func(u *Unit) bool { return u.Work != nil && u.Work.Run == p.Run }))
	for _, c := range only(p.Claims, func(c *Claim) bool { return c.recorded() && !c.Live }) {
		if c.is(contract.Confirmed) {
			pass.Findings++
		} else if c.is(contract.NeedsValidation) {
			pass.Leads++
		}
	}
	return pass
}
