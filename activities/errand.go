package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// The names of an errand's objects, below keys.Run.
const (
	errandInput   = "input"
	errandOutcome = "outcome"
	errandResults = "results/"
)

// Errand is a run that is no audit: a script that calls on agents one at a time.
//
// Its script is played from the top at every step. Agent answers with the stored result of an agent
// that has ended, and stops the script at the first that has not. So a script must ask for the same
// agents in the same order given the same results, and whatever else it does may be done twice.
//
// A new kind needs a script, an activity that gives it to playErrand, and a workflow that gives
// that activity to its own errand function. OpenErrand starts one, and ErrandOutcome reads its end.
type Errand struct {
	Run     catalog.Run
	Request audit.Request
	// Snapshot is the one that the run was opened with, or else what its request checked out.
	Snapshot *snapshot.Snapshot
	// Shortfall, if the script sets it, ends the run as incomplete. The outcome is stored all the same.
	Shortfall string

	d      *Deps
	agents int
}

var errAgentPending = errors.New("the agent has not ended")

// versioned is how an errand's input and outcome are stored.
type versioned[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

func putVersioned[T any](ctx context.Context, d *Deps, run, name string, value T) error {
	return blob.PutJSON(ctx, d.Store, keys.Run(run, name), versioned[T]{audit.Format, value})
}

func getVersioned[T any](ctx context.Context, d *Deps, run, name string) (T, error) {
	stored, err := blob.GetJSON[versioned[T]](ctx, d.Store, keys.Run(run, name))
	return stored.Value, cmp.Or(err, audit.CheckFormat("run "+run, stored.Format))
}

// ErrandOutcome returns what an errand's script returned. Its error can be blob.ErrNotFound.
func ErrandOutcome[Out any](ctx context.Context, d *Deps, run string) (Out, error) {
	return getVersioned[Out](ctx, d, run, errandOutcome)
}

// OpenErrand continues the unfinished run of the same kind, request, input and source, or else
// creates one. Run gives its Kind and Origin, and optionally its ID, Actor, and a Snapshot that is
// on the shelf, with its Commit. The input goes to the object store.
func OpenErrand[In any](ctx context.Context, d *Deps, run catalog.Run, request audit.Request, input In) (Opened, error) {
	request.Input = audit.Digest(input)
	earlier, err := d.Catalog.Runs(ctx, catalog.RunFilter{Repo: request.Repository.ID, Kind: run.Kind, Key: request.Key(), Limit: 1})
	if err != nil {
		return Opened{}, err
	}
	for _, other := range earlier {
		if other.ID == run.ID {
			return Opened{Run: other}, nil
		}
		if unfinished(other, request) && (other.Snapshot == run.Snapshot || run.Snapshot == "" && d.sameSource(ctx, other, request)) {
			return d.proceed(ctx, other, request)
		}
	}
	run.ID = cmp.Or(run.ID, NewRunID())
	if err := putVersioned(ctx, d, run.ID, errandInput, input); err != nil {
		return Opened{}, err
	}
	created, err := d.CreateRun(ctx, run, request)
	if err != nil {
		return Opened{}, errors.Join(err, d.Store.Delete(ctx, keys.Run(run.ID, errandInput)))
	}
	return Opened{Run: created}, nil
}

// playErrand takes a run one step on, and reports whether it has ended. A script's error ends the
// run as refused if RefusalCode knows it, and as incomplete if it is a *task.Failure. Any other is retried.
func playErrand[In, Out any](ctx context.Context, d *Deps, id string, script func(context.Context, *Errand, In) (Out, error)) (ended bool, err error) {
	defer heartbeat(ctx)()
	e := &Errand{d: d}
	if e.Run, e.Request, err = d.load(ctx, id); err != nil || e.Run.State.Ended() {
		return err == nil, err
	}
	if e.Run.State == catalog.Cancelling {
		return true, e.end(ctx, catalog.Incomplete, "the run was cancelled ("+e.Run.Reason+")", catalog.HaltCancelled)
	}
	input, err := getVersioned[In](ctx, d, id, errandInput)
	if err != nil {
		return false, err
	}
	var outcome Out
	if err = e.catchUp(ctx); err == nil {
		outcome, err = script(ctx, e, input)
	}
	if err == nil {
		err = putVersioned(ctx, d, id, errandOutcome, outcome)
	}
	return e.settle(ctx, err)
}

// catchUp gets the snapshot, and stores the checked result of the agent that has ended.
func (e *Errand) catchUp(ctx context.Context) error {
	d, run := e.d, e.Run.ID
	if err := e.takeSnapshot(ctx); err != nil {
		return err
	}
	tasks, err := d.Catalog.RunTasks(ctx, run)
	for _, done := range tasks.Unabsorbed {
		result, err := d.Collect(ctx, run, e.Snapshot, done)
		if err == nil {
			err = blob.PutJSON(ctx, d.Store, keys.Run(run, errandResults+done.ID), result)
		}
		if err == nil {
			err = d.Catalog.Absorb(ctx, run, []string{done.ID})
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (e *Errand) takeSnapshot(ctx context.Context) (err error) {
	d, run := e.d, &e.Run
	if run.Snapshot != "" {
		e.Snapshot, err = d.Shelf.Get(ctx, run.Repo, run.Snapshot)
		return err
	}
	taken, err := d.Checkout(ctx, e.Request)
	if err != nil {
		return err
	}
	if err := d.Shelf.Put(ctx, run.Repo, taken.Snapshot); err != nil {
		return err
	}
	e.Snapshot, run.Ref, run.Commit, run.Snapshot = taken.Snapshot, cmp.Or(e.Request.Ref, taken.Branch), taken.Commit, taken.Snapshot.ID
	return d.Catalog.SetRunSource(ctx, run.ID, catalog.Source{Ref: run.Ref, Commit: run.Commit, Snapshot: run.Snapshot})
}

// Agent returns the checked result of the script's next agent. If the agent delivered nothing, the
// error is its *task.Failure. The script must return any other error as it is.
//
// Brief is called only to start the agent. Its spec needs no ids, role, snapshot or bundles.
func (e *Errand) Agent(ctx context.Context, role task.Role, brief func() (task.Spec, error)) (task.Result, error) {
	d, run := e.d, e.Run
	e.agents++
	id := fmt.Sprintf("%s%d-%s-%d", run.Kind, run.Number, role, e.agents)
	result, err := blob.GetJSON[task.Result](ctx, d.Store, keys.Run(run.ID, errandResults+id))
	switch {
	case err == nil && result.Failure != nil:
		return result, result.Failure
	case !errors.Is(err, blob.ErrNotFound):
		return result, cmp.Or(err, task.CheckFormat("the result of "+id, result.Format))
	}
	// A specification that is stored already may be in a worker's hands, and must not change.
	spec, err := blob.GetJSON[task.Spec](ctx, d.Store, keys.Task(run.ID, id))
	if errors.Is(err, blob.ErrNotFound) {
		if spec, err = brief(); err == nil {
			spec.Format, spec.Run, spec.ID, spec.Assignment.Role = task.Format, run.ID, id, role
			spec.Repo, spec.RepoName, spec.Snapshot = run.Repo, run.RepoName, run.Snapshot
			spec.Bundles, err = d.Bundles(ctx, run.Repo, e.Snapshot)
		}
	}
	if err == nil {
		err = d.Launch(ctx, run.ID, e.Request, []plan.Launch{{Spec: spec}})
	}
	return result, cmp.Or(err, errAgentPending)
}

// Fit returns the earliest of the files that exist and fit in one pack of at most limit bytes.
func (e *Errand) Fit(files []string, limit int) []string {
	var pack []string
	limit = min(limit, e.Request.PackBytes())
	for _, name := range task.Union(files) {
		file, ok := e.Snapshot.File(name)
		if size := packedSize(file); ok && size <= limit {
			pack, limit = append(pack, name), limit-size
		}
	}
	return pack
}

// packedSize is what a file takes in a prompt, with its heading and line numbers.
func packedSize(file snapshot.File) int { return int(file.Size) + 5*file.Lines + len(file.Path) + 40 }

// settle ends the run as the script's error says, unless an agent can still go on.
func (e *Errand) settle(ctx context.Context, stop error) (ended bool, err error) {
	var failure *task.Failure
	switch code := RefusalCode(stop); {
	case errors.Is(stop, errAgentPending):
		tasks, err := e.d.Catalog.RunTasks(ctx, e.Run.ID)
		if err != nil || len(tasks.Halts) == 0 {
			return false, err
		}
		return true, e.end(ctx, catalog.Incomplete, tasks.Halts[0].Reason, tasks.Halts[0].Code)
	case errors.As(stop, &failure):
		return true, e.end(ctx, catalog.Incomplete, failure.Error(), "")
	case code != "":
		return true, e.end(ctx, catalog.Refused, stop.Error(), code)
	case stop != nil:
		return false, stop
	case e.Shortfall != "":
		return true, e.end(ctx, catalog.Incomplete, e.Shortfall, "")
	}
	return true, e.end(ctx, catalog.Complete, "", "")
}

func (e *Errand) end(ctx context.Context, state catalog.RunState, reason string, halt catalog.Halt) error {
	run, err := e.d.Catalog.Run(ctx, e.Run.ID)
	if err != nil {
		return err
	}
	run.State, run.Reason, run.Halt, run.Ended = state, contract.Plain(reason), halt, catalog.Time{Time: time.Now().UTC()}
	if err := blob.PutJSON(ctx, e.d.Store, keys.Run(run.ID, audit.IndexObject), run); err != nil {
		return err
	}
	return e.d.Catalog.EndRun(ctx, run.ID, run.State, run.Reason, run.Halt, false)
}

// AwaitErrand waits until an errand's agent has ended, or cannot go on.
func (a *Activities) AwaitErrand(ctx context.Context, run string) (Standing, error) {
	defer heartbeat(ctx)()
	_, standing, err := a.d.Wait(ctx, run)
	return standing, err
}
