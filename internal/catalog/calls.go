package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/model"
)

// CallState says how much is known of what a call cost.
type CallState string

// The states of a call.
const (
	// CallReserved is in flight.
	CallReserved CallState = "reserved"
	// CallAbandoned outlived its lease unsettled. It counts at its worst case, unless a late
	// settlement corrects that.
	CallAbandoned CallState = "abandoned"
	// CallSettled is final.
	CallSettled CallState = "settled"
)

// Call is one admitted attempt to call a model.
type Call struct {
	ID      string    `json:"id"`
	Run     string    `json:"run" db:"run_id"`
	Task    string    `json:"task" db:"task_id"`
	Role    string    `json:"role"`
	Team    string    `json:"team"`
	Repo    string    `json:"repo"`
	Account string    `json:"account"`
	Model   string    `json:"model"`
	State   CallState `json:"state"`
	Worst   model.USD `json:"worst"`
	// Cost is 0 while the call is reserved, and for a model with no price.
	Cost      model.USD   `json:"cost"`
	Uncached  model.USD   `json:"uncached"`
	Usage     model.Usage `json:"usage"`
	RequestID string      `json:"request_id,omitempty" db:"request_id"`
	// Time is that of the admission. The call counts on that day.
	Time Time `json:"time" db:"admitted"`
}

// callRow is a call with the columns that only this package reads.
type callRow struct {
	Call
	Epoch        int64
	Origin       Origin
	Verification bool
	EndpointID   string `db:"endpoint_id"`
	// Tokens is to WorstTokens what Cost is to Worst.
	WorstTokens int64 `db:"worst_tokens"`
	Tokens      int64
}

const (
	callColumns = `id, run_id, task_id, role, team, repo, account, model, state, worst, cost, uncached, ` +
		usageColumns + `, request_id, admitted`
	selectCalls = `SELECT ` + callColumns + `, epoch, origin, verification, endpoint_id, worst_tokens, tokens FROM calls`
)

// Settlement is what came of a call. One that was not billed costs nothing, and one that was
// billed with unknown usage costs its worst case.
type Settlement struct {
	Call               string
	Usage              model.Usage
	UsageKnown, Billed bool
	RequestID          string
	// Succeeded makes the call a turn of its task.
	Succeeded bool
}

// Settle replaces a call's worst case by what it cost, whatever has become of its lease. Only the
// first settlement of a call counts; first reports whether this was it.
func (c *Catalog) Settle(ctx context.Context, settlement Settlement) (call Call, first bool, err error) {
	err = c.tx(ctx, func(s session) error {
		var was callRow
		if err := s.get(&was, selectCalls+` WHERE id = ?`, settlement.Call); err != nil {
			return fmt.Errorf("call %s: %w", settlement.Call, err)
		}
		if call = was.Call; was.State == CallSettled {
			return nil
		}
		endpoint, err := s.endpoint(was.EndpointID)
		if err != nil {
			return err
		}
		settled := was.settled(settlement, endpoint)
		call, first = settled.Call, true
		if err := s.updateCall(was, settled); err != nil || !settlement.Succeeded {
			return err
		}
		return s.exec(`UPDATE tasks SET turns = turns + 1, releases = 0, deaths = 0 WHERE run_id = ? AND id = ?`, was.Run, was.Task)
	})
	return call, first && err == nil, err
}

func (c callRow) settled(s Settlement, endpoint model.Endpoint) callRow {
	switch {
	case !s.Billed:
		c.Cost, c.Uncached, c.Tokens = 0, 0, 0
	case !s.UsageKnown:
		c = c.abandoned()
		c.Usage = s.Usage
	default:
		price, _ := endpoint.Price() // an unpriced model is admitted only where no dollars are limited
		c.Cost, c.Uncached, c.Tokens, c.Usage = price.Cost(s.Usage), price.Uncached(s.Usage), s.Usage.Total(), s.Usage
	}
	c.State, c.RequestID = CallSettled, s.RequestID
	return c
}

func (c callRow) abandoned() callRow {
	c.State, c.Cost, c.Uncached, c.Tokens = CallAbandoned, c.Worst, c.Worst, c.WorstTokens
	return c
}

// abandonCalls charges the worst case of the calls that these tasks have in flight.
func (s session) abandonCalls(tasks where) error {
	var calls []callRow
	err := s.list(&calls, selectCalls+` WHERE state = 'reserved' AND (run_id, task_id) IN
		(SELECT run_id, id FROM tasks`+tasks.and("state = 'leased'").String()+`)`, tasks.args...)
	if err != nil {
		return err
	}
	for _, call := range calls {
		if err := s.updateCall(call, call.abandoned()); err != nil {
			return err
		}
	}
	return nil
}

