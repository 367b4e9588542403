package contract

import "time"

// MetadataFormat is the version of run-metadata.json, and of the folder's layout, that this build
// writes and the newest it reads.
const MetadataFormat = 1

// Values that every run of ours states.
const (
	Product         = "auditfleet"
	ExecutionPolicy = "sandboxed-source-and-local-only"
)

// The profiles. ProfileScan uses no model.
const (
	ProfileScan     = "scan"
	ProfileQuick    = "quick"
	ProfileStandard = "standard"
	ProfileDeep     = "deep"
)

// RunStatus says how a run ended.
type RunStatus string

// The run statuses.
const (
	RunInProgress RunStatus = "in_progress"
	RunComplete   RunStatus = "complete"
	RunIncomplete RunStatus = "incomplete"
)

// Reasons with fixed spellings. The first three are a run's, the last two a deferred unit's.
const (
	ReasonBudgetCannotFundRecon     = "budget_cannot_fund_reconnaissance_and_reserves"
	ReasonCriticBudgetExhausted     = "critic_budget_exhausted"
	ReasonValidationBudgetExhausted = "validation_budget_exhausted"
	ReasonBudgetCannotReserve       = "budget_cannot_reserve_critics_and_validation"
	ReasonQuickFinalCritic          = "quick_profile_final_critic"
)

// Metadata is run-metadata.json. Writing a folder fills Format, Product, ExecutionPolicy,
// SharedFileOwner, Counts, PathMapping and Parts.
type Metadata struct {
	Format         int    `json:"format"`
	Product        string `json:"product"`
	ProductVersion string `json:"product_version"`

	RunID      string   `json:"run_id"`
	Repo       string   `json:"repo"`
	Target     string   `json:"target"`
	SourceRef  string   `json:"source_ref"`
	Profile    string   `json:"profile"`
	ScopePaths []string `json:"scope_paths"`
	// Budget caps agent invocations. Nil means no cap.
	Budget             *int      `json:"budget"`
	ExecutionPolicy    string    `json:"execution_policy"`
	SelectedCompanions []string  `json:"selected_companions"`
	PriorRuns          []string  `json:"prior_runs"`
	SharedFileOwner    string    `json:"shared_file_owner"`
	RunStatus          RunStatus `json:"run_status"`
	IncompleteReason   string    `json:"incomplete_reason,omitempty"`

	// Number counts the runs of the repository, from 1.
	Number   int       `json:"number"`
	Commit   string    `json:"commit,omitempty"`
	Branch   string    `json:"branch,omitempty"`
	Dirty    bool      `json:"dirty"`
	Snapshot string    `json:"snapshot"`
	DiffBase string    `json:"diff_base,omitempty"`
	Exclude  []string  `json:"exclude,omitempty"`
	Team     string    `json:"team,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// Models maps each role to its model.
	Models     map[string]string `json:"models,omitempty"`
	Spend      Spend             `json:"spend"`
	AgentsUsed int               `json:"agents_used"`
	Sandbox    bool              `json:"sandbox"`
	Partial    bool              `json:"partial"`
	Counts     Counts            `json:"counts"`
	// PathMapping maps each encoded path of the ledger and the findings to the true one.
	PathMapping map[string]string `json:"path_mapping,omitempty"`
	// Parts are the subfolders that hold the ledger and the findings of a run too large for one.
	Parts []string `json:"parts,omitempty"`
	// Part is set in the metadata of such a subfolder, and counts from 1.
	Part int `json:"part,omitempty"`
}

// Spend is what a run's model calls cost.
type Spend struct {
	USD float64 `json:"usd"`
	// UncachedUSD is what the same calls would have cost with no prompt cache.
	UncachedUSD      float64            `json:"uncached_usd"`
	MaxUSD           float64            `json:"max_usd"`
	InputTokens      int64              `json:"input_tokens"`
	OutputTokens     int64              `json:"output_tokens"`
	CacheReadTokens  int64              `json:"cache_read_tokens"`
	CacheWriteTokens int64              `json:"cache_write_tokens"`
	Calls            int                `json:"calls"`
	ByRole           map[string]float64 `json:"by_role,omitempty"`
}

// Counts sums up a run. Every verdict, severity and unit status has an entry.
type Counts struct {
	Verdicts map[Verdict]int `json:"verdicts"`
	// Severities counts findings only.
	Severities     map[Severity]int `json:"severities"`
	Units          map[Status]int   `json:"units"`
	Hits           int              `json:"hits"`
	UnverifiedHits int              `json:"unverified_hits"`
}
