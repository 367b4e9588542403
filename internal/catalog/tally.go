package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// The tables open_findings, due_findings and finding_days are the sums of these queries' rows. Whatever changes a
// finding or an event takes its rows out of the sums before, and puts them in after. Each query
// ends in a WHERE, for one more condition.
const (
	microsPerDay = "86400000000"
	openRows     = `SELECT team, class, weight, due, 1 AS n FROM findings WHERE state || '' = 'open' AND `
	fixRows      = `SELECT fixed / ` + microsPerDay + ` AS day, team, weight, 0 AS growth, 1 AS fixes, (fixed - opened) / 1000000 AS took
		FROM findings WHERE state || '' = 'fixed' AND `
	riseRows = `SELECT happened / ` + microsPerDay + ` AS day, team, weight, 1 AS growth, 0 AS fixes, 0 AS took FROM finding_events WHERE state = 'open' AND `
	fallRows = `SELECT happened / ` + microsPerDay + `, team, was_weight, -1, 0, 0 FROM finding_events WHERE was = 'open' AND `
)

// The signs with which rows are tallied.
const (
	tallyIn  = "+"
	tallyOut = "-"
)

func (s session) tallyDays(sign, rows string, args ...any) error {
	return s.exec(`INSERT INTO finding_days AS t (day, team, weight, growth, fixes, took)
		SELECT day, team, weight, `+sign+`SUM(growth), `+sign+`SUM(fixes), `+sign+`SUM(took) FROM (`+rows+`) AS r WHERE TRUE GROUP BY day, team, weight
		ON CONFLICT (day, weight, team) DO UPDATE SET growth = t.growth + excluded.growth, fixes = t.fixes + excluded.fixes, took = t.took + excluded.took`, args...)
}

// tallyFindings counts the findings in which column has the value.
func (s session) tallyFindings(sign, column, value string) error {
	err := s.exec(`INSERT INTO open_findings AS t (team, class, weight, n)
		SELECT team, class, weight, `+sign+`SUM(n) FROM (`+openRows+column+` = ?) AS r WHERE TRUE GROUP BY team, class, weight
		ON CONFLICT (weight, class, team) DO UPDATE SET n = t.n + excluded.n`, value)
	if err != nil {
		return err
	}
	err = s.exec(`INSERT INTO due_findings AS t (day, team, n)
		SELECT due / `+microsPerDay+`, team, `+sign+`SUM(n) FROM (`+openRows+column+` = ?) AS r WHERE due > 0 GROUP BY 1, 2
		ON CONFLICT (day, team) DO UPDATE SET n = t.n + excluded.n`, value)
	if err != nil {
		return err
	}
	return s.tallyDays(sign, fixRows+column+` = ?`, value)
}

func (s session) tallyEvents(sign, column string, value any) error {
	return s.tallyDays(sign, riseRows+column+` = ? UNION ALL `+fallRows+column+` = ?`, value, value)
}

// tallyRepo counts all that a repository has.
func (s session) tallyRepo(sign, repo string) error {
	if err := s.tallyFindings(sign, "repo", repo); err != nil {
		return err
	}
	return s.tallyEvents(sign, "repo", repo)
}

// Tally counts open findings by severity, and open leads by priority.
type Tally struct {
	Findings   int                       `json:"findings"`
	Leads      int                       `json:"leads"`
	Severities map[contract.Severity]int `json:"severities,omitempty"`
	Priorities map[contract.Priority]int `json:"priorities,omitempty"`
}

func (t *Tally) add(weight, n int) {
	if n == 0 || weight == 0 {
		return
	}
	if t.Severities == nil {
		t.Severities, t.Priorities = map[contract.Severity]int{}, map[contract.Priority]int{}
	}
	if weight <= len(Priorities) {
		t.Leads += n
		t.Priorities[Priorities[weight-1]] += n
		return
	}
	t.Findings += n
	t.Severities[contract.Severities[weight/severityWeight(contract.Informational)-1]] += n
}

// Posture sums up some findings.
type Posture struct {
	Open    Tally            `json:"open"`
	Classes map[string]Tally `json:"classes"`
	Teams   map[string]Tally `json:"teams"`
	Overdue int              `json:"overdue"`
	// Pending counts the decisions that await a second person.
	Pending int `json:"pending"`
	// Trend has what was open at the end of each day, today last.
	Trend []Tally `json:"trend"`
	// Fixes counts the findings that were fixed on the days of Trend, and have stayed so. They had
	// been open for TimeToFix on average.
	Fixes     int           `json:"fixes"`
	TimeToFix time.Duration `json:"time_to_fix"`
}

