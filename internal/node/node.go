// Package node assembles a coordinator from its configuration. Each store is the external one that
// the configuration names, or else embedded; everything above the clients is the same.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os/user"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/snapshot/shelf"
	"github.com/auditfleet/auditfleet/internal/worker"
	"github.com/auditfleet/auditfleet/workflows"
)

// Mode is how much of a coordinator a command needs.
type Mode int

// The modes.
const (
	// Browse answers questions and steers runs. It starts no agent.
	Browse Mode = iota
	// Work also runs agents, for the runs that this command starts and for no others.
	Work
	// Serve runs everything, until it is stopped.
	Serve
)

// Options say what to start.
type Options struct {
	Mode   Mode
	Config *config.Fleet
	// Dir is the locked data folder. The node closes it.
	Dir    *datadir.Dir
	Getenv func(string) string
	Logger *slog.Logger
	// Observer hears of calls and tasks, for metrics.
	Observer dispatch.Observer
}

// Node is a running coordinator.
type Node struct {
	Options
	Service *fleet.Service
	NATS    *nats.Conn

	current atomic.Pointer[config.Fleet]
	policy  atomic.Pointer[dispatch.Policy]
	closers []func()
}

// Start brings up the stores, the dispatcher, the workflows, the worker and the private socket.
func Start(ctx context.Context, o Options) (*Node, error) {
	n := &Node{Options: o}
	n.Service = &fleet.Service{Serving: o.Mode == Serve, OwnWorker: o.Config.NATS.URL == "",
		Deps: &activities.Deps{Config: n.current.Load, Getenv: o.Getenv, MirrorDir: o.Dir.Path("mirrors"), Logger: o.Logger}}
	n.OnClose(func() { _ = o.Dir.Close() }) // the lock ends with the process anyway
	n.use(o.Config)
	for _, start := range []func(context.Context) error{n.openStores, n.startDispatcher, n.startWorker, n.startWorkflows, n.listen} {
		if err := start(ctx); err != nil {
			n.Close()
			return nil, err
		}
	}
	return n, nil
}

// OnClose adds something to stop. Close stops things in the reverse of the order they were added.
func (n *Node) OnClose(stop func()) { n.closers = append(n.closers, stop) }

// Close drains the worker and stops everything. Runs keep all that they have done.
func (n *Node) Close() {
	for _, stop := range slices.Backward(n.closers) {
		stop()
	}
	n.closers = nil
}

// Go runs a part of the node until Close, which waits for it.
func (n *Node) Go(name string, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil && ctx.Err() == nil {
			n.Logger.Error(name+" stopped", "error", err)
		}
	}()
	n.OnClose(func() { cancel(); <-done })
}

// Reload puts another configuration in force. Stores and the worker keep their settings until a restart.
func (n *Node) Reload(cfg *config.Fleet) {
	n.use(cfg)
	n.Service.Dispatcher.Kick()
}

func (n *Node) use(cfg *config.Fleet) {
	n.current.Store(cfg)
	n.policy.Store(&dispatch.Policy{Quotas: n.Service.Quotas(), Weights: cfg.Weights()})
}

func (n *Node) startDispatcher(ctx context.Context) error {
	s := n.Service
	s.Shelf = shelf.New(s.Store)
	if n.Mode != Serve {
		// Whatever an earlier command left running must not spend money behind this one's back.
		pause := func(ctx context.Context) error { return s.Catalog.PauseAll(ctx, audit.Interrupted) }
		if err := pause(ctx); err != nil {
			return err
		}
		n.OnClose(func() { _ = pause(context.Background()) }) // the next start does it too
	}
	s.Dispatcher = dispatch.New(dispatch.Config{Catalog: s.Catalog, Conn: n.NATS, Policy: func() dispatch.Policy { return *n.policy.Load() },
		LeaseTimeout: n.Config.Worker.LeaseTimeout, Sole: n.sole(), Observer: n.Observer, Logger: n.Logger})
	n.Go("the dispatcher", s.Dispatcher.Run)
	return nil
}

// interruptDrain is how long Ctrl-C waits for calls in flight.
const interruptDrain = 2 * time.Second

// startWorker runs the worker that comes with the embedded queue, and waits until it has reported.
func (n *Node) startWorker(ctx context.Context) error {
	s := n.Service
	if n.Mode == Browse {
		return nil
	}
	if !s.OwnWorker {
		if n.Mode == Work {
			n.awaitWorker(ctx)
		}
		return nil
	}
	settings := n.Config.Sandbox
	settings.Private = append(slices.Clone(settings.Private), n.Dir.Path())
	if settings.Dir == "" {
		settings.Dir = n.Dir.Path("sandbox")
	}
	host := sandbox.New(ctx, settings)
	n.OnClose(func() { _ = host.Close() }) // it only removes caches
	if status := host.Status(); !status.Ready && n.Mode == Serve {
		n.Logger.Warn("no sandbox: the embedded worker confirms nothing", "missing", status.Missing, "remedy", status.Remedy)
	}
	drain := n.Config.Worker.Drain
	if n.Mode != Serve {
		drain = interruptDrain
	}
	n.Go("the worker", func(ctx context.Context) error {
		return worker.Run(ctx, worker.Config{Name: "embedded", Slots: n.Config.Worker.Slots, Drain: drain, Conn: n.NATS,
			Store: s.Store, Shelf: s.Shelf, Sandbox: host, Getenv: n.Getenv, Logger: n.Logger})
	})
	n.awaitWorker(ctx)
	return nil
}

// awaitWorker gives workers a moment to report, so that the first run knows what they can do.
func (n *Node) awaitWorker(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, dispatch.DefaultLeaseTimeout/3)
	defer cancel()
	for ctx.Err() == nil {
		if status, err := n.Service.Dispatcher.Status(ctx); err == nil && len(status.Workers) > 0 {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (n *Node) startWorkflows(ctx context.Context) error {
	n.retryOrphans(ctx)
	return n.Poll(workflows.RunQueue, workflows.Register)
}

// Poll serves a Temporal task queue with the coordinator's activities until Close.
func (n *Node) Poll(queue string, register func(temporalworker.WorkflowRegistry)) error {
	w := temporalworker.New(n.Service.Temporal, queue, temporalworker.Options{
		MaxConcurrentActivityExecutionSize: 10_000, // every open run has one that waits
		StickyScheduleToStartTimeout:       time.Second,
		WorkerStopTimeout:                  50 * time.Millisecond,
	})
	register(w)
	w.RegisterActivity(activities.New(n.Service.Deps))
	if err := w.Start(); err != nil {
		return err
	}
	n.OnClose(w.Stop)
	return nil
}

// listen serves the API to the data folder's owner.
func (n *Node) listen(context.Context) error {
	listener, err := n.Dir.Listen()
	if err != nil {
		return err
	}
	owner := access.Principal{Name: "local", Role: access.Admin, Local: true, Door: access.Socket}
	if account, err := user.Current(); err == nil {
		owner.Name = "local:" + account.Username
	}
	owner.Person = owner.Name
	server := &http.Server{ReadHeaderTimeout: time.Minute,
		Handler: api.Handler(n.Service, func(*http.Request) (access.Principal, error) { return owner, nil })}
	n.Go("the private socket", func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return nil
}
