package catalog

import (
	"context"
	"errors"
	"time"
)

// Load counts the tasks that are queued or leased.
type Load struct {
	// Queued counts by pool, Leased by worker instance, and Teams both by team.
	Queued, Leased, Teams map[string]int
	// agents and sweepAgents count by team, with the organisation under "".
	agents, sweepAgents map[string]int
}

// Load measures the fleet's load.
func (c *Catalog) Load(ctx context.Context) (Load, error) { return c.read(ctx).load() }

func (s session) load() (Load, error) {
	var rows []struct {
		Team, Pool, Instance string
		Origin               Origin
		Tasks                int
	}
	err := s.list(&rows, `SELECT team, origin, pool, instance, COUNT(*) AS tasks FROM tasks
		WHERE state IN ('queued', 'leased') GROUP BY team, origin, pool, instance`)
	load := Load{map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}}
	for _, row := range rows {
		if row.Instance == "" {
			load.Queued[row.Pool] += row.Tasks
		} else {
			load.Leased[row.Instance] += row.Tasks
		}
		load.AddAgents(row.Team, row.Origin, row.Tasks)
	}
	return load, err
}

// AddAgents counts n more tasks against the team and the organisation.
func (l Load) AddAgents(team string, origin Origin, n int) {
	l.Teams[team] += n
	for _, owner := range owners(team) {
		l.agents[owner] += n
		if origin == FromSweep {
			l.sweepAgents[owner] += n
		}
	}
}

// Allows reports whether the quotas of agents have room for one more. Rounding never leaves sweeps
// without an agent, or they would wait for ever.
func (l Load) Allows(quotas []Quota, team string, origin Origin) bool {
	for _, quota := range quotas {
		if quota.Agents == 0 || !quota.covers(team) {
			continue
		}
		forSweeps := max(1, int(quota.forSweeps(int64(quota.Agents))))
		if l.agents[quota.Team] >= quota.Agents || origin == FromSweep && l.sweepAgents[quota.Team] >= forSweeps {
			return false
		}
	}
	return true
}

// ReadyRun is a running run with a task that could be offered now.
type ReadyRun struct {
	ID, Team string
	Origin   Origin
}

// ready selects a run's tasks that could be offered. No waiting task is absorbed: the term is
// there to reach the order of the index.
const ready = `state = 'waiting' AND absorbed = FALSE AND until <= ?`

// ReadyRuns returns the ready runs, oldest first. There are none while the fleet is paused.
func (c *Catalog) ReadyRuns(ctx context.Context) ([]ReadyRun, error) {
	var runs []ReadyRun
	err := c.read(ctx).list(&runs, `SELECT id, COALESCE(NULLIF(payer, ''), team) AS team, origin FROM runs WHERE state = 'running'
		AND (SELECT id FROM tasks WHERE run_id = runs.id AND `+ready+` LIMIT 1) IS NOT NULL
		AND NOT EXISTS (SELECT 1 FROM holds WHERE account = '') ORDER BY seq`, now())
	return runs, err
}

// ReadyTask is a task that could be offered now.
type ReadyTask struct {
	ID           string
	WantsSandbox bool `db:"wants_sandbox"`
}

// ReadyTasks returns up to limit of a run's ready tasks, by rank. With plainOnly it leaves out
// those that want a sandbox.
func (c *Catalog) ReadyTasks(ctx context.Context, run string, plainOnly bool, limit int) ([]ReadyTask, error) {
	w := match("run_id = ?", run).and(ready, now())
	if plainOnly {
		w = w.and("NOT wants_sandbox")
	}
	var tasks []ReadyTask
	err := c.read(ctx).list(&tasks, `SELECT id, wants_sandbox FROM tasks`+w.String()+`ORDER BY rank, id LIMIT ?`, append(w.args, limit)...)
	return tasks, err
}

// Offer is a task on its way to a pool of workers.
type Offer struct {
	Run, Task, Pool string
}

// Queue marks waiting tasks as offered, and returns those to publish. It leaves out any that is
// no longer waiting or that a quota of agents has no room for. One under a hold is parked or halted
// instead, with the others of its run that wait for the same model.
func (c *Catalog) Queue(ctx context.Context, offers []Offer, quotas []Quota) ([]Offer, error) {
	var queued []Offer
	err := c.tx(ctx, func(s session) error {
		load, err := s.load()
		if err != nil {
			return err
		}
		holds, err := s.holds()
		if err != nil {
			return err
		}
		for _, offer := range offers {
			ok, err := s.queue(offer, holds, load, quotas)
			if err != nil {
				return err
			}
			if ok {
				queued = append(queued, offer)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return queued, nil
}

func (s session) queue(offer Offer, holds []Hold, load Load, quotas []Quota) (bool, error) {
	task, err := s.task(offer.Run, offer.Task)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	if err != nil || task.State != Waiting || !load.Allows(quotas, task.Team, task.Origin) {
		return false, err
	}
	if held, ok := covering(holds, task.Account, task.Model); ok {
		if held.state == Waiting {
			return false, nil
		}
		return false, s.move(task.sameModel().and("run_id = ? AND state = 'waiting'", task.Run), held)
	}
	load.AddAgents(task.Team, task.Origin, 1)
	return true, s.exec(`UPDATE tasks SET state = 'queued', pool = ?, since = ?, until = 0, reason = '' WHERE run_id = ? AND id = ?`,
		offer.Pool, now(), offer.Run, offer.Task)
}

func (t taskRow) sameModel() where { return match("account = ? AND model = ?", t.Account, t.Model) }

// Recall lets tasks wait again that were offered by the given time and never claimed, and reports
// whether there were any.
func (c *Catalog) Recall(ctx context.Context, offeredBy time.Time) (bool, error) {
	return c.waitAgain(ctx, match("state = 'queued' AND since <= ?", Time{offeredBy}))
}

// WakeDue lets parked tasks wait again whose time has come on this machine's clock. It serves runs
// whose workflows are not asleep, because they have other tasks to wait for.
func (c *Catalog) WakeDue(ctx context.Context) error {
	_, err := c.waitAgain(ctx, match("state = 'parked' AND until <= ?", now()))
	return err
}

// waitAgain writes only if there are such tasks, which is seldom.
func (c *Catalog) waitAgain(ctx context.Context, tasks where) (bool, error) {
	var found bool
	if err := c.read(ctx).get(&found, `SELECT EXISTS (SELECT 1 FROM tasks`+tasks.String()+`)`, tasks.args...); err != nil || !found {
		return false, err
	}
	return true, c.tx(ctx, func(s session) error { return s.move(tasks, status{state: Waiting}) })
}