// Posture sums up the findings in scope, with a trend over that many UTC days.
func (c *Catalog) Posture(ctx context.Context, scope FindingScope, days int) (Posture, error) {
	p := Posture{Classes: map[string]Tally{}, Teams: map[string]Tally{}, Trend: make([]Tally, days)}
	if err := c.ExpireTriage(ctx); err != nil {
		return p, err
	}
	s := c.read(ctx)
	open, err := s.postureNow(scope, &p)
	if err != nil {
		return p, err
	}
	if err := s.postureTrend(scope, open, &p); err != nil {
		return p, err
	}
	if p.Overdue, err = s.overdue(scope); err != nil {
		return p, err
	}
	pending := scope.where().and("pending")
	return p, s.get(&p.Pending, `SELECT COUNT(*) FROM findings`+pending.String(), pending.args...)
}

// overdue takes the days that are over from the totals, and counts today's one by one.
func (s session) overdue(scope FindingScope) (n int, err error) {
	at := now()
	if scope.Repo != "" {
		w := scope.where().and("state || '' = 'open' AND due + 0 BETWEEN 1 AND ?", at)
		err = s.get(&n, `SELECT COUNT(*) FROM findings`+w.String(), w.args...)
		return n, err
	}
	midnight, _ := Day.Bounds(at.Time)
	before := scope.where().and("day < ?", dayNumber(midnight))
	// SQLite seeks by the first lower bound. The second lets it use the partial index.
	today := scope.where().and("state = 'open' AND due >= ? AND due <= ? AND due > 0", Time{midnight}, at)
	err = s.get(&n, `SELECT (SELECT `+sums("n")+` FROM due_findings`+before.String()+`) + (SELECT COUNT(*) FROM findings`+today.String()+`)`,
		slices.Concat(before.args, today.args)...)
	return n, err
}

func dayNumber(t time.Time) int { return int(t.Unix() / (24 * 60 * 60)) }

// postureNow also returns how many are open, by weight.
func (s session) postureNow(scope FindingScope, p *Posture) (map[int]int, error) {
	from, w := "open_findings", oneOf(where{}, "team", scope.Teams)
	if scope.Repo != "" {
		from, w.args = `(`+openRows+`repo = ?) AS r`, append([]any{scope.Repo}, w.args...)
	}
	var rows []struct {
		Team, Class string
		Weight, N   int
	}
	err := s.list(&rows, `SELECT team, class, weight, n FROM `+from+w.and("n > 0").String(), w.args...)
	open := map[int]int{}
	for _, row := range rows {
		class, team := p.Classes[row.Class], p.Teams[row.Team]
		for _, tally := range []*Tally{&p.Open, &class, &team} {
			tally.add(row.Weight, row.N)
		}
		p.Classes[row.Class], p.Teams[row.Team] = class, team
		open[row.Weight] += row.N
	}
	return open, err
}

// postureTrend works back from what is open now.
func (s session) postureTrend(scope FindingScope, open map[int]int, p *Posture) error {
	first := dayNumber(time.Now()) - len(p.Trend) + 1
	from, w := "finding_days", oneOf(match("day >= ?", first), "team", scope.Teams)
	if repo := scope.Repo; repo != "" {
		from = `(` + fixRows + `repo = ? UNION ALL ` + riseRows + `repo = ? UNION ALL ` + fallRows + `repo = ?) AS r`
		w.args = append([]any{repo, repo, repo}, w.args...)
	}
	var rows []struct{ Day, Weight, Growth, Fixes, Took int }
	if err := s.list(&rows, `SELECT day, weight, `+sums("growth", "fixes", "took")+` FROM `+from+w.String()+`GROUP BY day, weight ORDER BY day DESC, weight DESC`, w.args...); err != nil {
		return err
	}
	var took int
	for i := len(p.Trend) - 1; i >= 0; i-- {
		for weight, n := range open {
			p.Trend[i].add(weight, n)
		}
		for ; len(rows) > 0 && rows[0].Day >= first+i; rows = rows[1:] {
			if open[rows[0].Weight] -= rows[0].Growth; rows[0].Weight > len(Priorities) {
				p.Fixes, took = p.Fixes+rows[0].Fixes, took+rows[0].Took
			}
		}
	}
	p.TimeToFix = time.Duration(took/max(p.Fixes, 1)) * time.Second
	return nil
}
