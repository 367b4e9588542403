package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/playbook"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// Leads and blocked units are looked at again at maxOpenAge. Other work is stale at staleAge.
	maxOpenAge = 90 * 24 * time.Hour
	staleAge   = 180 * 24 * time.Hour
	maxPasses  = 50
)

// carrier brings an earlier run's work onto the present snapshot.
type carrier struct {
	*State
	ctx       context.Context
	old, snap *snapshot.Snapshot
	changes   *snapshot.Changes
	changed   map[string]bool
	scope     scope
	prior     *planner
	digests   map[snapshot.Query]string
	err       error
	// newPush says that the change under audit is not as the earlier run saw it.
	newPush bool
	// toBase leads from an earlier audit of the whole tree to the merge base of this change.
	toBase *snapshot.Changes
	// shown holds the claims of units in scope, wherever their traces lie.
	shown map[string]bool
}

func carry(ctx context.Context, s *State, in Input) error {
	prior := in.Prior
	c := &carrier{State: s, ctx: ctx, old: in.PriorSnapshot, snap: in.Snapshot, changes: snapshot.Compare(in.PriorSnapshot, in.Snapshot),
		scope: newScope(s, in.Snapshot), prior: newPlanner(prior, in.PriorSnapshot), digests: map[snapshot.Query]string{}, shown: map[string]bool{}}
	c.changed = touched(c.changes)
	s.Passes = append(prior.Passes, c.prior.pass())
	s.Passes = s.Passes[max(0, len(s.Passes)-maxPasses):]
	s.PriorRuns = []string{prior.Run}
	if s.Diff == nil {
		s.Patches = patches(c.changes)
	} else {
		for path := range s.Diff.Lines {
			c.newPush = c.newPush || c.changed[path]
		}
		if prior.Diff == nil {
			c.toBase = snapshot.Compare(in.PriorSnapshot, in.Base)
		}
	}
	s.Overview, s.Closed, s.CriticWord = prior.Overview, prior.Closed, prior.CriticWord
	s.Hardening, s.GoodPatterns = c.notes(prior.Hardening), c.notes(prior.GoodPatterns)
	s.Unsurveyed = slices.Clone(prior.Unsurveyed)
	for _, file := range in.Snapshot.Files {
		if c.changed[file.Path] && (file.Kind == snapshot.KindSource || c.scope.hunts(file.Path)) || (s.Full || s.Deepen) && c.scope.hunts(file.Path) {
			s.Unsurveyed = append(s.Unsurveyed, file.Path)
		}
	}
	s.Units = only(prior.Units, c.unit)
	s.Claims = only(prior.Claims, c.claim)
	s.Unsurveyed = c.present(task.Union(s.Unsurveyed))
	c.refresh()
	return c.err
}

func (c *carrier) notes(notes []contract.Note) []contract.Note {
	return only(notes, func(n contract.Note) bool { return !c.Full && !c.changed[n.File] })
}

// present returns the files that still exist, under their new names.
func (c *carrier) present(files []string) []string {
	var kept []string
	for _, file := range files {
		file = cmp.Or(c.changes.Renamed[file], file)
		if _, ok := c.snap.File(file); ok {
			kept = append(kept, file)
		}
	}
	return task.Union(kept)
}

// outdated reports whether a file that a result rested on has changed, or a search of its would
// now match something else.
func (c *carrier) outdated(d Dependencies) bool {
	if len(c.changed) == 0 {
		return false
	}
	return anyIn(d.Files, c.changed) || slices.ContainsFunc(d.Searches, func(search task.Search) bool {
		if _, done := c.digests[search.Query]; !done {
			found, err := c.snap.Search(c.ctx, search.Query, 0)
			c.digests[search.Query], c.err = found.Digest, cmp.Or(c.err, err)
		}
		return c.digests[search.Query] != search.Digest
	})
}

// worthAnotherLook reports whether something that could not be settled then might be now.
func (c *carrier) worthAnotherLook(then Provenance, tooling bool) bool {
	gained := slices.ContainsFunc(c.Capabilities, func(name string) bool { return !slices.Contains(then.Capabilities, name) })
	return tooling && gained || c.Now.Sub(then.At) >= maxOpenAge
}