// voidCall forgets a call that was admitted under this fence, if it was, and never made.
func (s session) voidCall(fence Fence, id string) error {
	var call callRow
	err := s.get(&call, selectCalls+` WHERE id = ? AND run_id = ? AND task_id = ? AND epoch = ? AND state <> 'settled'`,
		id, fence.Run, fence.Task, fence.Epoch)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := s.exec(`DELETE FROM calls WHERE id = ?`, id); err != nil {
		return err
	}
	return s.book(call, charge{}.minus(call.charge()))
}

func (s session) insertCall(c callRow) error {
	err := s.exec(`INSERT INTO calls (id, run_id, task_id, epoch, role, team, origin, repo, verification,
			endpoint_id, account, model, state, worst, worst_tokens, admitted)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.ID, c.Run, c.Task, c.Epoch, c.Role, c.Team, c.Origin, c.Repo, c.Verification,
		c.EndpointID, c.Account, c.Model, c.State, c.Worst, c.WorstTokens, c.Time)
	if err != nil {
		return err
	}
	return s.book(c, c.charge())
}

func (s session) updateCall(was, c callRow) error {
	err := s.exec(`UPDATE calls SET state = ?, cost = ?, uncached = ?, tokens = ?, input = ?, cache_read = ?,
		cache_write = ?, output = ?, request_id = ? WHERE id = ?`,
		c.State, c.Cost, c.Uncached, c.Tokens, c.Usage.Input, c.Usage.CacheRead, c.Usage.CacheWrite, c.Usage.Output, c.RequestID, c.ID)
	if err != nil {
		return err
	}
	return s.book(c, c.charge().minus(was.charge()))
}

// charge is what a call adds to the counters. Every change to a call books the difference between
// its charges after and before, so the counters always equal the sum over calls.
type charge struct {
	Use
	uncached model.USD
	usage    model.Usage
	calls    int64
}

func (c callRow) charge() charge {
	if c.State == CallReserved {
		return charge{Use: Use{Reserved: c.Worst, ReservedTokens: c.WorstTokens}}
	}
	return charge{Use: Use{Spent: c.Cost, Tokens: c.Tokens}, uncached: c.Uncached, usage: c.Usage, calls: 1}
}

func (c charge) minus(d charge) charge {
	return charge{
		Use:      c.plus(Use{Spent: -d.Spent, Reserved: -d.Reserved, Tokens: -d.Tokens, ReservedTokens: -d.ReservedTokens}),
		uncached: c.uncached - d.uncached,
		usage:    c.usage.Add(model.Usage{Input: -d.usage.Input, CacheRead: -d.usage.CacheRead, CacheWrite: -d.usage.CacheWrite, Output: -d.usage.Output}),
		calls:    c.calls - d.calls,
	}
}

func (s session) book(call callRow, d charge) error {
	search := d.Use
	if call.Verification {
		search = Use{}
	}
	err := s.exec(`UPDATE runs SET spent = spent + ?, reserved = reserved + ?, search_spent = search_spent + ?,
			search_reserved = search_reserved + ?, uncached = uncached + ?, input = input + ?, cache_read = cache_read + ?,
			cache_write = cache_write + ?, output = output + ?, calls = calls + ?, updated = ? WHERE id = ?`,
		d.Spent, d.Reserved, search.Spent, search.Reserved, d.uncached,
		d.usage.Input, d.usage.CacheRead, d.usage.CacheWrite, d.usage.Output, d.calls, now(), call.Run)
	if err != nil {
		return err
	}
	if err := s.addUse(call.Team, call.Origin, call.Time.Time, d.Use); err != nil || call.State == CallReserved {
		return err
	}
	if err := s.rollUp(call, d); err != nil {
		return err
	}
	return s.exec(`INSERT INTO daily_usage AS u (day, team, origin, repo, role, model, cost, uncached,
			input, cache_read, cache_write, output, calls)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (day, team, origin, repo, role, model) DO UPDATE SET
			cost = u.cost + excluded.cost, uncached = u.uncached + excluded.uncached, input = u.input + excluded.input,
			cache_read = u.cache_read + excluded.cache_read, cache_write = u.cache_write + excluded.cache_write,
			output = u.output + excluded.output, calls = u.calls + excluded.calls`,
		dayOf(call.Time.Time), call.Team, call.Origin, call.Repo, call.Role, call.Model, d.Spent, d.uncached,
		d.usage.Input, d.usage.CacheRead, d.usage.CacheWrite, d.usage.Output, d.calls)
}
