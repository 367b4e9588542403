package catalog

import (
	"context"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/model"
)

// changeRun runs change on the run's present state, and tells watchers.
func (c *Catalog) changeRun(ctx context.Context, id string, change func(session, RunState) error) error {
	return c.tx(ctx, func(s session) error {
		state, err := s.runState(id)
		if err != nil {
			return err
		}
		s.changed(Change{Run: id})
		return change(s, state)
	})
}

func (s session) runState(id string) (RunState, error) {
	var state RunState
	if err := s.get(&state, `SELECT state FROM runs WHERE id = ?`, id); err != nil {
		return "", fmt.Errorf("run %s: %w", id, err)
	}
	return state, nil
}

func wrongState(id string, state RunState, verb string) error {
	return fmt.Errorf("%w: run %s is %s, and cannot be %s", ErrState, id, state, verb)
}

// PauseRun admits no more of the run's calls. Those in flight finish, and their tasks are handed
// back at the next admission. Pausing a paused run replaces its reason.
func (c *Catalog) PauseRun(ctx context.Context, id, reason string) error {
	return c.changeRun(ctx, id, func(s session, state RunState) error {
		if state != Running && state != Paused {
			return wrongState(id, state, "paused")
		}
		return s.updateRun(id, `state = ?, reason = ?`, Paused, reason)
	})
}

// PauseAll pauses every running run. A one-shot command calls it before it starts workers, so that
// it does not spend money on runs that others left interrupted.
func (c *Catalog) PauseAll(ctx context.Context, reason string) error {
	return c.tx(ctx, func(s session) error {
		s.changed(Change{})
		return s.exec(`UPDATE runs SET state = ?, reason = ?, updated = ? WHERE state = ?`, Paused, reason, now(), Running)
	})
}

// ResumeRun undoes a pause. It does nothing to a running run.
func (c *Catalog) ResumeRun(ctx context.Context, id string) error {
	return c.changeRun(ctx, id, func(s session, state RunState) error {
		if state != Running && state != Paused {
			return wrongState(id, state, "resumed")
		}
		return s.updateRun(id, `state = ?, reason = ''`, Running)
	})
}

// CancelRun halts the run's open tasks at once, and leaves it Cancelling until its workflow has
// written the partial report and called EndRun.
func (c *Catalog) CancelRun(ctx context.Context, id, reason string) error {
	return c.changeRun(ctx, id, func(s session, state RunState) error {
		switch {
		case state == Cancelling:
			return nil
		case state.Ended():
			return wrongState(id, state, "cancelled")
		}
		if err := s.updateRun(id, `state = ?, reason = ?, halt = ?`, Cancelling, reason, HaltCancelled); err != nil {
			return err
		}
		return s.halt(match("run_id = ?", id), HaltCancelled, reason)
	})
}

// EndRun gives the run its final state, and halts any task still open. It does nothing to a run
// that has ended already.
func (c *Catalog) EndRun(ctx context.Context, id string, state RunState, reason string, halt Halt, partial bool) error {
	if !state.Ended() {
		return fmt.Errorf("%w: %q is not a final state", ErrState, state)
	}
	return c.changeRun(ctx, id, func(s session, was RunState) error {
		if was.Ended() {
			return nil
		}
		err := s.updateRun(id, `state = ?, reason = ?, halt = ?, partial = ?, ended = ?`, state, reason, halt, partial, now())
		if err == nil {
			err = s.noteOnRepo(id)
		}
		if err != nil {
			return err
		}
		return s.halt(match("run_id = ?", id), HaltCancelled, "the run has ended")
	})
}

// ReopenRun makes an ended run Running again, and lets its halted tasks wait again. Every unfinished
// task whose role is in successors moves to that endpoint, and loses any lease: the old one gets no
// more calls. A running or paused run keeps its state.
func (c *Catalog) ReopenRun(ctx context.Context, id string, successors map[string]model.Endpoint) error {
	return c.changeRun(ctx, id, func(s session, state RunState) error {
		if state == Cancelling {
			return wrongState(id, state, "reopened until it has ended")
		}
		if state.Ended() {
			if err := s.updateRun(id, `state = ?, reason = '', halt = '', partial = FALSE, ended = 0`, Running); err != nil {
				return err
			}
		}
		halted := match("run_id = ? AND state = 'halted'", id)
		for role, endpoint := range successors {
			if err := s.halt(match("run_id = ? AND role = ?", id, role), HaltCancelled, "it has a successor"); err != nil {
				return err
			}
			if err := s.changeEndpoint(halted.and("role = ?", role), endpoint); err != nil {
				return err
			}
		}
		if err := s.exec(`UPDATE tasks SET releases = 0, deaths = 0`+halted.String(), halted.args...); err != nil {
			return err
		}
		return s.move(halted, status{state: Waiting})
	})
}
