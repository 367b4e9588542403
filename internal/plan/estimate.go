package plan

import (
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Workload is a number of like agents, each with the usage of one average call.
type Workload struct {
	Role          task.Role
	Agents, Calls int
	PerCall       model.Usage
}

// guess is how a model might behave.
type guess struct {
	// kbPerUnit and kbPerCandidate are the source that yields one of each.
	kbPerUnit, kbPerCandidate int
	// waves multiplies the hunters, and turns and output (tokens a turn) describe every agent.
	waves, turns, output int
}

// The ends of the range: a terse model on sound code, and a thorough one on flawed code.
var (
	frugal   = guess{kbPerUnit: 24, kbPerCandidate: 400, waves: 1, turns: 2, output: 500}
	thorough = guess{kbPerUnit: 3, kbPerCandidate: 12, waves: 2, turns: 8, output: 2000}
)

const (
	instructionTokens = 7000
	toolResultTokens  = 1500
	citedTokens       = 6000
)

// Estimate returns the least and the most work that the begun run is likely to take.
func Estimate(s *State, snap *snapshot.Snapshot) (low, high []Workload) {
	p := newPlanner(s, snap)
	return p.workloads(frugal), p.workloads(thorough)
}

func (p *planner) workloads(g guess) []Workload {
	var all []Workload
	left := p.left()
	add := func(role task.Role, agents, written, shared int) {
		agents = min(agents, left)
		left -= agents
		fresh := written + instructionTokens + (g.turns-1)*(toolResultTokens+g.output)
		all = append(all, Workload{Role: role, Agents: agents, Calls: agents * g.turns, PerCall: model.Usage{
			CacheWrite: int64(fresh / g.turns), CacheRead: int64(shared + fresh*(g.turns-1)/g.turns), Output: int64(g.output)}})
	}
	if p.quick() {
		g.waves = 1
	} else if p.Profile == contract.ProfileDeep {
		g.waves++
	}
	if len(p.Briefs) > 1 {
		add(task.Recon, len(p.Briefs), keyFileBytes/4, 0)
	}
	if p.Stage != Ended {
		add(task.Critic, p.critics()+g.waves-1, citedTokens, 0)
	}
	candidates := len(only(p.Claims, (*Claim).waiting))
	for _, pack := range p.Packs {
		bytes := p.size(pack.Files...)
		written := bytes / 4
		if len(pack.Survey) > 0 {
			add(task.Recon, 1, written, 0)
			written = 0
		}
		hunters := g.waves * (bytes/1024/g.kbPerUnit/p.unitsPerHunter() + 1)
		add(task.Hunter, hunters, written/hunters, bytes/4)
		candidates += bytes / 1024 / g.kbPerCandidate
	}
	if p.quick() {
		add(task.Verifier, (candidates+claimsPerQuickVerifier-1)/claimsPerQuickVerifier, 2*citedTokens, 0)
		return all
	}
	add(task.Verifier, candidates, citedTokens, 0)
	add(task.Checker, candidates, citedTokens, 0)
	return all
}
