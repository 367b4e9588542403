package catalog

import "context"

// RunByKey returns the run that an idempotency key started or continued, or ErrNotFound.
func (c *Catalog) RunByKey(ctx context.Context, key string) (Run, error) {
	var id string
	err := c.read(ctx).get(&id, `SELECT run_id FROM start_keys WHERE id = ?
		UNION ALL SELECT id FROM runs WHERE idempotency_key = ? AND idempotency_key <> ''`, key, key)
	if err != nil {
		return Run{}, err
	}
	return c.Run(ctx, id)
}

// JoinRun notes that a request with this idempotency key continued a run.
func (c *Catalog) JoinRun(ctx context.Context, key, run string) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`INSERT INTO start_keys (id, run_id) VALUES (?, ?) ON CONFLICT (id) DO NOTHING`, key, run)
	})
}
