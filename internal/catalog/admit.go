package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// SearchPercent is the part of a run's cap that tasks other than verification may use between
// them. The rest is kept, so that a run never ends with candidates and no money to verify them.
const SearchPercent = 70

// Reservation asks for the worst case of one call.
type Reservation struct {
	Fence
	Call                   string
	PromptBound, MaxOutput int64
}

// Verdict answers a Reservation. With neither field set, the task is no longer the asker's: its
// epoch was stale, or it has been handed back, parked or halted, with the reason recorded.
type Verdict struct {
	Admitted bool
	// Wait is set when the call fits, but only once calls in flight have settled for less than
	// their worst case. It is one of the Budgets of each such call.
	Wait Budget
}

// Budget names a pot of money: a run's cap, or a team's or the organisation's quotas.
type Budget string

func runBudget(run string) Budget   { return Budget("run " + run) }
func teamBudget(team string) Budget { return Budget("team " + team) }

// Budgets lists the pots on which the call draws.
func (c Call) Budgets() []Budget {
	return []Budget{runBudget(c.Run), teamBudget(c.Team), teamBudget("")}
}

// Reserve admits a call if the lease stands, nothing holds it, and its worst case fits the run's
// cap and every quota. Asking again for an admitted call reserves nothing more. A call that can
// never fit halts its task.
func (c *Catalog) Reserve(ctx context.Context, r Reservation, quotas []Quota) (Verdict, error) {
	var verdict Verdict
	err := c.tx(ctx, func(s session) error {
		task, run, ok, err := s.uphold(r.Fence)
		if !ok {
			return err
		}
		var earlier string
		if err := s.get(&earlier, `SELECT id FROM calls WHERE id = ?`, r.Call); !errors.Is(err, ErrNotFound) {
			verdict.Admitted = true
			return err
		}
		verdict, err = s.reserve(r, task, run, quotas)
		return err
	})
	if err != nil {
		return Verdict{}, err
	}
	return verdict, nil
}

func (s session) reserve(r Reservation, task taskRow, run runFunds, quotas []Quota) (Verdict, error) {
	endpoint, err := s.endpoint(task.EndpointID)
	if err != nil {
		return Verdict{}, err
	}
	price, priced := endpoint.Price()
	call := callRow{
		Call: Call{
			ID: r.Call, Run: task.Run, Task: task.ID, Role: task.Role, Team: task.Team, Repo: run.Repo,
			Account: task.Account, Model: task.Model, State: CallReserved, Time: now(),
			Worst: price.Worst(r.PromptBound, r.MaxOutput),
		},
		Epoch: task.Epoch, Origin: task.Origin, Verification: task.Verification,
		EndpointID: task.EndpointID, WorstTokens: r.PromptBound + r.MaxOutput,
	}
	limits, err := s.quotaLimits(call, quotas, call.Time.Time)
	if err != nil {
		return Verdict{}, err
	}
	var wait Budget
	for _, limit := range append(run.limits(call), limits...) {
		switch {
		case limit.money && !priced:
			return Verdict{}, s.refuse(task, limit.halt, fmt.Sprintf(
				"%s has no known price, so %s cannot be kept: give the model's prices in the configuration, or remove the limit",
				task.Model, limit.name))
		case limit.spent+limit.need > limit.most && run.Sponsored && limit.budget == teamBudget(call.Team):
			return Verdict{}, s.refuse(task, limit.halt, "the team that pays for this run has too little quota left")
		case limit.spent+limit.need > limit.most:
			return Verdict{}, s.refuse(task, limit.halt, limit.exceeded())
		case limit.spent+limit.reserved+limit.need > limit.most && wait == "":
			wait = limit.budget
		}
	}
	if wait != "" {
		return Verdict{Wait: wait}, nil
	}
	return Verdict{Admitted: true}, s.insertCall(call)
}

// refuse halts a task for want of money. Under a quota, its run's waiting tasks of the same role
// halt with it: each would take a worker from other teams, only to hear the same.
func (s session) refuse(task taskRow, code Halt, reason string) error {
	halted := status{state: Halted, halt: code, reason: reason}
	if code == HaltQuota {
		if err := s.move(match("run_id = ? AND state = 'waiting' AND role = ?", task.Run, task.Role), halted); err != nil {
			return err
		}
	}
	return s.move(task.only(), halted)
}

// limit is one ceiling that a call must fit under, in dollars or in tokens.
type limit struct {
	name                        string
	budget                      Budget
	halt                        Halt
	money                       bool
	most, spent, reserved, need int64
}

func (l limit) exceeded() string {
	unit := tokens
	if l.money {
		unit = dollars
	}
	return fmt.Sprintf("%s is %s; %s is used, and the next call could take %s", l.name, unit(l.most), unit(l.spent), unit(l.need))
}

// runFunds is what an admission needs to know of a run.
type runFunds struct {
	State          RunState
	Repo           string
	MaxCost        model.USD `db:"max_cost"`
	Spent          int64
	Reserved       int64
	SearchSpent    int64 `db:"search_spent"`
	SearchReserved int64 `db:"search_reserved"`
	// Sponsored says that another team pays. Its bill does not name the repository, nor the run its quota.
	Sponsored bool
}

// AcrossRepos stands for the repository in the spend of work that is not on one of the paying team's own.
const AcrossRepos = "across-repositories"

func (s session) runFunds(id string) (runFunds, error) {
	var run runFunds
	err := s.get(&run, `SELECT state, repo, payer NOT IN ('', team) AS sponsored, max_cost, spent, reserved, search_spent, search_reserved
		FROM runs WHERE id = ?`, id)
	if run.Sponsored {
		run.Repo = AcrossRepos
	}
	return run, err
}

func (r runFunds) limits(call callRow) []limit {
	if r.MaxCost == 0 {
		return nil
	}
	whole := limit{
		name: "the run's cost cap", budget: runBudget(call.Run), halt: HaltCostCap, money: true,
		most: int64(r.MaxCost), spent: r.Spent, reserved: r.Reserved, need: int64(call.Worst),
	}
	if call.Verification {
		return []limit{whole}
	}
	search := whole
	search.name = fmt.Sprintf("the part of the run's %s cost cap that is not kept for verification", r.MaxCost)
	search.most, search.spent, search.reserved = whole.most*SearchPercent/100, r.SearchSpent, r.SearchReserved
	return []limit{whole, search}
}

func (s session) quotaLimits(call callRow, quotas []Quota, at time.Time) ([]limit, error) {
	var limits []limit
	for _, quota := range quotas {
		if !quota.covers(call.Team) || quota.USD == 0 && quota.Tokens == 0 {
			continue
		}
		use, err := s.quotaUse(quota, at)
		if err != nil {
			return nil, err
		}
		for _, share := range use.shares(call.Origin) {
			budget, used := teamBudget(quota.Team), share.used
			if quota.USD > 0 {
				limits = append(limits, limit{share.name, budget, HaltQuota, true, share.usd, int64(used.Spent), int64(used.Reserved), int64(call.Worst)})
			}
			if quota.Tokens > 0 {
				limits = append(limits, limit{share.name, budget, HaltQuota, false, share.tokens, used.Tokens, used.ReservedTokens, call.WorstTokens})
			}
		}
	}
	return limits, nil
}
