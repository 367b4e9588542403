package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/model"
)

// RunState is where a run stands.
type RunState string

// A run is open in the first three states, and has ended in the others.
const (
	Running    RunState = "running"
	Paused     RunState = "paused"
	Cancelling RunState = "cancelling"
	Complete   RunState = "complete"
	Incomplete RunState = "incomplete"
	Refused    RunState = "refused"
)

// Ended reports whether the state is final, short of ReopenRun.
func (s RunState) Ended() bool { return s == Complete || s == Incomplete || s == Refused }

// Origin says who started a run. People go first, and quotas can keep a share for them.
type Origin string

// The origins.
const (
	FromSweep  Origin = "sweep"
	FromPerson Origin = "person"
)

// Halt says why work stopped until someone acts.
type Halt string

// The halt codes.
const (
	HaltCostCap             Halt = "cost_cap"
	HaltQuota               Halt = "quota"
	HaltCancelled           Halt = "cancelled"
	HaltKeyRejected         Halt = "key_rejected"
	HaltModelUnavailable    Halt = "model_unavailable"
	HaltPolicyBlock         Halt = "policy_block"
	HaltProviderUnreachable Halt = "provider_unreachable"
)

// Run is one audit, question or fix of one repository.
type Run struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Repo is the repository's stable id, and RepoName its name when the run began.
	Repo     string `json:"repo"`
	RepoName string `json:"repo_name" db:"repo_name"`
	// Number counts the repository's runs of this kind, from 1.
	Number int `json:"number"`
	// Team is empty for a run that only the organisation's quotas count.
	Team   string `json:"team,omitempty"`
	Origin Origin `json:"origin"`
	Sweep  string `json:"sweep,omitempty"`
	// Payer, if set, is the team that is charged in place of Team, which is not told of it.
	Payer string `json:"-"`
	// Key is a hash of the request, by which a repeated command finds its interrupted run.
	Key string `json:"key,omitempty" db:"request_key"`
	// IdempotencyKey is unique across all teams when it is set.
	IdempotencyKey string `json:"idempotency_key,omitempty" db:"idempotency_key"`
	Actor          string `json:"actor,omitempty"`
	Profile        string `json:"profile,omitempty"`
	Ref            string `json:"ref,omitempty"`
	Commit         string `json:"commit,omitempty" db:"commit_id"`
	Snapshot       string `json:"snapshot,omitempty"`
	// Tracked runs may change the state of findings.
	Tracked bool `json:"tracked"`

	State   RunState `json:"state"`
	Reason  string   `json:"reason,omitempty"`
	Halt    Halt     `json:"halt,omitempty"`
	Partial bool     `json:"partial"`

	// MaxCost is 0 for no cap.
	MaxCost model.USD `json:"max_cost" db:"max_cost"`
	// Spent includes the worst case of calls that were never settled. Reserved is the worst case
	// of the calls in flight. Uncached is what Spent would have been with no prompt cache.
	Spent    model.USD   `json:"spent"`
	Reserved model.USD   `json:"reserved"`
	Uncached model.USD   `json:"uncached"`
	Usage    model.Usage `json:"usage"`
	// Calls counts the attempts that are over, failed ones included.
	Calls int64 `json:"calls"`

	// Request and Progress are opaque to the catalog.
	Request  json.RawMessage `json:"request,omitempty"`
	Progress json.RawMessage `json:"progress,omitempty"`

	Created Time `json:"created"`
	Updated Time `json:"updated"`
	Ended   Time `json:"ended,omitzero"`
}

// Charged is the team whose quota the run counts against.
func (r Run) Charged() string { return cmp.Or(r.Payer, r.Team) }

// usageColumns scans the four token columns into a field named Usage.
const usageColumns = `input AS "usage.input", cache_read AS "usage.cacheread",
	cache_write AS "usage.cachewrite", output AS "usage.output"`

const selectRuns = `SELECT id, kind, repo, repo_name, number, team, payer, origin, sweep, request_key,
	idempotency_key, actor, profile, ref, commit_id, snapshot, tracked, state, reason, halt, partial,
	max_cost, spent, reserved, uncached, ` + usageColumns + `, calls, request, progress, created,
	updated, ended FROM runs`

// CreateRun starts a run in the state Running, and returns it with its number. If its ID or its
// IdempotencyKey is taken, it returns that earlier run instead. It fails with ErrQuota when the
// team or the organisation has used up a quota of runs.
func (c *Catalog) CreateRun(ctx context.Context, run Run, quotas []Quota) (Run, error) {
	if run.ID == "" || run.Kind == "" || run.Repo == "" {
		return Run{}, errors.New("a run needs an id, a kind and a repository")
	}
	if run.Origin != FromSweep && run.Origin != FromPerson {
		return Run{}, fmt.Errorf("a run's origin is %q or %q, not %q", FromSweep, FromPerson, run.Origin)
	}
	if run.MaxCost < 0 {
		return Run{}, errNegativeCap
	}
	var created Run
	err := c.tx(ctx, func(s session) (err error) {
		if created, err = s.earlierRun(run); !errors.Is(err, ErrNotFound) {
			return err
		}
		if err := s.countRun(run, quotas); err != nil {
			return err
		}
		if err := s.insertRun(run); err != nil {
			return err
		}
		created, err = s.run(run.ID)
		return err
	})
	return created, err
}

