package catalog

import "context"

// NoteFix records that a run is a fix of a finding. Doing so twice changes nothing.
func (c *Catalog) NoteFix(ctx context.Context, run, fingerprint string) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`INSERT INTO fixes (run_id, fingerprint) VALUES (?, ?) ON CONFLICT DO NOTHING`, run, fingerprint)
	})
}

// LatestFix returns the id of a finding's newest complete fix, or else of its newest in any state.
// It fails with ErrNotFound if there is none.
func (c *Catalog) LatestFix(ctx context.Context, repo, fingerprint string) (run string, err error) {
	err = c.read(ctx).get(&run, `SELECT runs.id FROM fixes JOIN runs ON runs.id = fixes.run_id
		WHERE fingerprint = ? AND repo = ? ORDER BY state = 'complete' DESC, seq DESC LIMIT 1`, fingerprint, repo)
	return run, err
}
