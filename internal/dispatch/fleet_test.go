package dispatch_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// A token of this endpoint costs one model.USD. Its rate limit is out of reach.
var endpoint = model.Endpoint{
	Model: "compatible/test", BaseURL: "http://127.0.0.1:1",
	Prices: &model.Price{Input: 1e6, Output: 1e6, CacheWrite: 1e6},
	Limits: model.Limits{Requests: 6e6},
}

// Every call in these tests has this worst case and, once settled, this cost.
const worst, cost = 1000, 400

var ask = queue.Ask{PromptBound: 600, Prompt: 300, MaxOutput: 400}

func settlement(call string) queue.Settlement {
	return queue.Settlement{Call: call, Usage: model.Usage{Input: 300, Output: 100}, UsageKnown: true, Billed: true}
}

// fleet is a NATS server on loopback and a database. Its workers have only WorkerPermissions.
type fleet struct {
	t       testing.TB
	ctx     context.Context
	dsn     string
	catalog *catalog.Catalog
	nats    *server.Server
	options server.Options
	policy  dispatch.Policy
	timeout time.Duration
}

func newFleet(t testing.TB, dsn string) *fleet {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	publish, subscribe := queue.WorkerPermissions()
	f := &fleet{t: t, ctx: ctx, dsn: dsn, catalog: catalogtest.Open(t, dsn), options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
		Users: []*server.User{
			{Username: "coordinator", Password: "dummy"},
			{Username: "worker", Password: "dummy", Permissions: &server.Permissions{
				Publish: &server.SubjectPermission{Allow: publish}, Subscribe: &server.SubjectPermission{Allow: subscribe},
			}},
		},
	}}
	f.startNATS()
	t.Cleanup(f.stopNATS)
	return f
}

// each runs a test on both databases.
func each(t *testing.T, test func(*testing.T, *fleet)) {
	t.Parallel()
	catalogtest.EachDSN(t, func(t *testing.T, dsn string) {
		t.Parallel()
		test(t, newFleet(t, dsn))
	})
}

// onSQLite runs a test whose subject is not the database.
func onSQLite(t testing.TB) *fleet {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	return newFleet(t, t.TempDir()+"/catalog.db")
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) startNATS() {
	var err error
	f.nats, err = server.NewServer(f.options.Clone())
	f.must(err)
	if f.nats.Start(); !f.nats.ReadyForConnections(time.Minute) {
		f.t.Fatal("NATS did not start")
	}
	f.options.Port = f.nats.Addr().(*net.TCPAddr).Port
}

func (f *fleet) stopNATS() {
	f.nats.Shutdown()
	f.nats.WaitForShutdown()
}

func (f *fleet) connect(user string) *nats.Conn {
	conn, err := queue.Connect(queue.Config{URL: f.nats.ClientURL()}, nats.UserInfo(user, "dummy"))
	f.must(err)
	f.t.Cleanup(conn.Close)
	return conn
}

// background runs until stop is called or the test ends.
func (f *fleet) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *fleet) logger() *slog.Logger { return slog.New(slog.NewTextHandler(f.t.Output(), nil)) }

func (f *fleet) coordinator(c *catalog.Catalog, sole bool) (*dispatch.Dispatcher, func()) {
	d := dispatch.New(dispatch.Config{
		Catalog: c, Conn: f.connect("coordinator"), Sole: sole, LeaseTimeout: f.timeout, Logger: f.logger(),
		Policy: func() dispatch.Policy { return f.policy },
	})
	return d, f.background(func(ctx context.Context) {
		if err := d.Run(ctx); err != nil {
			f.t.Error(err)
		}
	})
}

func (f *fleet) start() *dispatch.Dispatcher {
	d, _ := f.coordinator(f.catalog, true)
	return d
}

type handler = func(context.Context, *queue.Lease) queue.Ending

type worker struct {
	conn *nats.Conn
	stop func()
}

// kill leaves the worker no way to say anything.
func (w worker) kill() { w.conn.Close() }

func (f *fleet) worker(w queue.Worker, handle handler) worker {
	conn := f.connect("worker")
	w.Logger = f.logger()
	return worker{conn, f.background(func(ctx context.Context) {
		if err := queue.Serve(ctx, conn, w, handle); err != nil && !conn.IsClosed() {
			f.t.Error(err)
		}
		if err := conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
			f.t.Error(err)
		}
	})}
}

