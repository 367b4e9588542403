package catalog

import (
	"context"
	"slices"
)

// Shape is a finding's keys in the index of copies. Findings with one Exact are one flaw, and
// those with one Near may be.
type Shape struct {
	Finding, Repo, Exact, Near string
	// Judged says that a grouper has seen its Exact.
	Judged bool
}

// IndexShapes records the shapes of those findings whose record the run holds.
func (c *Catalog) IndexShapes(ctx context.Context, run string, shapes []Shape) error {
	return c.tx(ctx, func(s session) error {
		for _, shape := range shapes {
			err := s.exec(`INSERT INTO shapes (finding, repo, exact, near) SELECT id, repo, CAST(? AS TEXT), CAST(? AS TEXT) FROM findings WHERE id = ? AND run_id = ?
				ON CONFLICT (finding) DO UPDATE SET exact = excluded.exact, near = excluded.near`, shape.Exact, shape.Near, shape.Finding, run)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// SetShapeVerdicts records that a grouper saw these shapes. Those with one value in sameAs, which is
// keyed by Exact, become one flaw, and the others stay apart.
func (c *Catalog) SetShapeVerdicts(ctx context.Context, shapes []Shape, sameAs map[string]string) error {
	return c.tx(ctx, func(s session) error {
		for _, shape := range shapes {
			group, joined := sameAs[shape.Exact]
			if !joined {
				group = shape.Exact
			}
			err := s.exec(`INSERT INTO shape_verdicts (exact, repo, same_as) VALUES (?, ?, ?)
				ON CONFLICT (exact) DO UPDATE SET repo = excluded.repo, same_as = excluded.same_as`, shape.Exact, shape.Repo, group)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

const (
	shapedFindings = ` FROM shapes s JOIN findings f ON f.id = s.finding LEFT JOIN shape_verdicts v ON v.exact = s.exact`
	groupKey       = `COALESCE(v.same_as, s.exact)`
	openShape      = `f.state || '' = 'open'`
)

// NearShapes returns the open findings that share their Near with a different shape, one list for each Near.
func (c *Catalog) NearShapes(ctx context.Context) (lists [][]Shape, err error) {
	var shapes []Shape
	err = c.read(ctx).list(&shapes, `SELECT s.finding, s.repo, s.exact, s.near, v.exact IS NOT NULL AS judged`+shapedFindings+
		` WHERE `+openShape+` ORDER BY s.near, s.exact, s.finding`)
	for from, to := 0, 1; to <= len(shapes); to++ {
		if to == len(shapes) || shapes[to].Near != shapes[from].Near {
			if shapes[from].Exact != shapes[to-1].Exact {
				lists = append(lists, shapes[from:to:to])
			}
			from = to
		}
	}
	return lists, err
}

// GroupFilter selects groups of open findings.
type GroupFilter struct {
	// Teams selects all when nil, and nothing when empty. Other findings count for nothing.
	Teams []string
	// Finding selects the group of one finding.
	Finding       string
	Offset, Limit int
}

// Groups returns the groups of two findings or more: the worst first, and then the largest. Each has
// its worst finding first.
func (c *Catalog) Groups(ctx context.Context, f GroupFilter) ([][]Finding, error) {
	s, w := c.read(ctx), oneOf(match(openShape), "f.team", f.Teams)
	keys := []string{}
	var err error
	if f.Finding != "" {
		own := w.and("s.finding = ?", f.Finding)
		err = s.list(&keys, `SELECT `+groupKey+shapedFindings+own.String(), own.args...)
	} else {
		err = s.list(&keys, `SELECT `+groupKey+shapedFindings+w.String()+`GROUP BY 1 HAVING COUNT(*) > 1
			ORDER BY MAX(f.weight) DESC, COUNT(*) DESC, MIN(f.seq) LIMIT ? OFFSET ?`, append(w.args, pageSize(f.Limit), f.Offset)...)
	}
	if err != nil {
		return nil, err
	}
	groups := make([][]Finding, len(keys))
	for i, key := range keys {
		members := w.and(`s.exact IN (SELECT exact FROM shape_verdicts WHERE same_as = ? UNION SELECT CAST(? AS TEXT)) AND `+groupKey+` = ?`, key, key, key)
		err := s.list(&groups[i], selectFindings+` WHERE id IN (SELECT s.finding`+shapedFindings+members.String()+`) ORDER BY weight DESC, repo_name, file, line`, members.args...)
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(groups, func(group []Finding) bool { return len(group) < 2 }), nil
}
