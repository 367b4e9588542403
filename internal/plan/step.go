package plan

import (
	"fmt"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// giveUpAfter is how many agents may fail, with none succeeding, before no more are paid for.
const giveUpAfter = 4

// Ranks of launches. Finishing comes before starting, so that caches stay warm and a cap that
// ends the run leaves decided records rather than undecided candidates.
const (
	rankChecker = iota
	rankVerifier
	rankMerger
	rankCritic
	rankOverview
	rankHunter    = 1_000_000
	rankSurvey    = 1_050_000
	ranksPerTier  = 100_000
	ranksPerGroup = 49_999
)

// planner is a State with the look-ups that one step needs.
type planner struct {
	*State
	snap     *snapshot.Snapshot
	scope    scope
	unitAt   map[contract.Refs]*Unit
	startsIn map[string][]int // ids of units, by their first file
	owned    map[string]bool  // the files that some unit has
	claimAt  map[string]*Claim
	claimsIn map[string][]*Claim         // by the file of the sink
	lostOn   map[string][]*Claim         // by the text of the sink
	linesOf  map[string]map[string][]int // line numbers by file and text, filled on demand
	packOf   map[string]int              // position from 1
	launches []Launch
}

func newPlanner(s *State, snap *snapshot.Snapshot) *planner {
	p := &planner{State: s, snap: snap, scope: newScope(s, snap),
		unitAt: map[contract.Refs]*Unit{}, startsIn: map[string][]int{}, owned: map[string]bool{}, claimAt: map[string]*Claim{},
		claimsIn: map[string][]*Claim{}, lostOn: map[string][]*Claim{}, linesOf: map[string]map[string][]int{}}
	for i := range s.Units {
		p.indexUnit(i + 1)
	}
	for _, c := range s.Claims {
		p.index(c)
	}
	p.indexPacks()
	return p
}

func (p *planner) indexPacks() {
	p.packOf = map[string]int{}
	for i, pack := range p.Packs {
		for _, file := range pack.Files {
			p.packOf[file] = i + 1
		}
	}
}

// Step takes in the checked results of agents that ended, and returns the agents to start. A result
// that it has seen before changes nothing. Stalled says that no open agent can go on, as at a cap:
// whatever was waiting for the end of the wave then waits no longer.
func Step(s *State, snap *snapshot.Snapshot, results []task.Result, stalled bool) []Launch {
	p := newPlanner(s, snap)
	ended := map[string]*task.Result{}
	for i := range results {
		ended[results[i].ID] = &results[i]
	}
	for _, agent := range s.Agents {
		if result := ended[agent.ID]; result != nil && agent.Open {
			p.absorb(agent, result)
		}
	}
	if p.broken() || p.underfunded() {
		return nil
	}
	for again := true; again; {
		p.planOverview()
		p.planSurveys()
		p.planHunters()
		p.planJudges(stalled)
		again = p.planCritic()
	}
	return p.launches
}

func (p *planner) absorb(agent *Agent, result *task.Result) {
	agent.Open, agent.Turns, agent.Model = false, result.Turns, result.Model
	if result.Failure != nil {
		agent.Failure = result.Failure.Error()
	}
	switch task.Role(agent.Role) {
	case task.Recon:
		p.absorbSurvey(agent, result)
	case task.Hunter:
		p.absorbHunt(agent, result)
	case task.Critic:
		p.absorbCritique(agent, result)
	case task.Merger:
		p.absorbMerge(agent, result)
	case task.Verifier:
		p.absorbVerdicts(agent, result)
	case task.Checker:
		p.absorbReview(agent, result)
	}
}

// broken reports whether the model has shown that it cannot do the work at all.
func (s *State) broken() bool {
	failed := 0
	for _, a := range s.Agents {
		if a.Failure != "" {
			failed++
		} else if !a.Open {
			return false
		}
	}
	return failed >= giveUpAfter
}

// launch starts an agent, which the caller has found room for in the budget.
func (p *planner) launch(agent Agent, rank int, spec task.Spec) string {
	role := spec.Assignment.Role
	agent.ID = fmt.Sprintf("r%d-%s-%d", p.Number, role, len(p.Agents)+1)
	agent.Role, agent.Open = string(role), true
	p.Agents = append(p.Agents, &agent)

	spec.Format, spec.Run, spec.ID = task.Format, p.Run, agent.ID
	spec.Repo, spec.RepoName, spec.Snapshot, spec.Bundles = p.Repo, p.RepoName, p.Snapshot, p.Bundles
	spec.Architecture = p.Architecture()
	p.launches = append(p.launches, Launch{Spec: spec, Rank: rank})
	return agent.ID
}

// busy counts the open agents of these roles.
func (s *State) busy(roles ...task.Role) int {
	n := 0
	for _, a := range s.Agents {
		if a.Open && slices.Contains(roles, task.Role(a.Role)) {
			n++
		}
	}
	return n
}

func failure(agent *Agent, result *task.Result) contract.Gap {
	return contract.Gap{Code: result.Failure.Code, Detail: agent.ID + ": " + result.Failure.Detail}
}