// agent makes a number of calls for each task, and adds what they cost to bill.
func agent(turns int, bill *atomic.Int64) handler {
	return func(ctx context.Context, lease *queue.Lease) queue.Ending {
		for turn := range turns {
			ask := ask
			ask.Running = turn > 0
			call, err := lease.Admit(ctx, ask)
			if err != nil {
				return queue.Release{}
			}
			bill.Add(cost)
			lease.Started(call)
			if err := lease.Settle(ctx, settlement(call)); err != nil {
				return queue.Release{}
			}
		}
		return queue.Done{}
	}
}

func finish(context.Context, *queue.Lease) queue.Ending { return queue.Done{} }

// held is a lease whose handler waits for the test to end it.
type held struct {
	*queue.Lease
	ctx context.Context
	end chan queue.Ending
}

// puppet is a worker that hands its leases to the test.
func (f *fleet) puppet(w queue.Worker) (worker, func() held) {
	leases := make(chan held, 1000)
	return f.worker(w, func(ctx context.Context, lease *queue.Lease) queue.Ending {
			h := held{lease, ctx, make(chan queue.Ending, 1)}
			leases <- h
			select {
			case ending := <-h.end:
				return ending
			case <-ctx.Done():
				return queue.Release{}
			}
		}), func() held {
			f.t.Helper()
			select {
			case h := <-leases:
				return h
			case <-f.ctx.Done():
				f.t.Fatal("no task reached the worker")
				return held{}
			}
		}
}

func (f *fleet) admit(h held) string {
	f.t.Helper()
	call, err := h.Admit(f.ctx, ask)
	f.must(err)
	return call
}

func (f *fleet) wantReleased(h held) {
	f.t.Helper()
	if call, err := h.Admit(f.ctx, ask); !errors.Is(err, queue.ErrReleased) {
		f.t.Fatalf("Admit = %q, %v; want ErrReleased", call, err)
	}
	h.end <- queue.Release{}
}

// enqueue starts a person's run, unless it says otherwise, with n tasks.
func (f *fleet) enqueue(run catalog.Run, n int, adjust ...func(int, *catalog.Task)) {
	f.t.Helper()
	run.Kind, run.Repo, run.Origin = "audit", run.ID, cmp.Or(run.Origin, catalog.FromPerson)
	_, err := f.catalog.CreateRun(f.ctx, run, nil)
	f.must(err)
	tasks := make([]catalog.Task, n)
	for i := range tasks {
		tasks[i] = catalog.Task{ID: fmt.Sprint("t", i), Role: "hunter", Endpoint: endpoint, Rank: i}
		for _, change := range adjust {
			change(i, &tasks[i])
		}
	}
	f.must(f.catalog.Enqueue(f.ctx, run.ID, tasks))
}

// drive does what a workflow does, until no task can run. It returns the done tasks as well.
func (f *fleet) drive(d *dispatch.Dispatcher, run string) (catalog.TaskSummary, []catalog.DoneTask) {
	f.t.Helper()
	var done []catalog.DoneTask
	for {
		summary, err := d.Await(f.ctx, run)
		if err != nil {
			f.t.Fatalf("%v, with the tasks at %+v", err, summary)
		}
		var ids []string
		for _, task := range summary.Unabsorbed {
			ids, done = append(ids, task.ID), append(done, task)
		}
		f.must(f.catalog.Absorb(f.ctx, run, ids))
		if summary.Runnable() == 0 {
			return summary, done
		}
	}
}

func (f *fleet) run(id string) catalog.Run {
	f.t.Helper()
	run, err := f.catalog.Run(f.ctx, id)
	f.must(err)
	return run
}

func (f *fleet) summary(run string) catalog.TaskSummary {
	f.t.Helper()
	summary, err := f.catalog.RunTasks(f.ctx, run)
	f.must(err)
	return summary
}

func (f *fleet) status(d *dispatch.Dispatcher) dispatch.Status {
	f.t.Helper()
	status, err := d.Status(f.ctx)
	f.must(err)
	return status
}

func (f *fleet) eventually(what string, holds func() bool) {
	f.t.Helper()
	for !holds() {
		if time.Sleep(5 * time.Millisecond); f.ctx.Err() != nil {
			f.t.Fatal("never saw: " + what)
		}
	}
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
