package catalog

import (
	"context"
	"time"
)

// Estate counts listed repositories by how far and how lately they were examined.
type Estate struct {
	Repos int `json:"repos"`
	// The next five add up to Repos. Clean and Found were both examined in full, and a clean one has
	// no finding or lead, not even a dismissed one.
	Clean   int `json:"nothing_found"`
	Found   int `json:"something_found"`
	Partial int `json:"partly_examined"`
	Scanned int `json:"scanned_only"`
	Never   int `json:"never_examined"`
	// Failed counts those whose last attempt failed, whatever was known before.
	Failed int `json:"failed"`
	// Week and Month count those that a model examined in the last 7 and 30 days.
	Week  int `json:"examined_in_7_days"`
	Month int `json:"examined_in_30_days"`
}

// Estate counts the selected repositories.
func (c *Catalog) Estate(ctx context.Context, f RepoFilter) (Estate, error) {
	var e Estate
	w, ago := f.where(), func(days int) Time { return Time{time.Now().AddDate(0, 0, -days)} }
	err := c.read(ctx).get(&e, `SELECT COUNT(*) AS repos,
			COUNT(*) FILTER (WHERE coverage = 'complete' AND EXISTS
				(SELECT 1 FROM findings WHERE repo = repos.id AND state IN ('open', 'dismissed'))) AS found,
			COUNT(*) FILTER (WHERE coverage = 'partial') AS partial,
			COUNT(*) FILTER (WHERE coverage = 'scan') AS scanned,
			COUNT(*) FILTER (WHERE coverage = 'never') AS never,
			COUNT(*) FILTER (WHERE failure <> '') AS failed,
			COUNT(*) FILTER (WHERE coverage <> 'scan' AND last_audited >= ?) AS week,
			COUNT(*) FILTER (WHERE coverage <> 'scan' AND last_audited >= ?) AS month
		FROM repos`+w.String(), append([]any{ago(7), ago(30)}, w.args...)...)
	e.Clean = e.Repos - e.Found - e.Partial - e.Scanned - e.Never
	return e, err
}

// RepoTally counts what is open in a repository, and what people have dismissed there.
type RepoTally struct {
	Tally
	Dismissed int `json:"dismissed"`
}

// RepoTallies counts the findings in scope of each of the repositories that has any.
func (c *Catalog) RepoTallies(ctx context.Context, scope FindingScope, repos []string) (map[string]RepoTally, error) {
	var rows []struct {
		Repo      string
		State     FindingState
		Weight, N int
	}
	w := oneOf(match("state || '' IN ('open', 'dismissed')"), "repo", append([]string{}, repos...))
	if seen := scope.where(); len(seen.terms) > 0 {
		w = w.and("repo IN (SELECT repo FROM finding_repos"+seen.String()+")", seen.args...)
	}
	err := c.read(ctx).list(&rows, `SELECT repo, state, weight, COUNT(*) AS n FROM findings`+w.String()+`GROUP BY repo, state, weight`, w.args...)
	tallies := map[string]RepoTally{}
	for _, row := range rows {
		tally := tallies[row.Repo]
		if row.State == FindingOpen {
			tally.add(row.Weight, row.N)
		} else {
			tally.Dismissed += row.N
		}
		tallies[row.Repo] = tally
	}
	return tallies, err
}
