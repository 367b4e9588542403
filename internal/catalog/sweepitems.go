package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/auditfleet/auditfleet/internal/model"
)

// ItemOutcome is what has become of a repository in a sweep.
type ItemOutcome string

// The outcomes. All but the first two are final.
const (
	ItemPending      ItemOutcome = "pending"
	ItemRunning      ItemOutcome = "running"
	ItemComplete     ItemOutcome = "complete"
	ItemPartial      ItemOutcome = "partial"
	ItemScanned      ItemOutcome = "scan_only"
	ItemEmpty        ItemOutcome = "empty"
	ItemIncomplete   ItemOutcome = "incomplete"
	ItemUnreachable  ItemOutcome = "unreachable"
	ItemInvalid      ItemOutcome = "invalid"
	ItemOutOfQuota   ItemOutcome = "out_of_quota"
	ItemPastDeadline ItemOutcome = "past_deadline"
	ItemCancelled    ItemOutcome = "cancelled"
)

// ItemOutcomes lists the outcomes in the order to show them.
var ItemOutcomes = []ItemOutcome{ItemComplete, ItemPartial, ItemScanned, ItemEmpty, ItemIncomplete, ItemUnreachable,
	ItemInvalid, ItemOutOfQuota, ItemPastDeadline, ItemCancelled, ItemRunning, ItemPending}

// Examined reports whether the repository's run did all that it set out to do, or had nothing to examine.
func (o ItemOutcome) Examined() bool {
	return o == ItemComplete || o == ItemPartial || o == ItemScanned || o == ItemEmpty
}

// SweepItem is one repository in a sweep.
type SweepItem struct {
	Repo     string `json:"repo"`
	RepoName string `json:"repo_name" db:"repo_name"`
	Team     string `json:"team"`
	// Turn is its place in the sweep's order, from 1.
	Turn    int         `json:"-"`
	Profile string      `json:"profile"`
	Outcome ItemOutcome `json:"outcome"`
	Reason  string      `json:"reason,omitempty"`
	Run     string      `json:"run,omitempty" db:"run_id"`
	// Spent is what its run spent in this sweep, once that has ended.
	Spent model.USD `json:"spent"`
}

const itemColumns = `i.repo, i.repo_name, i.team, i.turn, i.profile, i.outcome, i.reason, i.run_id, i.spent`

// ItemFilter selects a sweep's repositories. A zero field selects all.
type ItemFilter struct {
	Sweep, Repo string
	// Teams and Outcomes select all when nil, and nothing when empty.
	Teams    []string
	Outcomes []ItemOutcome
	// After is the id of the last repository of the previous page.
	After string
	Limit int
}

// SweepItems returns one page of a sweep's repositories, in the sweep's order.
func (c *Catalog) SweepItems(ctx context.Context, f ItemFilter) ([]SweepItem, error) {
	w := oneOf(oneOf(match("sweep = ?", f.Sweep).is("repo", f.Repo), "team", f.Teams), "outcome", f.Outcomes)
	if f.After != "" {
		w = w.and("turn > (SELECT turn FROM sweep_items WHERE sweep = ? AND repo = ?)", f.Sweep, f.After)
	}
	var items []SweepItem
	err := c.read(ctx).list(&items, `SELECT `+itemColumns+` FROM sweep_items i`+w.String()+`ORDER BY turn LIMIT ?`, append(w.args, pageSize(f.Limit))...)
	return items, err
}

// OpenItem is a repository whose turn has come, with how its run stands if it has one.
type OpenItem struct {
	SweepItem
	// Reopened says that the run had ended before, and Launched that its workflow has been started.
	Reopened, Launched bool
	RunState           RunState `db:"run_state"`
}

// OpenItems returns the repositories that a sweep is working on.
func (c *Catalog) OpenItems(ctx context.Context, sweep string) ([]OpenItem, error) {
	return c.read(ctx).openItems(sweep)
}

func (s session) openItems(sweep string) ([]OpenItem, error) {
	var items []OpenItem
	err := s.list(&items, `SELECT `+itemColumns+`, i.reopened, i.launched, COALESCE(r.state, '') AS run_state
		FROM sweep_items i LEFT JOIN runs r ON r.id = i.run_id WHERE i.sweep = ? AND i.outcome = 'running' ORDER BY i.turn`, sweep)
	return items, err
}

// HasPendingItems reports whether any of a sweep's repositories waits for its turn.
func (c *Catalog) HasPendingItems(ctx context.Context, sweep string) (pending bool, err error) {
	err = c.read(ctx).get(&pending, `SELECT EXISTS (SELECT 1 FROM sweep_items WHERE sweep = ? AND outcome = 'pending')`, sweep)
	return pending, err
}

// FillSweep gives the next repositories their turn, until the sweep's window is full. A team has no
// more open than it may have agents, and one that has run out of quota has one open at a time while
// other teams wait. A paused run takes up no room.
func (c *Catalog) FillSweep(ctx context.Context, id string, quotas []Quota) error {
	if next, err := c.read(ctx).nextItems(id, quotas); err != nil || len(next) == 0 {
		return err
	}
	return c.tx(ctx, func(s session) error {
		next, err := s.nextItems(id, quotas)
		if err != nil || len(next) == 0 {
			return err
		}
		w := oneOf(match("sweep = ?", id), "repo", next)
		return s.exec(`UPDATE sweep_items SET outcome = 'running'`+w.String(), w.args...)
	})
}

