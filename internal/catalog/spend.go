package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// Spend is the total of some calls. Of the first five fields, only those grouped by are set.
type Spend struct {
	Team  string `json:"team,omitempty"`
	Repo  string `json:"repo,omitempty"`
	Role  string `json:"role,omitempty"`
	Model string `json:"model,omitempty"`
	// Day is a UTC date, as YYYY-MM-DD.
	Day string `json:"day,omitempty"`

	Cost     model.USD   `json:"cost"`
	Uncached model.USD   `json:"uncached"`
	Usage    model.Usage `json:"usage"`
	Calls    int64       `json:"calls"`
}

// Group is something by which spend can be broken down.
type Group string

// The groups.
const (
	ByTeam  Group = "team"
	ByRepo  Group = "repo"
	ByRole  Group = "role"
	ByModel Group = "model"
	ByDay   Group = "day"
)

// sums selects the total of each column under its own name. PostgreSQL's SUM would be a decimal.
func sums(columns ...string) string {
	terms := make([]string, len(columns))
	for i, column := range columns {
		terms[i] = "CAST(COALESCE(SUM(" + column + "), 0) AS BIGINT) AS " + column
	}
	return strings.Join(terms, ", ")
}

// total adds up the selected rows of a table for each group. calls is the term that counts calls.
func (s session) total(table, calls string, w where, groups []string) ([]Spend, error) {
	var keys, groupBy, orderBy string
	if len(groups) > 0 {
		list := strings.Join(groups, ", ")
		keys, groupBy, orderBy = list+", ", "GROUP BY "+list, " ORDER BY "+list
	}
	var spend []Spend
	err := s.list(&spend, `SELECT `+keys+`cost, uncached, calls, `+usageColumns+` FROM (SELECT `+keys+calls+`, `+
		sums("cost", "uncached", "input", "cache_read", "cache_write", "output")+
		` FROM `+table+w.String()+groupBy+`) AS totals`+orderBy, w.args...)
	return spend, err
}

// RunSpend breaks down a run's Spent by role and model.
func (c *Catalog) RunSpend(ctx context.Context, run string) ([]Spend, error) {
	return c.read(ctx).total("calls", "COUNT(*) AS calls", match("run_id = ? AND state <> 'reserved'", run), []string{"role", "model"})
}

// SpendFilter selects spend. A zero field selects all.
type SpendFilter struct {
	// Teams selects all when nil, and nothing when empty.
	Teams []string
	Repo  string
	// From and To select the UTC days from that of From up to, but not including, that of To.
	From, To time.Time
}

// Spend totals the daily counters, in order of the groups. With no group it returns one total.
func (c *Catalog) Spend(ctx context.Context, f SpendFilter, by ...Group) ([]Spend, error) {
	var groups []string
	for _, group := range by {
		if !slices.Contains([]Group{ByTeam, ByRepo, ByRole, ByModel, ByDay}, group) {
			return nil, fmt.Errorf("spend is grouped by team, repo, role, model or day, not by %q", group)
		}
		if !slices.Contains(groups, string(group)) {
			groups = append(groups, string(group))
		}
	}
	w := oneOf(where{}.is("repo", f.Repo), "team", f.Teams)
	if !f.From.IsZero() {
		w = w.and("day >= ?", dayOf(f.From))
	}
	if !f.To.IsZero() {
		w = w.and("day < ?", dayOf(f.To))
	}
	return c.read(ctx).total("daily_usage", sums("calls"), w, groups)
}

// StatementFilter selects calls. A zero field selects all.
type StatementFilter struct {
	// Teams selects all when nil, and nothing when empty.
	Teams []string
	Run   string
	// From and To select the calls admitted at or after From, and before To.
	From, To time.Time
	// After is the last call of the previous page. Only its Time and ID are read.
	After *Call
	Limit int
}

// Statement returns one page of calls, oldest first.
func (c *Catalog) Statement(ctx context.Context, f StatementFilter) ([]Call, error) {
	w := oneOf(where{}.is("run_id", f.Run), "team", f.Teams)
	if !f.From.IsZero() {
		w = w.and("admitted >= ?", Time{f.From})
	}
	if !f.To.IsZero() {
		w = w.and("admitted < ?", Time{f.To})
	}
	if f.After != nil {
		w = w.and("(admitted, id) > (?, ?)", f.After.Time, f.After.ID)
	}
	var calls []Call
	err := c.read(ctx).list(&calls, `SELECT `+callColumns+` FROM calls`+w.String()+`ORDER BY admitted, id LIMIT ?`,
		append(w.args, pageSize(f.Limit))...)
	return calls, err
}
