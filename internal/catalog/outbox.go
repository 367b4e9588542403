package catalog

import (
	"context"
	"time"
)

// Notice is one event on its way to one receiver.
type Notice struct {
	ID, Receiver string
	// Repo is the id of the repository that it is about, if any.
	Repo string
	// Event is opaque to the catalog.
	Event    []byte
	Created  Time
	Attempts int
}

// PostNotices adds notices to the outbox, but for those that it has seen before.
func (c *Catalog) PostNotices(ctx context.Context, notices []Notice) error {
	if len(notices) == 0 {
		return nil
	}
	return c.tx(ctx, func(s session) error {
		for _, n := range notices {
			err := s.exec(`INSERT INTO outbox (id, receiver, repo, event, created, due) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
				n.ID, n.Receiver, n.Repo, opaque(n.Event), now(), now())
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// TakeNotice returns the notice that has been due longest, or ErrNotFound. No other coordinator gets
// it for the length of the lease, and it is due again then unless RescheduleNotice is called.
func (c *Catalog) TakeNotice(ctx context.Context, lease time.Duration) (Notice, error) {
	var n Notice
	next := func(s session) error {
		return s.get(&n, `SELECT id, receiver, repo, event, created, attempts FROM outbox WHERE due > 0 AND due <= ? ORDER BY due LIMIT 1`, now())
	}
	if err := next(c.read(ctx)); err != nil {
		return n, err
	}
	err := c.tx(ctx, func(s session) error {
		if err := next(s); err != nil {
			return err
		}
		n.Attempts++
		return s.exec(`UPDATE outbox SET due = ?, attempts = ? WHERE id = ? AND receiver = ?`, Time{now().Add(lease)}, n.Attempts, n.ID, n.Receiver)
	})
	return n, err
}

// RescheduleNotice sets the time of a notice's next attempt, or with the zero time ends its attempts.
// The receiver's other notices wait as long, so that one which is down or busy is not pressed.
func (c *Catalog) RescheduleNotice(ctx context.Context, n Notice, due time.Time, problem string) error {
	return c.tx(ctx, func(s session) error {
		if err := s.exec(`UPDATE outbox SET due = ? WHERE due > 0 AND due < ? AND receiver = ?`, Time{due}, Time{due}, n.Receiver); err != nil {
			return err
		}
		return s.exec(`UPDATE outbox SET due = ?, problem = ? WHERE id = ? AND receiver = ?`, Time{due}, problem, n.ID, n.Receiver)
	})
}

// ForgetNotices removes the settled notices that were posted before a time.
func (c *Catalog) ForgetNotices(ctx context.Context, before time.Time) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`DELETE FROM outbox WHERE due = 0 AND created < ?`, Time{before})
	})
}

// TakeChore reports whether a periodic job is due, and if so makes it due again after the period.
// Of several coordinators only one gets it, and a restart does not bring it forward. A period that
// has been shortened applies at once.
func (c *Catalog) TakeChore(ctx context.Context, name string, period time.Duration) (bool, error) {
	var taken int64
	err := c.tx(ctx, func(s session) (err error) {
		at := now()
		taken, err = s.count(`INSERT INTO chores (name, taken) VALUES (?, ?)
			ON CONFLICT (name) DO UPDATE SET taken = excluded.taken WHERE chores.taken <= ?`, name, at, Time{at.Add(-period)})
		return err
	})
	return err == nil && taken > 0, err
}

// StuckRuns returns the running runs that have made no call and no step since a time.
func (c *Catalog) StuckRuns(ctx context.Context, since time.Time) ([]Run, error) {
	var runs []Run
	err := c.read(ctx).list(&runs, selectRuns+` WHERE state IN ('running', 'cancelling') AND updated < ?
		AND NOT EXISTS (SELECT 1 FROM calls WHERE run_id = runs.id AND admitted >= ? AND (state = 'reserved' OR output > 0))
		AND NOT EXISTS (SELECT 1 FROM holds WHERE account = '')`, Time{since}, Time{since})
	return runs, err
}
