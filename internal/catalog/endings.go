package catalog

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// MaxDeaths is how often a task may lose its worker, with no successful call in between, before
	// it is ended without a result. It allows for tasks that only shared a worker with the culprit.
	MaxDeaths = 8
	// The wait before another try doubles from firstBackoff to lastBackoff.
	firstBackoff = 250 * time.Millisecond
	lastBackoff  = 30 * time.Second
)

// Outcome is how a lease ends.
type Outcome string

// The outcomes.
const (
	// Finished makes the task Done, with its result under the lease's epoch.
	Finished Outcome = "done"
	// HandedBack lets the task wait again at once.
	HandedBack Outcome = "handed_back"
	// Released lets it wait again, after a backoff if it was released before.
	Released Outcome = "released"
	// Lost is Released for a task whose worker died on it, up to MaxDeaths times.
	Lost Outcome = "lost"
	// SetAside parks it, and holds its account and model for as long.
	SetAside Outcome = "parked"
	// Stopped halts it with its run's other tasks on that account and model. Under HaltPolicyBlock
	// it holds the account, and halts every task on it.
	Stopped Outcome = "halted"
)

// Ending ends a lease.
type Ending struct {
	Fence
	Outcome Outcome
	Reason  string
	// For goes with SetAside, and Halt with Stopped.
	For  time.Duration
	Halt Halt
	// Unused lists calls that were never made. They are forgotten even if the lease is stale.
	Unused []string
}

// Ended describes a task whose lease an Ending has ended.
type Ended struct {
	Ending
	Role, Team, Account, Model string
}

// End applies endings in one transaction, and returns those whose lease was still good. Calls
// that such a lease has not settled are charged their worst case.
func (c *Catalog) End(ctx context.Context, endings ...Ending) ([]Ended, error) {
	var applied []Ended
	err := c.tx(ctx, func(s session) error {
		for _, ending := range endings {
			for _, call := range ending.Unused {
				if err := s.voidCall(ending.Fence, call); err != nil {
					return err
				}
			}
			task, ok, err := s.leased(ending.Fence)
			if ok {
				applied = append(applied, Ended{ending, task.Role, task.Team, task.Account, task.Model})
				err = s.end(task, ending)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return applied, nil
}

func (s session) end(task taskRow, e Ending) error {
	switch e.Outcome {
	case Finished:
		return s.move(task.only(), status{state: Done})
	case HandedBack:
		return s.move(task.only(), status{state: Waiting})
	case Released:
		return s.retry(task, "releases", task.Releases, e.Reason)
	case Lost:
		if task.Deaths+1 < MaxDeaths {
			return s.retry(task, "deaths", task.Deaths, e.Reason)
		}
		return s.move(task.only(), status{state: Done, reason: fmt.Sprintf(
			"the task was given up after %d attempts in a row ended without progress; the last: %s", MaxDeaths, e.Reason)})
	case SetAside:
		return s.park(task, e)
	case Stopped:
		return s.stop(task, e)
	}
	return fmt.Errorf("unknown outcome %q", e.Outcome)
}

// retry lets a task wait again, and counts the failure in the named column. The first retry is
// at once. Later ones are jittered, which parts tasks that failed together.
func (s session) retry(task taskRow, column string, failures int, reason string) error {
	again := status{state: Waiting, reason: reason}
	if failures > 0 {
		wait := min(firstBackoff<<min(failures-1, 16), lastBackoff)
		again.until = Time{time.Now().Add(wait/2 + rand.N(wait/2))}
	}
	if err := s.exec(`UPDATE tasks SET `+column+` = ? WHERE run_id = ? AND id = ?`, failures+1, task.Run, task.ID); err != nil {
		return err
	}
	return s.move(task.only(), again)
}

// park leaves other leased tasks to finish the call in flight. They park at their next admission.
func (s session) park(task taskRow, e Ending) error {
	// Whole milliseconds survive a workflow's timer, so that Wake at Until does wake the task.
	until := Time{time.Now().Add(e.For).Truncate(time.Millisecond).Add(time.Millisecond)}
	if err := s.putHold(Hold{Account: task.Account, Model: task.Model, Reason: e.Reason, Until: until}); err != nil {
		return err
	}
	parked := status{state: Parked, reason: e.Reason, until: until}
	if err := s.move(task.only(), parked); err != nil {
		return err
	}
	return s.move(task.sameModel().and("state IN ('waiting', 'queued')"), parked)
}

func (s session) stop(task taskRow, e Ending) error {
	if e.Halt != HaltPolicyBlock {
		return s.halt(task.sameModel().and("run_id = ?", task.Run), e.Halt, e.Reason)
	}
	if err := s.putHold(Hold{Account: task.Account, Reason: e.Reason}); err != nil {
		return err
	}
	return s.halt(match("account = ?", task.Account), e.Halt, e.Reason)
}