var errNegativeCap = errors.New("a cost cap cannot be negative")

func (s session) earlierRun(run Run) (Run, error) {
	earlier, err := s.run(run.ID)
	if !errors.Is(err, ErrNotFound) || run.IdempotencyKey == "" {
		return earlier, err
	}
	var id string
	if err := s.get(&id, `SELECT id FROM runs WHERE idempotency_key = ? AND idempotency_key <> ''`, run.IdempotencyKey); err != nil {
		return Run{}, err
	}
	return s.run(id)
}

func (s session) insertRun(r Run) error {
	at := now()
	return s.exec(`INSERT INTO runs (id, seq, kind, repo, repo_name, number, team, payer, origin, sweep,
			request_key, idempotency_key, actor, profile, ref, commit_id, snapshot, tracked, state,
			max_cost, request, progress, created, updated)
		VALUES (?, (SELECT COALESCE(MAX(seq), 0) + 1 FROM runs), ?, ?, ?,
			(SELECT COALESCE(MAX(number), 0) + 1 FROM runs WHERE repo = ? AND kind = ?),
			?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		r.ID, r.Kind, r.Repo, r.RepoName, r.Repo, r.Kind, r.Team, r.Payer, r.Origin, r.Sweep,
		r.Key, r.IdempotencyKey, r.Actor, r.Profile, r.Ref, r.Commit, r.Snapshot, r.Tracked, Running,
		r.MaxCost, opaque(r.Request), opaque(r.Progress), at, at)
}

// opaque keeps an absent document from becoming NULL.
func opaque(document json.RawMessage) []byte { return append([]byte{}, document...) }

// Run returns one run, or ErrNotFound.
func (c *Catalog) Run(ctx context.Context, id string) (Run, error) { return c.read(ctx).run(id) }

func (s session) run(id string) (Run, error) {
	var run Run
	if err := s.get(&run, selectRuns+` WHERE id = ?`, id); err != nil {
		return Run{}, fmt.Errorf("run %s: %w", id, err)
	}
	return run, nil
}

// RunFilter selects runs. A zero field selects all.
type RunFilter struct {
	Repo, Kind, Sweep, Key string
	// Teams and States select all when nil, and nothing when empty.
	Teams   []string
	States  []RunState
	Tracked *bool
	// After is the id of the last run of the previous page.
	After string
	Limit int
}

// Runs returns one page of runs, newest first.
func (c *Catalog) Runs(ctx context.Context, f RunFilter) ([]Run, error) {
	w := where{}.is("repo", f.Repo).is("kind", f.Kind).is("sweep", f.Sweep).is("request_key", f.Key)
	team, state := "team", "state"
	if f.Repo != "" || f.Sweep != "" || f.Key != "" {
		// Expressions have no index. SQLite might else walk every complete run to find one repository's.
		team, state = "team || ''", "state || ''"
	}
	w = oneOf(oneOf(w, team, f.Teams), state, f.States)
	if f.Tracked != nil {
		w = w.and("tracked = ?", *f.Tracked)
	}
	if f.After != "" {
		w = w.and("seq < (SELECT seq FROM runs WHERE id = ?)", f.After)
	}
	var runs []Run
	err := c.read(ctx).list(&runs, selectRuns+w.String()+`ORDER BY seq DESC LIMIT ?`, append(w.args, pageSize(f.Limit))...)
	return runs, err
}

// Source is what a run turned out to be a run of.
type Source struct {
	Ref, Commit, Snapshot string
	Tracked               bool
}

// SetRunSource records what was checked out.
func (c *Catalog) SetRunSource(ctx context.Context, id string, source Source) error {
	return c.tx(ctx, func(s session) error {
		return s.updateRun(id, `ref = ?, commit_id = ?, snapshot = ?, tracked = ?`,
			source.Ref, source.Commit, source.Snapshot, source.Tracked)
	})
}

// SetProgress replaces the run's Progress.
func (c *Catalog) SetProgress(ctx context.Context, id string, progress json.RawMessage) error {
	return c.tx(ctx, func(s session) error { return s.updateRun(id, `progress = ?`, opaque(progress)) })
}

// SetRequest replaces the run's Request. Its Key stays.
func (c *Catalog) SetRequest(ctx context.Context, id string, request json.RawMessage) error {
	return c.tx(ctx, func(s session) error { return s.updateRun(id, `request = ?`, opaque(request)) })
}

// SetMaxCost changes the cap for every later call. Tasks that the old cap halted stay halted
// until ReopenRun.
func (c *Catalog) SetMaxCost(ctx context.Context, id string, maxCost model.USD) error {
	if maxCost < 0 {
		return errNegativeCap
	}
	return c.tx(ctx, func(s session) error { return s.updateRun(id, `max_cost = ?`, maxCost) })
}

func (s session) updateRun(id, set string, args ...any) error {
	n, err := s.count(`UPDATE runs SET `+set+`, updated = ? WHERE id = ?`, append(args, now(), id)...)
	if err == nil && n == 0 {
		return fmt.Errorf("run %s: %w", id, ErrNotFound)
	}
	return err
}
