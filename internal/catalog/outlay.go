package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// MonthLayout writes a month of the UTC calendar.
const MonthLayout = "2006-01"

// rollUp books a call's charge in the totals that Outlays reads.
func (s session) rollUp(call callRow, d charge) error {
	const add = ` DO UPDATE SET cost = u.cost + excluded.cost, uncached = u.uncached + excluded.uncached, calls = u.calls + excluded.calls`
	err := s.exec(`INSERT INTO team_usage AS u (day, team, role, model, cost, uncached, calls) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (day, team, role, model)`+add, dayOf(call.Time.Time), call.Team, call.Role, call.Model, d.Spent, d.uncached, d.calls)
	if err != nil {
		return err
	}
	return s.exec(`INSERT INTO repo_usage AS u (month, team, repo, cost, uncached, calls) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (month, team, repo)`+add, call.Time.UTC().Format(MonthLayout), call.Team, call.Repo, d.Spent, d.uncached, d.calls)
}

// Outlay is what was spent on one team, repository, role, model or day.
type Outlay struct {
	// ID is set for a repository.
	ID   string    `json:"id,omitempty"`
	Name string    `json:"name"`
	Cost model.USD `json:"cost"`
	// Uncached is what the same calls would have cost with no prompt cache.
	Uncached model.USD `json:"uncached"`
	Calls    int64     `json:"calls"`
}

// Outlays totals the spend of the filter's days by team, role, model or day, the dearest first.
func (c *Catalog) Outlays(ctx context.Context, f SpendFilter, by Group) ([]Outlay, error) {
	if by != ByTeam && by != ByRole && by != ByModel && by != ByDay {
		return nil, errors.New("outlays are grouped by team, role, model or day")
	}
	table := "team_usage"
	if f.Repo != "" {
		table = "daily_usage"
	}
	w := oneOf(match("day >= ? AND day < ?", dayOf(f.From), dayOf(f.To)).is("repo", f.Repo), "team", f.Teams)
	outlays := []Outlay{}
	err := c.read(ctx).list(&outlays, `SELECT `+string(by)+` AS name, `+sums("cost", "uncached", "calls")+
		` FROM `+table+w.String()+`GROUP BY 1 ORDER BY 2 DESC, 1`, w.args...)
	return outlays, err
}

// DearestRepos returns the repositories that cost most in the month of the filter's From. One that
// changed teams in that month has an entry for each.
func (c *Catalog) DearestRepos(ctx context.Context, f SpendFilter, limit int) ([]Outlay, error) {
	w := oneOf(match("month = ?", f.From.UTC().Format(MonthLayout)).is("repo", f.Repo), "team", f.Teams)
	outlays := []Outlay{}
	err := c.read(ctx).list(&outlays, `SELECT repo AS id, cost, uncached, calls,
			COALESCE((SELECT repo_name FROM runs WHERE runs.repo = dearest.repo ORDER BY seq DESC LIMIT 1), repo) AS name
		FROM (SELECT repo, cost, uncached, calls FROM repo_usage`+w.String()+`ORDER BY cost DESC LIMIT ?) AS dearest
		ORDER BY cost DESC, repo`, append(w.args, limit)...)
	return outlays, err
}

// RecordAuditCost notes what a complete audit cost. One that carried work over is credited with
// the difference from the repository's last audit of the same kind that carried none, and with
// nothing if there is no such audit or it was cheaper. Repeating the call changes nothing.
func (c *Catalog) RecordAuditCost(ctx context.Context, run Run, kind string, carried bool) error {
	return c.tx(ctx, func(s session) error {
		var saved model.USD
		if carried {
			err := s.get(&saved, `SELECT spent - ? FROM audit_costs WHERE repo = ? AND kind = ? AND NOT carried ORDER BY ended DESC LIMIT 1`,
				run.Spent, run.Repo, kind)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		return s.exec(`INSERT INTO audit_costs (run_id, repo, team, kind, ended, spent, carried, saved) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT DO NOTHING`, run.ID, run.Repo, run.Team, kind, run.Ended, run.Spent, carried, max(saved, 0))
	})
}

// CarryOver is what some audits are credited with for the work that they did not repeat.
type CarryOver struct {
	Runs  int       `json:"runs"`
	Saved model.USD `json:"saved"`
}

// CarryOver totals the credits of the audits that ended in the filter's days.
func (c *Catalog) CarryOver(ctx context.Context, f SpendFilter) (CarryOver, error) {
	day := func(t time.Time) Time { start, _ := Day.Bounds(t); return Time{start} }
	w := oneOf(match("carried = TRUE AND ended >= ? AND ended < ?", day(f.From), day(f.To)).is("repo", f.Repo), "team", f.Teams)
	var total CarryOver
	err := c.read(ctx).get(&total, `SELECT COUNT(*) AS runs, `+sums("saved")+` FROM audit_costs`+w.String(), w.args...)
	return total, err
}