// unit brings a unit up to date, and reports whether to keep it.
func (c *carrier) unit(u *Unit) bool {
	files := c.present(u.Files)
	inScope := c.scope.hasAny(files)
	shallow := u.Refs.Subsystem == contract.QuickSubsystem && !c.quick()
	if len(files) == 0 || files[0] != u.Files[0] || inScope && (shallow || c.Full || c.Deepen) {
		c.Unsurveyed = append(c.Unsurveyed, files...)
		return false
	}
	changed := anyIn(u.Files, c.changed) || c.newPush && inScope || c.outdated(u.Depends)
	claims := c.prior.survivorsOf(u)
	u.Claims = fingerprints(claims)
	for _, fingerprint := range u.Claims {
		c.shown[fingerprint] = c.shown[fingerprint] || inScope
	}
	u.Files, u.Prior, u.Why, u.Stale = files, priorStatus(u, claims, changed), contract.Gap{}, false
	switch {
	case changed:
		u.replan(TierChanged)
	case u.Work == nil:
		u.resume()
	case u.Work.Blocked && inScope && c.worthAnotherLook(u.Work.Provenance, true):
		u.replan(TierGap)
	default:
		u.Status = contract.Covered
	}
	if !inScope {
		u.Status = contract.OutOfScope
	}
	return true
}

func (u *Unit) replan(tier Tier) {
	u.Status, u.Tier, u.Wave, u.Work, u.Attempts, u.Depends, u.Passes = contract.Planned, tier, 1, nil, nil, Dependencies{}, 0
}

// resume plans a unit that was left without an answer. The passes that it has had still count.
func (u *Unit) resume() {
	u.Status, u.Wave = contract.Planned, 1
	if u.Tier != TierPriority {
		u.Tier = TierGap
	}
	if n := len(u.Attempts); n > 0 {
		u.Wave = u.Attempts[n-1].Wave + 1
	}
}

func priorStatus(u *Unit, claims []*Claim, changed bool) contract.PriorStatus {
	has := func(verdict contract.Verdict) bool {
		return slices.ContainsFunc(claims, func(c *Claim) bool { return c.is(verdict) && !c.Lost })
	}
	switch {
	case u.Work == nil && u.Status == contract.OutOfScope:
		return contract.PriorOutOfScope
	case u.Work == nil:
		return contract.PriorDeferred
	case has(contract.Confirmed) && changed:
		return contract.PriorConfirmedChangedSource
	case has(contract.Confirmed):
		return contract.PriorConfirmedSameSource
	case has(contract.NeedsValidation):
		return contract.PriorNeedsValidation
	case u.Work.Blocked:
		return contract.PriorBlocked
	case has(contract.Rejected) && changed:
		return contract.PriorRejectedClaimChanged
	case changed:
		return contract.PriorCoveredChangedSource
	}
	return contract.PriorCoveredSameSource
}

// refresh marks stale work, and plans the oldest of it, within its own share.
func (c *carrier) refresh() {
	digests := map[string]string{}
	stale := only(c.Units, func(u *Unit) bool {
		if u.Status != contract.Covered {
			return false
		}
		class := u.Refs.AttackClass
		if digests[class] == "" {
			digests[class] = playbook.Digest([]string{class})
		}
		u.Stale = u.Work.Model != c.HunterModel || u.Work.Playbook != digests[class] || c.Now.Sub(u.Work.At) >= staleAge
		return u.Stale
	})
	if c.Diff != nil {
		return
	}
	slices.SortStableFunc(stale, func(a, b *Unit) int {
		return cmp.Or(a.Work.At.Compare(b.Work.At), strings.Compare(a.Files[0], b.Files[0]))
	})
	for _, u := range stale[:min(len(stale), (len(c.Units)*c.RefreshPercent+99)/100)] {
		u.Status, u.Tier = contract.Planned, TierStale
	}
}
