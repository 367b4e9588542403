package plan

import (
	"context"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/playbook"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Input is what a run starts from.
type Input struct {
	Settings
	Snapshot *snapshot.Snapshot
	// Base is the merge base, for an audit of a change.
	Base *snapshot.Snapshot
	// Prior is the state that an earlier run ended with, and PriorSnapshot what it audited. Begin
	// takes Prior apart.
	Prior         *State
	PriorSnapshot *snapshot.Snapshot
	// Hits are the scanners' matches in groups, the most important first.
	Hits      [][]contract.Hit
	Leads     []Lead
	Questions []Question
}

// Begin plans a run as far as that needs no agent.
func Begin(ctx context.Context, in Input) (*State, error) {
	s := &State{Format: Format, Settings: in.Settings, Snapshot: in.Snapshot.ID, Stage: Surveying, Wave: 1}
	if in.Base != nil {
		changes := snapshot.Compare(in.Base, in.Snapshot)
		var err error
		if s.Diff, err = newDiff(ctx, in.Base, in.Snapshot, changes, in.Prior); err != nil {
			return nil, err
		}
		s.Patches = patches(changes)
	}
	if s.Profile == contract.ProfileScan {
		s.Stage = Ended
		return s, nil
	}
	if in.Prior != nil {
		if err := carry(ctx, s, in); err != nil {
			return nil, err
		}
	}
	p := newPlanner(s, in.Snapshot)
	p.seedQuestions(in.Questions)
	p.seedLeads(in.Leads)
	if !s.LeadsOnly {
		p.seedHits(in.Hits)
	}
	p.planWork()
	return s, nil
}

// planWork packs the files that need a survey or a hunter, and no others.
func (p *planner) planWork() {
	hunted := p.scope.hunted()
	p.Unsurveyed = task.Union(p.Unsurveyed, slices.Concat(p.orphans(hunted)...))
	survey := set(only(p.Unsurveyed, p.scope.hunts))
	files := only(hunted, func(file string) bool { return survey[file] })
	secondPass := false
	for _, u := range p.Units {
		if u.Status == contract.Planned {
			files = append(files, u.Files...)
		}
		secondPass = secondPass || p.Profile == contract.ProfileDeep && u.Status == contract.Covered && u.Passes < 2
	}
	if len(files) == 0 && !secondPass && (p.Closed || len(hunted) == 0) {
		p.Stage = Ended
		return
	}
	slices.Sort(files)
	p.makePacks(slices.Compact(files), survey)
	p.Closed = false

	mostlyNew := p.Diff == nil && 2*len(survey) > len(hunted)
	if len(survey) == 0 || len(p.Overview.Sections) > 0 && !mostlyNew {
		return
	}
	p.Overview = Overview{Classes: p.Overview.Classes}
	if p.Briefs = [][]string{playbook.Briefs}; len(p.Packs) > 1 {
		p.Briefs = slices.Collect(slices.Chunk(playbook.Briefs, 1))
	}
}
