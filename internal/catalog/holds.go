package catalog

import (
	"context"
	"fmt"
)

// Hold stops calls. There are three kinds:
//
//   - A timed hold has Account, Model and Until. Tasks under it park.
//   - A policy block has only Account. Tasks under it halt.
//   - The fleet's pause has neither. Tasks wait.
type Hold struct {
	Account string `json:"account,omitempty"`
	Model   string `json:"model,omitempty"`
	Reason  string `json:"reason"`
	Since   Time   `json:"since"`
	// Until is zero for a hold that only an operator lifts.
	Until Time `json:"until,omitzero"`
}

// Holds returns the holds in force.
func (c *Catalog) Holds(ctx context.Context) ([]Hold, error) { return c.read(ctx).holds() }

// holds sorts the pause first, and a block before the timed holds of its account.
func (s session) holds() ([]Hold, error) {
	var holds []Hold
	err := s.list(&holds, `SELECT account, model, reason, since, until FROM holds
		WHERE until = 0 OR until > ? ORDER BY account, model`, now())
	return holds, err
}

// covering returns the status that the first hold on an account and model gives a task.
func covering(holds []Hold, account, model string) (status, bool) {
	for _, hold := range holds {
		switch {
		case hold.Account == "":
			return status{state: Waiting}, true
		case hold.Account == account && hold.Until.IsZero():
			return status{state: Halted, halt: HaltPolicyBlock, reason: hold.Reason}, true
		case hold.Account == account && hold.Model == model:
			return status{state: Parked, reason: hold.Reason, until: hold.Until}, true
		}
	}
	return status{}, false
}

// putHold never shortens a hold.
func (s session) putHold(hold Hold) error {
	return s.exec(`INSERT INTO holds (account, model, reason, since, until) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (account, model) DO UPDATE SET reason = excluded.reason, until = excluded.until
		WHERE excluded.until >= holds.until`, hold.Account, hold.Model, hold.Reason, now(), hold.Until)
}

// PauseFleet admits no more calls of any run, until ResumeFleet.
func (c *Catalog) PauseFleet(ctx context.Context, reason string) error {
	return c.tx(ctx, func(s session) error { return s.putHold(Hold{Reason: reason}) })
}

// ResumeFleet lifts the fleet's pause, if there is one.
func (c *Catalog) ResumeFleet(ctx context.Context) error {
	return c.tx(ctx, func(s session) error {
		s.changed(Change{})
		return s.exec(`DELETE FROM holds WHERE account = ''`)
	})
}

// LiftHold lifts the hold with this account and model, or fails with ErrNotFound. Tasks parked
// under it wait again; it returns their runs, whose workflows may be asleep until the hold's end.
// Tasks that a policy block halted wait again after ReopenRun.
func (c *Catalog) LiftHold(ctx context.Context, account, model string) (woken []string, err error) {
	err = c.tx(ctx, func(s session) error {
		n, err := s.count(`DELETE FROM holds WHERE account = ? AND model = ?`, account, model)
		if err != nil {
			return err
		}
		if n == 0 {
			return fmt.Errorf("hold on account %q and model %q: %w", account, model, ErrNotFound)
		}
		s.changed(Change{})
		parked := match("state = 'parked' AND account = ? AND model = ?", account, model)
		if err := s.list(&woken, `SELECT DISTINCT run_id FROM tasks`+parked.String(), parked.args...); err != nil {
			return err
		}
		return s.move(parked, status{state: Waiting})
	})
	return woken, err
}
