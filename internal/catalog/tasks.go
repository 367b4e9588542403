package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// TaskState is where a task stands.
type TaskState string

// The states of a task.
const (
	// Waiting tasks are in the catalog only, until workers have room.
	Waiting TaskState = "waiting"
	// Queued tasks have been offered to workers.
	Queued TaskState = "queued"
	// Leased tasks are being worked on.
	Leased TaskState = "leased"
	// Parked tasks hold no worker, and wait again at Until.
	Parked TaskState = "parked"
	// Halted tasks wait again only after ReopenRun.
	Halted TaskState = "halted"
	// Done is final.
	Done TaskState = "done"
)

// Task is one agent's job. Enqueue reads the fields down to WantsSandbox, except Run.
type Task struct {
	Run      string         `json:"run" db:"run_id"`
	ID       string         `json:"id"`
	Role     string         `json:"role"`
	Endpoint model.Endpoint `json:"endpoint" db:"-"`
	// Rank orders a run's tasks, lowest first.
	Rank int `json:"rank"`
	// Verification tasks may use all of the run's cap. The others share SearchPercent of it.
	Verification bool `json:"verification,omitempty"`
	WantsSandbox bool `json:"wants_sandbox,omitempty" db:"wants_sandbox"`

	State TaskState `json:"state"`
	// Since is when the task entered its state.
	Since Time `json:"since"`
	// Epoch counts the task's leases. Worker had the last of them.
	Epoch  int64  `json:"epoch"`
	Worker string `json:"worker,omitempty"`
	// Turns counts successful calls.
	Turns int  `json:"turns"`
	Halt  Halt `json:"halt,omitempty"`
	// Reason says why the task is parked, halted or waiting again, or done without a result.
	Reason string `json:"reason,omitempty"`
	Until  Time   `json:"until,omitzero"`
}

// taskRow is a task with the columns that only this package reads.
type taskRow struct {
	Task
	Team             string
	Origin           Origin
	EndpointID       string `db:"endpoint_id"`
	Account, Model   string
	Pool, Instance   string
	Claim            int64
	Releases, Deaths int
}

const selectTasks = `SELECT run_id, id, team, origin, role, endpoint_id, account, model, rank,
	verification, wants_sandbox, state, since, until, pool, epoch, worker, instance, claim, turns,
	releases, deaths, halt, reason FROM tasks`

func oneTask(run, id string) where { return match("run_id = ? AND id = ?", run, id) }

func (t taskRow) only() where { return oneTask(t.Run, t.ID) }

func (s session) task(run, id string) (taskRow, error) {
	var task taskRow
	w := oneTask(run, id)
	err := s.get(&task, selectTasks+w.String(), w.args...)
	return task, err
}

// Enqueue adds tasks to a run, and leaves alone any whose ID it has already. Tasks added to a run
// that is cancelled or has ended are halted at once.
func (c *Catalog) Enqueue(ctx context.Context, run string, tasks []Task) error {
	return c.tx(ctx, func(s session) error {
		owner, err := s.run(run)
		if err != nil {
			return err
		}
		for _, task := range tasks {
			if err := s.insertTask(owner, task); err != nil {
				return err
			}
		}
		s.changed(Change{Run: run})
		if owner.State == Cancelling || owner.State.Ended() {
			return s.halt(match("run_id = ?", run), HaltCancelled, owner.Reason)
		}
		return nil
	})
}

func (s session) insertTask(run Run, t Task) error {
	if t.ID == "" {
		return errors.New("a task needs an id")
	}
	endpoint, err := s.putEndpoint(t.Endpoint)
	if err != nil {
		return err
	}
	return s.exec(`INSERT INTO tasks (run_id, id, team, origin, role, endpoint_id, account, model,
			rank, verification, wants_sandbox, state, since)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'waiting', ?) ON CONFLICT DO NOTHING`,
		run.ID, t.ID, run.Charged(), run.Origin, t.Role, endpoint, t.Endpoint.Account(), t.Endpoint.Model,
		t.Rank, t.Verification, t.WantsSandbox, now())
}

// Tasks returns a run's tasks by rank: all of them, or those in the given states.
func (c *Catalog) Tasks(ctx context.Context, run string, states ...TaskState) ([]Task, error) {
	s, w := c.read(ctx), oneOf(match("run_id = ?", run), "state", states)
	var rows []taskRow
	if err := s.list(&rows, selectTasks+w.String()+`ORDER BY rank, id`, w.args...); err != nil {
		return nil, err
	}
	tasks := make([]Task, len(rows))
	for i, row := range rows {
		endpoint, err := s.endpoint(row.EndpointID)
		if err != nil {
			return nil, err
		}
		tasks[i] = row.Task
		tasks[i].Endpoint = endpoint
	}
	return tasks, nil
}

// Absorb notes that the run has taken in the results of these done tasks, so that RunTasks lists
// them no more.
func (c *Catalog) Absorb(ctx context.Context, run string, ids []string) error {
	return c.tx(ctx, func(s session) error {
		for _, id := range ids {
			if err := s.exec(`UPDATE tasks SET absorbed = TRUE WHERE run_id = ? AND id = ? AND state = 'done'`, run, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// Wake lets the run's tasks that are parked until now or earlier wait again, and lifts every timed
// hold that ends by then. now is the workflow's time, not necessarily this machine's.
func (c *Catalog) Wake(ctx context.Context, run string, now time.Time) error {
	return c.tx(ctx, func(s session) error {
		if err := s.exec(`DELETE FROM holds WHERE until > 0 AND until <= ?`, Time{now}); err != nil {
			return err
		}
		return s.move(match("run_id = ? AND state = 'parked' AND until <= ?", run, Time{now}), status{state: Waiting})
	})
}

// status is what a task becomes when it leaves its state.
type status struct {
	state  TaskState
	halt   Halt
	reason string
	until  Time
}

// move gives tasks a new status. It is the only way out of a lease, so that no reservation
// outlives the lease under which it was made.
func (s session) move(tasks where, to status) error {
	if err := s.abandonCalls(tasks); err != nil {
		return err
	}
	var runs []string
	err := s.list(&runs, `UPDATE tasks SET state = ?, halt = ?, reason = ?, until = ?, since = ?,
		instance = '', pool = ''`+tasks.String()+`RETURNING run_id`,
		append([]any{to.state, to.halt, to.reason, to.until, now()}, tasks.args...)...)
	for _, run := range runs {
		s.changed(Change{Run: run})
	}
	return err
}

// halt halts those of the tasks that are open, even under a worker's hands.
func (s session) halt(tasks where, code Halt, reason string) error {
	var leased int
	if err := s.get(&leased, `SELECT COUNT(*) FROM tasks`+tasks.and("state = 'leased'").String(), tasks.args...); err != nil {
		return err
	}
	if leased > 0 {
		s.changed(Change{Revoked: true})
	}
	return s.move(tasks.and("state IN ('waiting', 'queued', 'leased', 'parked')"), status{state: Halted, halt: code, reason: reason})
}
