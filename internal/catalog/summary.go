package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// TaskSummary is how a run's tasks stood at one instant.
type TaskSummary struct {
	// State is the run's own.
	State RunState `json:"state"`

	Waiting int `json:"waiting"`
	Queued  int `json:"queued"`
	Leased  int `json:"leased"`
	Parked  int `json:"parked"`
	Halted  int `json:"halted"`
	Done    int `json:"done"`

	// Unabsorbed lists the done tasks that Absorb has not been given, by id.
	Unabsorbed []DoneTask `json:"unabsorbed,omitempty"`
	// Until is when the first parked task may go on, and ParkReason why it is parked.
	Until      Time   `json:"until,omitzero"`
	ParkReason string `json:"park_reason,omitempty"`
	// Halts has an entry for each code, the most frequent first.
	Halts []HaltCount `json:"halts,omitempty"`
}

// Runnable counts the tasks that need nothing but a worker.
func (t TaskSummary) Runnable() int { return t.Waiting + t.Queued + t.Leased }

// DoneTask says where a task's result is: under this epoch and no other.
type DoneTask struct {
	ID    string `json:"id"`
	Epoch int64  `json:"epoch"`
	// Failure, if set, says why the task ended without a result.
	Failure string `json:"failure,omitempty"`
}

// HaltCount counts the tasks halted under one code, and gives the reason of one of them.
type HaltCount struct {
	Code   Halt   `json:"code"`
	Reason string `json:"reason"`
	Tasks  int    `json:"tasks"`
}

// One statement gives one snapshot. With several, a task that ended between two of them could be
// counted neither as runnable nor as unabsorbed, and the run would end without its result.
const summarise = `
	SELECT 'run' AS part, state AS name, CAST(0 AS BIGINT) AS n, '' AS reason FROM runs WHERE id = ?
	UNION ALL SELECT 'count', state, COUNT(*), '' FROM tasks WHERE run_id = ? GROUP BY state
	UNION ALL SELECT 'done', id, epoch, reason FROM tasks WHERE run_id = ? AND state = 'done' AND absorbed = FALSE
	UNION ALL SELECT 'halt', halt, COUNT(*), MIN(reason) FROM tasks WHERE run_id = ? AND state = 'halted' GROUP BY halt
	UNION ALL SELECT 'park', '', until, reason FROM
		(SELECT until, reason FROM tasks WHERE run_id = ? AND state = 'parked' ORDER BY until LIMIT 1) AS earliest`

// RunTasks summarises a run's tasks, or fails with ErrNotFound.
func (c *Catalog) RunTasks(ctx context.Context, run string) (TaskSummary, error) {
	var rows []struct {
		Part, Name, Reason string
		N                  int64
	}
	var t TaskSummary
	if err := c.read(ctx).list(&rows, summarise, run, run, run, run, run); err != nil {
		return t, err
	}
	counts := map[TaskState]*int{Waiting: &t.Waiting, Queued: &t.Queued, Leased: &t.Leased, Parked: &t.Parked, Halted: &t.Halted, Done: &t.Done}
	for _, row := range rows {
		switch row.Part {
		case "run":
			t.State = RunState(row.Name)
		case "count":
			*counts[TaskState(row.Name)] = int(row.N)
		case "done":
			t.Unabsorbed = append(t.Unabsorbed, DoneTask{ID: row.Name, Epoch: row.N, Failure: row.Reason})
		case "halt":
			t.Halts = append(t.Halts, HaltCount{Code: Halt(row.Name), Reason: row.Reason, Tasks: int(row.N)})
		case "park":
			t.Until, t.ParkReason = fromMicros(row.N), row.Reason
		}
	}
	if t.State == "" {
		return t, fmt.Errorf("run %s: %w", run, ErrNotFound)
	}
	slices.SortFunc(t.Unabsorbed, func(a, b DoneTask) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(t.Halts, func(a, b HaltCount) int { return cmp.Or(b.Tasks-a.Tasks, cmp.Compare(a.Code, b.Code)) })
	return t, nil
}

// Depth describes the tasks of the whole fleet that have not ended.
type Depth struct {
	// Waiting counts only the tasks of running runs.
	Waiting int `json:"waiting"`
	Queued  int `json:"queued"`
	Leased  int `json:"leased"`
	Parked  int `json:"parked"`
	// Oldest is since when the longest waiting or queued of those has been so.
	Oldest Time `json:"oldest,omitzero"`
}

// Depth measures the queue.
func (c *Catalog) Depth(ctx context.Context) (Depth, error) {
	var depth Depth
	err := c.read(ctx).get(&depth, `SELECT
			COUNT(*) FILTER (WHERE state = 'waiting') AS waiting,
			COUNT(*) FILTER (WHERE state = 'queued') AS queued,
			COUNT(*) FILTER (WHERE state = 'leased') AS leased,
			COUNT(*) FILTER (WHERE state = 'parked') AS parked,
			MIN(since) FILTER (WHERE state IN ('waiting', 'queued')) AS oldest
		FROM tasks WHERE state IN ('waiting', 'queued', 'leased', 'parked')
			AND (state <> 'waiting' OR run_id IN (SELECT id FROM runs WHERE state = 'running'))`)
	return depth, err
}
