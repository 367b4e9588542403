package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/playbook"
	"github.com/auditfleet/auditfleet/internal/task"
)

// maxNotes bounds each list of remarks that a run keeps.
const maxNotes = 200

// unitsPerHunter trades attention for cost.
func (s *State) unitsPerHunter() int {
	switch s.Profile {
	case contract.ProfileQuick:
		return 24
	case contract.ProfileDeep:
		return 8
	}
	return 12
}

// huntable reports whether a unit waits for a hunter, and its pack for no surveyor.
func (p *planner) huntable(u *Unit) bool {
	at := p.packOf[u.Files[0]]
	return u.Status == contract.Planned && (at == 0 || len(p.Packs[at-1].Survey) == 0)
}

// planHunters hunts each pack as soon as it is surveyed. Under a budget it waits for all of them,
// and then funds the most pressing units, once a wave.
func (p *planner) planHunters() {
	if p.Stage != Hunting || p.Funded || p.Budget > 0 && p.surveysLeft() {
		return
	}
	groups := p.hunterGroups()
	if p.Budget > 0 {
		groups, p.Funded = groups[:min(len(groups), p.hunterShare())], true
	}
	for _, ids := range groups {
		p.hunt(ids)
	}
}

func (p *planner) unit(id int) *Unit { return p.Units[id-1] }

func (p *planner) byUrgency(a, b int) int {
	x, y := p.unit(a), p.unit(b)
	return cmp.Or(cmp.Compare(x.Tier, y.Tier), cmp.Compare(x.Rank, y.Rank), cmp.Compare(x.Files[0], y.Files[0]),
		cmp.Compare(x.Refs.Surface, y.Refs.Surface), cmp.Compare(x.Refs.AttackClass, y.Refs.AttackClass), cmp.Compare(a, b))
}

// hunterGroups divides the waiting units of each pack evenly among hunters, most pressing first.
// Stale work shares no hunter with the rest, so that it never delays it.
func (p *planner) hunterGroups() [][]int {
	waiting := map[int][]int{}
	for i, u := range p.Units {
		if p.huntable(u) {
			key := 2 * p.packOf[u.Files[0]]
			if u.Tier == TierStale {
				key++
			}
			waiting[key] = append(waiting[key], i+1)
		}
	}
	var groups [][]int
	for _, key := range slices.Sorted(maps.Keys(waiting)) {
		ids := waiting[key]
		slices.SortFunc(ids, p.byUrgency)
		hunters := (len(ids) + p.unitsPerHunter() - 1) / p.unitsPerHunter()
		groups = append(groups, p.cut(ids, (len(ids)+hunters-1)/hunters)...)
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return p.byUrgency(a[0], b[0]) })
	return groups
}

// cut splits units into groups of at most n whose files fit one pack.
func (p *planner) cut(ids []int, n int) [][]int {
	var groups [][]int
	var files []string
	for _, id := range ids {
		files = task.Union(files, p.unit(id).Files)
		last := len(groups) - 1
		if last < 0 || len(groups[last]) == n || p.size(files...) > p.PackBytes {
			groups, last, files = append(groups, nil), last+1, p.unit(id).Files
		}
		groups[last] = append(groups[last], id)
	}
	return groups
}

func (p *planner) hunt(ids []int) {
	assignment := task.Assignment{Role: task.Hunter}
	var files, blocks []string
	for _, id := range ids {
		u := p.unit(id)
		u.Status, u.Wave = contract.InProgress, max(u.Wave, p.Wave)
		files, blocks = task.Union(files, u.Files), task.Union(blocks, []string{u.Refs.AttackClass})
		assignment.Units = append(assignment.Units, task.Unit{ID: id, Surface: u.Refs.Surface, Boundary: u.Refs.Boundary,
			Class: task.ClassName(u.Refs.AttackClass), Lifecycle: u.Refs.Lifecycle, Files: u.Files, Note: u.Note})
	}
	assignment.Classes, assignment.Others, assignment.Known = p.addedClasses(blocks), p.questionsOn(files, ids), p.knownIn(files)
	spec := task.Spec{Pack: p.packFor(files), Blocks: blocks, Assignment: assignment}
	if p.Diff != nil {
		spec.Materials = p.change(files)
	}
	first := p.unit(ids[0])
	at := p.packOf[first.Files[0]]
	p.launch(Agent{Pack: at, Units: ids}, rankHunter+int(first.Tier)*ranksPerTier+min(first.Rank*1000+at, ranksPerGroup), spec)
}

func (p *planner) addedClasses(blocks []string) []task.Class {
	return only(p.Overview.Classes, func(c task.Class) bool {
		return slices.Contains(blocks, contract.Ref(task.TargetClassFile+"#"+c.Name))
	})
}

func (p *planner) absorbHunt(agent *Agent, result *task.Result) {
	if result.Failure != nil {
		for _, id := range agent.Units {
			p.unit(id).postpone(failure(agent, result))
		}
		return
	}
	hunt := result.Hunt
	for _, answer := range hunt.Answers {
		p.answer(agent, result, answer)
	}
	for _, candidate := range hunt.Candidates {
		u := p.unit(candidate.Unit)
		claim := p.allege(candidate.Allegation, agent.ID)
		claim.Class = cmp.Or(claim.Class, u.Refs.AttackClass)
		u.Claims = task.Union(u.Claims, []string{claim.Fingerprint})
		u.Depends.add(task.Files(candidate.Trace), task.Evidence{})
	}
	p.Hardening = remember(p.Hardening, hunt.Hardening)
	p.GoodPatterns = remember(p.GoodPatterns, hunt.GoodPatterns)
	p.Unowned = remember(p.Unowned, hunt.Unowned)
}

func remember[T comparable](kept, more []T) []T {
	all := task.Union(kept, more)
	return all[:min(len(all), maxNotes)]
}

func (p *planner) answer(agent *Agent, result *task.Result, a task.Answer) {
	u := p.unit(a.Unit)
	check := contract.Check{AgentID: agent.ID, ReviewedPaths: task.Union(u.Files, a.Reviewed),
		Invariant: contract.LedgerText(a.Invariant), Method: contract.MethodSource, Result: contract.LedgerText(a.Result)}
	if a.Receipt != "" {
		check.Method, check.Artifact = contract.MethodLocal, task.ReceiptPath(a.Receipt)
	}
	u.Work = &Work{Provenance: p.provenance(), Check: check, Receipt: a.Receipt, Blocked: a.Outcome == task.Blocked,
		Model: p.HunterModel, Playbook: playbook.Digest([]string{u.Refs.AttackClass})}
	u.Status, u.Stale, u.Note, u.Why = contract.Covered, false, "", contract.Gap{}
	u.Passes++
	u.Depends.add(check.ReviewedPaths, result.Evidence)
}
