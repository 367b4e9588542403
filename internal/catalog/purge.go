package catalog

import (
	"context"
	"fmt"
	"slices"
)

// keptByPurge are the tables with a repo column that hold nothing from the repository: what was
// spent on it, which quotas and statements need, and the tokens for it.
var keptByPurge = []string{"calls", "daily_usage", "repo_usage", "tokens"}

// repoTables asks the database, so that a purge cannot miss a table that a later migration adds.
func (s session) repoTables() ([]string, error) {
	query := `SELECT t.name FROM sqlite_master t JOIN pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'repo'`
	if s.catalog.postgres {
		query = `SELECT CAST(table_name AS TEXT) FROM information_schema.columns WHERE table_schema = current_schema() AND column_name = 'repo'`
	}
	var tables []string
	err := s.list(&tables, query)
	return slices.DeleteFunc(tables, func(table string) bool { return slices.Contains(keptByPurge, table) }), err
}

// PurgeRepo deletes a repository's rows, and leaves it as never examined. Its runs become PurgedRuns.
// It fails with ErrState while one of them is open.
func (c *Catalog) PurgeRepo(ctx context.Context, repo string) error {
	return c.tx(ctx, func(s session) error {
		var open int
		if err := s.get(&open, `SELECT COUNT(*) FROM runs WHERE repo = ? AND ended = 0`, repo); err != nil {
			return err
		}
		if open > 0 {
			return fmt.Errorf("%w: %d runs of %s are still open: try again", ErrState, open, repo)
		}
		tables, err := s.repoTables()
		if err == nil {
			err = s.tallyRepo(tallyOut, repo)
		}
		if err != nil {
			return err
		}
		statements := []string{`INSERT INTO purged_runs (run_id) SELECT id FROM runs WHERE repo = ? ON CONFLICT DO NOTHING`,
			`UPDATE repos SET coverage = 'never', last_run = '', last_audited = 0, last_profile = '', last_commit = '',
				failure = '', failure_reason = '', failed_run = '', failed = 0 WHERE id = ?`,
			// A sweep still accounts for the repository.
			`UPDATE sweep_items SET outcome = 'cancelled' WHERE repo = ? AND outcome IN ('pending', 'running')`,
			`UPDATE sweep_items SET run_id = '', reason = 'the repository was purged' WHERE repo = ?`}
		for _, table := range tables {
			if table != "sweep_items" {
				statements = append(statements, `DELETE FROM "`+table+`" WHERE repo = ?`)
			}
		}
		for _, statement := range statements {
			if err := s.exec(statement, repo); err != nil {
				return err
			}
		}
		return nil
	})
}

// PurgedRuns returns the purged runs whose objects have yet to be deleted.
func (c *Catalog) PurgedRuns(ctx context.Context) ([]string, error) {
	var runs []string
	err := c.read(ctx).list(&runs, `SELECT run_id FROM purged_runs`)
	return runs, err
}

// ForgetPurgedRun records that a purged run's objects are gone.
func (c *Catalog) ForgetPurgedRun(ctx context.Context, run string) error {
	return c.tx(ctx, func(s session) error { return s.exec(`DELETE FROM purged_runs WHERE run_id = ?`, run) })
}

// AuditedRepos returns the id of every repository that has a run, configured or not.
func (c *Catalog) AuditedRepos(ctx context.Context) ([]string, error) {
	var repos []string
	err := c.read(ctx).list(&repos, `SELECT DISTINCT repo FROM runs`)
	return repos, err
}

// RepoRuns returns all of a repository's runs, newest first.
func (c *Catalog) RepoRuns(ctx context.Context, repo string) ([]Run, error) {
	var runs []Run
	err := c.read(ctx).list(&runs, selectRuns+` WHERE repo = ? ORDER BY seq DESC`, repo)
	return runs, err
}

// RunsOfLiveFindings returns the runs that hold the records of a repository's open and dismissed findings.
func (c *Catalog) RunsOfLiveFindings(ctx context.Context, repo string) ([]string, error) {
	var runs []string
	err := c.read(ctx).list(&runs, `SELECT DISTINCT run_id FROM findings WHERE repo = ? AND state || '' IN (?, ?)`, repo, FindingOpen, FindingDismissed)
	return runs, err
}

// PruneStage says what retention has removed of a run. Each stage includes those before it.
type PruneStage int

// The stages.
const (
	PrunedStrays PruneStage = iota + 1
	PrunedTranscripts
)

// PruneStages returns the stage of each run of a repository that has one.
func (c *Catalog) PruneStages(ctx context.Context, repo string) (map[string]PruneStage, error) {
	var rows []struct {
		ID    string
		Stage PruneStage
	}
	err := c.read(ctx).list(&rows, `SELECT id, stage FROM runs JOIN pruned_runs ON run_id = id WHERE repo = ?`, repo)
	stages := map[string]PruneStage{}
	for _, row := range rows {
		stages[row.ID] = row.Stage
	}
	return stages, err
}

// SetPruneStage records what has been removed of a run.
func (c *Catalog) SetPruneStage(ctx context.Context, run string, stage PruneStage) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`INSERT INTO pruned_runs (run_id, stage) VALUES (?, ?) ON CONFLICT (run_id) DO UPDATE SET stage = excluded.stage`, run, stage)
	})
}

// RetireRun takes away an incomplete run's halt code, so that nothing resumes it once its saved work
// is gone. It fails with ErrState if the run is open.
func (c *Catalog) RetireRun(ctx context.Context, id string) error {
	return c.changeRun(ctx, id, func(s session, state RunState) error {
		if !state.Ended() {
			return wrongState(id, state, "retired")
		}
		return s.exec(`UPDATE runs SET halt = '' WHERE id = ? AND state = 'incomplete'`, id)
	})
}
