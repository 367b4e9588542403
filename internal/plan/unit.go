package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	wildcard = "ATTACK-CLASSES.md#Wildcard"
	// generalBoundary marks the units that code plans for files that reconnaissance left without one.
	generalBoundary = "any trust boundary in these files"
	generalFiles    = 12
	// rankGeneral puts them behind everything that reconnaissance planned.
	rankGeneral = 12
	maxOthers   = 60
)

var (
	reaches = []task.Reach{task.Anyone, task.SignedIn, task.Privileged, task.Internal}
	levels  = []task.Level{task.High, task.Medium, task.Low}
)

// propose adds the units that are new and in scope, and returns them.
func (p *planner) propose(proposals []task.Proposal, classes []task.Class) []*Unit {
	var added []*Unit
	for _, proposal := range proposals {
		if !p.scope.hasAny(proposal.Files) {
			continue
		}
		for _, name := range proposal.Classes {
			class, _ := task.ResolveClass(name, slices.Concat(p.Overview.Classes, classes))
			class, _ = task.ResolveClass(task.ClassName(class), slices.Concat(p.Overview.Classes, classes)) // one label, one class
			refs := p.refs(proposal.Surface, proposal.Boundary, proposal.Files[0], class)
			if p.Profile == contract.ProfileDeep {
				refs.Lifecycle = contract.Ref(proposal.Lifecycle)
			}
			rank := slices.Index(reaches, proposal.Reach)*len(levels) + slices.Index(levels, proposal.Stakes)
			if u := p.addUnit(refs, task.Union(proposal.Files), rank); u != nil {
				added = append(added, u)
			}
		}
	}
	return added
}

func (s *State) refs(surface, boundary, file, class string) contract.Refs {
	refs := contract.Refs{Surface: contract.Ref(surface), Boundary: contract.Ref(boundary),
		Subsystem: cmp.Or(contract.Ref(subsystem(file)), "(unnamed)"), AttackClass: contract.Ref(class)}
	if s.quick() {
		refs.Subsystem = contract.QuickSubsystem
	}
	return refs
}

// addUnit returns nil if the ledger has the question already.
func (p *planner) addUnit(refs contract.Refs, files []string, rank int) *Unit {
	if p.unitAt[refs] != nil {
		return nil
	}
	u := &Unit{Refs: refs, Files: files, Rank: rank, Status: contract.Planned, Prior: p.newStatus(), Wave: p.Wave}
	p.Units = append(p.Units, u)
	p.indexUnit(len(p.Units))
	return u
}

func (p *planner) indexUnit(id int) {
	u := p.unit(id)
	p.unitAt[u.Refs], p.startsIn[u.Files[0]] = u, append(p.startsIn[u.Files[0]], id)
	for _, file := range u.Files {
		p.owned[file] = true
	}
}

func (s *State) newStatus() contract.PriorStatus {
	if len(s.PriorRuns) > 0 {
		return contract.PriorNew
	}
	return contract.PriorNone
}

// adopt gives a general unit to each of these files that no unit has.
func (p *planner) adopt(files []string) {
	for _, group := range p.orphans(files) {
		p.addUnit(p.generalRefs(group[0], generalBoundary), group, rankGeneral)
	}
}

// generalRefs returns references that no unit has, although two paths can make one reference.
func (p *planner) generalRefs(first, boundary string) contract.Refs {
	refs := p.refs(first+"#and its neighbours", boundary, first, wildcard)
	for n := 2; p.unitAt[refs] != nil; n++ {
		refs.Surface = contract.Ref(fmt.Sprintf("(%d) %s#and its neighbours", n, first))
	}
	return refs
}

// orphans groups, by directory, those of the files that are hunted and in no unit.
func (p *planner) orphans(files []string) [][]string {
	files = only(files, func(file string) bool { return !p.owned[file] && p.scope.hunts(file) })
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(path.Dir(a), path.Dir(b)) })
	var groups [][]string
	for _, file := range files {
		last := len(groups) - 1
		if last < 0 || len(groups[last]) == generalFiles || path.Dir(groups[last][0]) != path.Dir(file) ||
			p.size(groups[last]...)+p.size(file) > p.PackBytes/4 {
			groups, last = append(groups, nil), last+1
		}
		groups[last] = append(groups[last], file)
	}
	return groups
}

// reopen puts a unit's answer among its attempts, and plans it for a new hunter.
func (p *planner) reopen(u *Unit, reason string) {
	u.Attempts = append(u.Attempts, contract.Attempt{Wave: u.Wave, Assignment: p.assignment(u), ReassignmentReason: contract.LedgerText(reason)})
	u.Work, u.Status, u.Stale, u.Wave = nil, contract.Planned, false, max(p.Wave, u.Wave+1)
	u.Note = "An earlier hunter's answer was set aside: " + reason
}

func (u *Unit) postpone(why contract.Gap) { u.Status, u.Why = contract.Deferred, why }

func (u *Unit) question() string {
	return u.Refs.Surface + " | " + u.Refs.Boundary + " | " + task.ClassName(u.Refs.AttackClass)
}

// questionsOn lists the units that start in these files, but for those with the given ids.
func (p *planner) questionsOn(files []string, except []int) []string {
	var questions []string
	for _, file := range files {
		for _, id := range p.startsIn[file] {
			if len(questions) == maxOthers {
				return questions
			}
			if u := p.unit(id); u.Refs.Boundary != generalBoundary && !slices.Contains(except, id) {
				questions = append(questions, u.question())
			}
		}
	}
	return questions
}
