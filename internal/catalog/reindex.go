package catalog

import (
	"context"
	"errors"
	"fmt"
)

// CheckRunFits fails with ErrState if a run that the catalog lacks cannot be entered, because
// another has its place in the repository's history.
func (c *Catalog) CheckRunFits(ctx context.Context, r Run) error {
	var later int
	err := c.read(ctx).get(&later, `SELECT COUNT(*) FROM runs WHERE repo = ? AND kind = ? AND number >= ?`, r.Repo, r.Kind, r.Number)
	if err == nil && later > 0 {
		err = fmt.Errorf("%w: the catalog already has a later run of %s", ErrState, r.RepoName)
	}
	return err
}

// RestoreRun enters a run as it ended. Its spend counts against no quota.
func (c *Catalog) RestoreRun(ctx context.Context, r Run) error {
	return c.tx(ctx, func(s session) error {
		_, err := s.run(r.ID)
		if errors.Is(err, ErrNotFound) {
			if err = s.insertRun(r); err == nil {
				err = s.exec(`UPDATE runs SET number = ?, created = ? WHERE id = ?`, r.Number, r.Created, r.ID)
			}
		}
		if err != nil {
			return err
		}
		if r.Halt != HaltCancelled {
			r.Halt = "" // its tasks are not restored, so it cannot be resumed
		}
		err = s.updateRun(r.ID, `ref = ?, commit_id = ?, snapshot = ?, tracked = ?, state = ?, reason = ?, halt = ?, partial = ?, spent = ?,
				uncached = ?, input = ?, cache_read = ?, cache_write = ?, output = ?, calls = ?, progress = ?, ended = ?`,
			r.Ref, r.Commit, r.Snapshot, r.Tracked, r.State, r.Reason, r.Halt, r.Partial, r.Spent,
			r.Uncached, r.Usage.Input, r.Usage.CacheRead, r.Usage.CacheWrite, r.Usage.Output, r.Calls, opaque(r.Progress), r.Ended)
		if err == nil {
			err = s.noteOnRepo(r.ID)
		}
		if err != nil {
			return err
		}
		s.changed(Change{Run: r.ID})
		return s.halt(match("run_id = ?", r.ID), HaltCancelled, "the run has ended")
	})
}
