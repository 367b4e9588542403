package catalog

import (
	"context"
	"time"
)

// Lead takes or renews the leadership for term, and reports whether holder has it. With force it
// takes it from a live leader. Clocks that disagree can make two coordinators lead for a while;
// that costs some rate-limit errors, never money or results.
func (c *Catalog) Lead(ctx context.Context, holder string, term time.Duration, force bool) (bool, error) {
	var taken int64
	err := c.tx(ctx, func(s session) (err error) {
		at := now()
		taken, err = s.count(`UPDATE leader SET holder = ?, expires = ? WHERE holder = ? OR expires <= ? OR ?`,
			holder, Time{at.Add(term)}, holder, at, force)
		return err
	})
	return err == nil && taken > 0, err
}

// Resign lets another coordinator lead without waiting for the term to end.
func (c *Catalog) Resign(ctx context.Context, holder string) error {
	return c.tx(ctx, func(s session) error { return s.exec(`UPDATE leader SET expires = 0 WHERE holder = ?`, holder) })
}
