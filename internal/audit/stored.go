package audit

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/scan"
)

// The names of a run's objects, below keys.Run.
const (
	// ImportedHitsObject is a sarifin.Log.
	ImportedHitsObject = "imported-hits"
	// GroundworkObject is a Groundwork.
	GroundworkObject = "groundwork"
	// StateObjects is the prefix of a Checkpoint. Progress names the current one.
	StateObjects = "state/"
	// ResultObject is a contract.Run.
	ResultObject = "result"
	// IndexObject is the run's catalog.Run as it ended, from which the catalog can be rebuilt.
	IndexObject = "index"
)

// Groundwork is what a run established before any agent started.
type Groundwork struct {
	Format     int                 `json:"format"`
	Commit     string              `json:"commit,omitempty"`
	BaseCommit string              `json:"base_commit,omitempty"`
	Branch     string              `json:"branch,omitempty"`
	Dirty      bool                `json:"dirty,omitempty"`
	Tracked    bool                `json:"tracked,omitempty"`
	Sandbox    bool                `json:"sandbox,omitempty"`
	Scan       scan.Result         `json:"scan"`
	Unplaced   []contract.Omission `json:"unplaced,omitempty"`
	// Unfinished names the tools whose imported results are of a run that failed.
	Unfinished []string `json:"unfinished,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Checkpoint is the planner's state after one step, with what that step still owes the queue.
// It has no effect until the workflow has recorded its key, so a repeated step does no harm.
type Checkpoint struct {
	State *plan.State `json:"state"`
	// Launches are to be enqueued, and Absorbed are the tasks whose results the step took in.
	Launches []plan.Launch `json:"launches,omitempty"`
	Absorbed []string      `json:"absorbed,omitempty"`
	// Previous is the key of the checkpoint that this one replaces.
	Previous string `json:"previous,omitempty"`
}

// LoadCheckpoint reads a checkpoint by its key.
func LoadCheckpoint(ctx context.Context, store *blob.Store, key string) (*Checkpoint, error) {
	checkpoint, err := blob.GetJSON[*Checkpoint](ctx, store, key)
	if err == nil && checkpoint.State.Format > plan.Format {
		err = fmt.Errorf("the plan of run %s has format %d, and this build reads up to %d: upgrade it", checkpoint.State.Run, checkpoint.State.Format, plan.Format)
	}
	return checkpoint, err
}

// LoadResult reads what a run ended with. Its error can be blob.ErrNotFound.
func LoadResult(ctx context.Context, store *blob.Store, run string) (*contract.Run, error) {
	result, err := blob.GetJSON[*contract.Run](ctx, store, keys.Run(run, ResultObject))
	if err == nil && result.Details.Format > contract.DetailsFormat {
		err = fmt.Errorf("run %s has format %d, and this build reads up to %d: upgrade it", run, result.Details.Format, contract.DetailsFormat)
	}
	return result, err
}

// Progress is what the catalog keeps of a run's plan.
type Progress struct {
	plan.Progress
	// Checkpoint is the key of the run's latest checkpoint.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// ProgressOf returns a run's progress, which is zero before its first step.
func ProgressOf(run catalog.Run) Progress {
	var progress Progress
	_ = json.Unmarshal(run.Progress, &progress) // empty until it is first set
	return progress
}

// Delivery is work that waits in a repository's inbox for its next audit.
type Delivery struct {
	Format    int             `json:"format"`
	Leads     []plan.Lead     `json:"leads,omitempty"`
	Questions []plan.Question `json:"questions,omitempty"`
}

// A working cache shows within cacheCalls calls that together have cacheTokens of input.
const (
	cacheCalls  = 8
	cacheTokens = 40_000
)

// CacheWarning says so when a run that costs money has read nothing from the prompt cache.
func CacheWarning(run catalog.Run) []string {
	if run.Calls < cacheCalls || run.Usage.Prompt() < cacheTokens || run.Usage.CacheRead > 0 || run.Spent == 0 {
		return nil
	}
	return []string{"No call has been served from the prompt cache, so input costs several times what it should. " +
		"A gateway may be dropping cache settings: `coordinator doctor` with the same model tests this."}
}
