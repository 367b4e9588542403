// Package worker takes agent tasks from the queue and runs them. It holds only NATS, S3 and model
// credentials, keeps no state that matters, and writes only below the work prefix.
package worker

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/snapshot/shelf"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Config is what a worker needs. Every field is required.
type Config struct {
	// Name must be unique among live workers.
	Name    string
	Slots   int
	Drain   time.Duration
	Conn    *nats.Conn
	Store   *blob.Store
	Shelf   *shelf.Shelf
	Sandbox *sandbox.Host
	// Getenv supplies model keys.
	Getenv func(string) string
	Logger *slog.Logger
}

type worker struct {
	Config
	prefixes *prefixes
	clients  sync.Map // the JSON of an endpoint to its *provided
}

// Run serves tasks until ctx ends, and then drains.
func Run(ctx context.Context, config Config) error {
	w := &worker{Config: config, prefixes: newPrefixes(config.Store)}
	status := config.Sandbox.Status()
	return queue.Serve(ctx, config.Conn, queue.Worker{Name: config.Name, Slots: config.Slots, Drain: config.Drain, Logger: config.Logger,
		Sandbox: status.Ready, SandboxMissing: status.Missing, Capabilities: config.Sandbox.Capabilities("")}, w.handle)
}

// interruption is an error that says how to leave the task.
type interruption struct{ queue.Ending }

func (interruption) Error() string { return "the task was set aside" }

func (w *worker) handle(ctx context.Context, lease *queue.Lease) queue.Ending {
	result, err := w.work(ctx, lease)
	if errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrCorrupt) {
		result, err = task.Failed(lease.Task, task.WorkerLost, "what the task needs is missing from the object store, or damaged"), nil
	}
	if err == nil {
		result.Model = lease.Endpoint.Model
		err = persist(ctx, w, keys.Result(lease.Run, lease.Task, lease.Epoch), result)
	}
	var stop interruption
	switch {
	case err == nil:
		return queue.Done{}
	case errors.As(err, &stop):
		return stop.Ending
	case !errors.Is(err, queue.ErrReleased) && ctx.Err() == nil:
		w.Logger.Warn("task handed back", "run", lease.Run, "task", lease.Task, "error", err)
	}
	return queue.Release{Reason: contract.Clip(contract.Plain(err.Error()), 300)}
}

func (w *worker) work(ctx context.Context, lease *queue.Lease) (task.Result, error) {
	spec, err := blob.GetJSON[task.Spec](ctx, w.Store, keys.Task(lease.Run, lease.Task))
	if err != nil {
		return task.Result{}, err
	}
	if err := task.CheckFormat("the task", spec.Format); err != nil {
		return task.Result{}, err
	}
	snap, err := w.Shelf.Get(ctx, spec.Repo, spec.Snapshot)
	if err != nil {
		return task.Result{}, err
	}
	caller, err := w.newCaller(ctx, lease)
	if err != nil {
		return task.Result{}, err
	}
	job := agent.Job{Spec: &spec, Snapshot: snap, Sandbox: w.Sandbox, Source: Source(w.Store, &spec, snap), Model: caller, Context: lease.Endpoint.Context()}
	job.Open = func(ctx context.Context, withPack bool) (agent.Opening, error) { return w.open(ctx, job, withPack) }
	if job.Saved, err = caller.resume(ctx); err != nil {
		return task.Result{}, err
	}
	if len(job.Saved) > 0 {
		job.Opening = *job.Saved[0].Opening
		if job.Opening.Prefix, err = w.prefixes.load(ctx, spec.Run, job.Opening.Hash); err != nil {
			return task.Result{}, err
		}
	}
	return agent.Run(ctx, job)
}

func (w *worker) open(ctx context.Context, job agent.Job, withPack bool) (agent.Opening, error) {
	spec := *job.Spec
	if !withPack {
		spec.Pack = nil
	}
	opening, err := w.prefixes.build(ctx, &spec, job.Snapshot)
	if err != nil {
		return opening, err
	}
	var bench string
	if missing := agent.Unavailable(w.Sandbox); missing != "" {
		bench = "There is none (" + missing + "), so do not call `run`. Nothing can be confirmed here."
	} else if spec.Assignment.Role.Runs() {
		bench = w.Sandbox.Describe(ctx, spec.RepoName, job.Source.Bundles)
	}
	opening.Task, err = agent.Task(&spec, bench)
	return opening, err
}

// Source returns what the sandbox needs to run commands on a task's snapshot.
func Source(store *blob.Store, spec *task.Spec, snap *snapshot.Snapshot) sandbox.Source {
	source := sandbox.Source{ID: snap.ID, Repo: spec.RepoName, Extract: snap.Extract}
	for _, bundle := range spec.Bundles {
		key := keys.Bundle(spec.Repo, bundle.Hash)
		source.Bundles = append(source.Bundles, sandbox.Bundle{Key: key + "@" + bundle.Version, Lockfile: bundle.Lockfile,
			Open: func(ctx context.Context) (io.ReadCloser, error) { return store.Reader(ctx, key) }})
	}
	return source
}