// sweepWindow counts a sweep's open repositories against its limits.
type sweepWindow struct {
	room       int
	open, most map[string]int
	chosen     []string
}

func (w *sweepWindow) full(team string) bool { return w.most[team] > 0 && w.open[team] >= w.most[team] }

func (w *sweepWindow) add(team string) { w.room, w.open[team] = w.room-1, w.open[team]+1 }

func (s session) nextItems(id string, quotas []Quota) ([]string, error) {
	sweep, err := s.sweep(id)
	if err != nil || sweep.State != SweepRunning {
		return nil, err
	}
	open, err := s.openItems(id)
	if err != nil {
		return nil, err
	}
	w := &sweepWindow{room: sweep.MaxParallel, open: map[string]int{}, most: map[string]int{}}
	for _, item := range open {
		if item.RunState != Paused {
			w.add(item.Team)
		}
	}
	if w.room <= 0 {
		return nil, nil
	}
	for _, quota := range quotas {
		if most := max(1, int(quota.forSweeps(int64(quota.Agents)))); quota.Agents > 0 {
			w.most[quota.Team] = min(most, cmp.Or(w.most[quota.Team], most))
		}
	}
	var spent []string
	if err := s.list(&spent, `SELECT DISTINCT team FROM sweep_items WHERE sweep = ? AND outcome = 'out_of_quota'`, id); err != nil {
		return nil, err
	}
	limits := map[string]int{}
	for _, team := range spent {
		limits[team], w.most[team] = w.most[team], 1
	}
	if err = s.chooseItems(id, w); err == nil && len(spent) > 0 {
		maps.Copy(w.most, limits)
		err = s.chooseItems(id, w)
	}
	return w.chosen, err
}

// chooseItems takes pending repositories in order, and passes over the teams that are full.
func (s session) chooseItems(id string, w *sweepWindow) error {
	taken := map[string]bool{}
	for _, repo := range w.chosen {
		taken[repo] = true
	}
	for after := 0; w.room > 0; {
		pending := match("sweep = ? AND outcome = 'pending' AND turn > ?", id, after)
		var full []any
		for team := range w.most {
			if w.full(team) {
				full = append(full, team)
			}
		}
		if len(full) > 0 {
			pending = pending.and("team NOT IN (?"+strings.Repeat(", ?", len(full)-1)+")", full...)
		}
		var item SweepItem
		if err := s.get(&item, `SELECT repo, team, turn FROM sweep_items`+pending.String()+`ORDER BY turn LIMIT 1`, pending.args...); errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if after = item.Turn; !taken[item.Repo] {
			w.chosen = append(w.chosen, item.Repo)
			w.add(item.Team)
		}
	}
	return nil
}

// SetItemRun records a repository's run, which is paused if the sweep is. Only the first one counts.
func (c *Catalog) SetItemRun(ctx context.Context, id, repo string, run Run, reopened bool) error {
	return c.tx(ctx, func(s session) error {
		err := s.exec(`UPDATE sweep_items SET run_id = ?, reopened = ?, spent_before = ? WHERE sweep = ? AND repo = ? AND run_id = ''`,
			run.ID, reopened, run.Spent, id, repo)
		if err != nil {
			return err
		}
		sweep, err := s.sweep(id)
		if err != nil || sweep.State != SweepPaused {
			return err
		}
		return s.followSweep(id, SweepPaused)
	})
}

// SetItemsLaunched records that these runs' workflows have been started.
func (c *Catalog) SetItemsLaunched(ctx context.Context, sweep string, runs []string) error {
	if len(runs) == 0 {
		return nil
	}
	w := oneOf(match("sweep = ? AND outcome = 'running'", sweep), "run_id", runs)
	return c.tx(ctx, func(s session) error { return s.exec(`UPDATE sweep_items SET launched = TRUE`+w.String(), w.args...) })
}

// SettleItem gives an open repository its outcome. A failure that left no run to tell of it is
// noted on the repository too.
func (c *Catalog) SettleItem(ctx context.Context, sweep, repo string, outcome ItemOutcome, reason string, failure Halt) error {
	return c.tx(ctx, func(s session) error {
		n, err := s.count(`UPDATE sweep_items SET outcome = ?, reason = ?,
				spent = COALESCE((SELECT spent FROM runs WHERE id = run_id), spent_before) - spent_before
			WHERE sweep = ? AND repo = ? AND outcome = 'running'`, outcome, reason, sweep, repo)
		if err != nil || n == 0 || failure == "" {
			return err
		}
		return s.failRepo(repo, failure, reason, "")
	})
}

// SettlePendingItems gives an outcome to every repository whose turn has not come.
func (c *Catalog) SettlePendingItems(ctx context.Context, sweep string, outcome ItemOutcome, reason string) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`UPDATE sweep_items SET outcome = ?, reason = ? WHERE sweep = ? AND outcome = 'pending'`, outcome, reason, sweep)
	})
}
