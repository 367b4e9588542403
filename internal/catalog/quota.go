package catalog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// Period is a span of the UTC calendar. Weeks begin on Monday.
type Period string

// The periods.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

// Bounds returns the start of the period that holds t, and of the next.
func (p Period) Bounds(t time.Time) (start, end time.Time) {
	year, month, day := t.UTC().Date()
	start = time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	switch p {
	case Day:
		return start, start.AddDate(0, 0, 1)
	case Week:
		start = start.AddDate(0, 0, -(int(start.Weekday())+6)%7)
		return start, start.AddDate(0, 0, 7)
	default:
		start = start.AddDate(0, 0, 1-day)
		return start, start.AddDate(0, 1, 0)
	}
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Quota limits a team or the organisation. A zero limit is no limit. A team may have several.
type Quota struct {
	// Team is empty for the organisation.
	Team string `json:"team,omitempty"`
	// Per is a month if empty.
	Per Period    `json:"per,omitempty"`
	USD model.USD `json:"usd,omitempty"`
	// Tokens counts every kind, cache reads included.
	Tokens int64 `json:"tokens,omitempty"`
	Runs   int64 `json:"runs,omitempty"`
	// Agents is how many tasks may be queued or leased at once.
	Agents int `json:"agents,omitempty"`
	// KeptForPeople is the share of each limit, from 0 to 1, that sweeps may not use.
	KeptForPeople float64 `json:"kept_for_people,omitempty"`
}

// Validate reports the first setting that cannot work.
func (q Quota) Validate() error {
	switch {
	case q.Per != "" && q.Per != Day && q.Per != Week && q.Per != Month:
		return fmt.Errorf("a quota is per day, week or month, not per %q", q.Per)
	case q.USD < 0 || q.Tokens < 0 || q.Runs < 0 || q.Agents < 0:
		return errors.New("a quota cannot be negative")
	case q.KeptForPeople < 0 || q.KeptForPeople > 1 || math.IsNaN(q.KeptForPeople):
		return errors.New("the share kept for people is between 0 and 1")
	}
	return nil
}

func (q Quota) covers(team string) bool { return q.Team == "" || q.Team == team }

// forSweeps is the part of a limit that sweeps may use.
func (q Quota) forSweeps(limit int64) int64 {
	return limit - int64(math.Round(float64(limit)*q.KeptForPeople))
}

func (q Quota) name() string {
	period := map[Period]string{Day: "daily", Week: "weekly", Month: "monthly", "": "monthly"}[q.Per]
	if q.Team == "" {
		return "the organisation's " + period + " quota"
	}
	return fmt.Sprintf("the %s quota of team %s", period, q.Team)
}

// Use is what counts against a quota.
type Use struct {
	Spent          model.USD `json:"spent"`
	Reserved       model.USD `json:"reserved"`
	Tokens         int64     `json:"tokens"`
	ReservedTokens int64     `json:"reserved_tokens" db:"reserved_tokens"`
	Runs           int64     `json:"runs"`
}

func (u Use) plus(v Use) Use {
	return Use{u.Spent + v.Spent, u.Reserved + v.Reserved, u.Tokens + v.Tokens, u.ReservedTokens + v.ReservedTokens, u.Runs + v.Runs}
}

// QuotaUse is how much of a quota is used in one period.
type QuotaUse struct {
	Quota Quota     `json:"quota"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Sweeps is the part of Total that sweeps used.
	Total  Use `json:"total"`
	Sweeps Use `json:"sweeps"`
	// Agents counts the tasks that are queued or leased now.
	Agents int `json:"agents"`
}

// QuotaUse measures each quota in its period that holds at.
func (c *Catalog) QuotaUse(ctx context.Context, quotas []Quota, at time.Time) ([]QuotaUse, error) {
	s := c.read(ctx)
	load, err := s.load()
	if err != nil {
		return nil, err
	}
	uses := make([]QuotaUse, len(quotas))
	for i, quota := range quotas {
		if uses[i], err = s.quotaUse(quota, at); err != nil {
			return nil, err
		}
		uses[i].Agents = load.agents[quota.Team]
	}
	return uses, nil
}

func (s session) quotaUse(quota Quota, at time.Time) (QuotaUse, error) {
	use := QuotaUse{Quota: quota}
	use.Start, use.End = quota.Per.Bounds(at)
	var rows []struct {
		Use
		Origin Origin
	}
	err := s.list(&rows, `SELECT origin, `+sums("spent", "reserved", "tokens", "reserved_tokens", "runs")+`
		FROM quota_use WHERE team = ? AND day >= ? AND day < ? GROUP BY origin`, quota.Team, dayOf(use.Start), dayOf(use.End))
	for _, row := range rows {
		use.Total = use.Total.plus(row.Use)
		if row.Origin == FromSweep {
			use.Sweeps = row.Use
		}
	}
	return use, err
}

// owners lists those whose quotas count a team's work: the organisation, and the team if any.
func owners(team string) []string {
	if team == "" {
		return []string{""}
	}
	return []string{"", team}
}

func (s session) addUse(team string, origin Origin, at time.Time, use Use) error {
	for _, owner := range owners(team) {
		err := s.exec(`INSERT INTO quota_use AS u (team, day, origin, spent, reserved, tokens, reserved_tokens, runs)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (team, day, origin) DO UPDATE SET
				spent = u.spent + excluded.spent, reserved = u.reserved + excluded.reserved,
				tokens = u.tokens + excluded.tokens, reserved_tokens = u.reserved_tokens + excluded.reserved_tokens,
				runs = u.runs + excluded.runs`,
			owner, dayOf(at), origin, use.Spent, use.Reserved, use.Tokens, use.ReservedTokens, use.Runs)
		if err != nil {
			return err
		}
	}
	return nil
}

// share is a quota's limits as they bind one kind of use: all of it, or that of sweeps.
type share struct {
	name              string
	usd, tokens, runs int64
	used              Use
}

func (u QuotaUse) shares(origin Origin) []share {
	q := u.Quota
	name := q.name() + ", which renews on " + dayOf(u.End) + ","
	shares := []share{{name, int64(q.USD), q.Tokens, q.Runs, u.Total}}
	if origin == FromSweep && q.KeptForPeople > 0 {
		shares = append(shares, share{
			"the sweeps' share of " + name, q.forSweeps(int64(q.USD)), q.forSweeps(q.Tokens), q.forSweeps(q.Runs), u.Sweeps,
		})
	}
	return shares
}

// countRun counts a new run, unless a quota has no room for it.
func (s session) countRun(run Run, quotas []Quota) error {
	at := time.Now()
	for _, quota := range quotas {
		if quota.Runs == 0 || !quota.covers(run.Charged()) {
			continue
		}
		use, err := s.quotaUse(quota, at)
		if err != nil {
			return err
		}
		for _, share := range use.shares(run.Origin) {
			if share.used.Runs >= share.runs {
				return fmt.Errorf("%w: %s allows %d runs, and %d have been started", ErrQuota, share.name, share.runs, share.used.Runs)
			}
		}
	}
	return s.addUse(run.Charged(), run.Origin, at, Use{Runs: 1})
}

func dollars(n int64) string { return model.USD(n).String() }
func tokens(n int64) string  { return strconv.FormatInt(n, 10) + " tokens" }
