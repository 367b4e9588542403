package dispatch_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/queue"
)

func TestDeadWorkersTaskGoesOnElsewhere(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		f.timeout = time.Second
		d := f.start()
		doomed, next := f.puppet(queue.Worker{Name: "doomed", Slots: 1, Drain: time.Minute})
		f.enqueue(catalog.Run{ID: "r"}, 1)
		lost := next()
		f.admit(lost)
		doomed.kill()
		lost.end <- queue.Done{}
		f.worker(queue.Worker{Name: "heir", Slots: 1}, finish)
		_, done := f.drive(d, "r")
		want(t, "result", done[0], catalog.DoneTask{ID: "t0", Epoch: lost.Epoch + 1})
		want(t, "spent", f.run("r").Spent, worst)
		want(t, "calls in flight", f.status(d).Governor[0].InFlight, 0)
	})
}

// The lease timeout is an hour, so only the name can explain the take-over. The earlier process
// lives on, which shows what a stale epoch can still do.
func TestRestartedWorkerSupersedesItself(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		f.timeout = time.Hour
		d := f.start()
		_, nextOld := f.puppet(queue.Worker{Name: "w", Slots: 1})
		f.enqueue(catalog.Run{ID: "r"}, 1)
		stale := nextOld()
		call := f.admit(stale)
		_, nextNew := f.puppet(queue.Worker{Name: "w", Slots: 1})
		fresh := nextNew()
		want(t, "epoch", fresh.Epoch, 2)
		want(t, "spent before the late settlement", f.run("r").Spent, worst)

		if _, err := stale.Admit(f.ctx, ask); !errors.Is(err, queue.ErrReleased) {
			t.Errorf("a stale lease was admitted: %v", err)
		}
		f.must(stale.Settle(f.ctx, settlement(call)))
		want(t, "spent after it", f.run("r").Spent, cost)
		end := queue.EndRequest{Fence: queue.Fence{Offer: queue.Offer{Run: "r", Task: "t0"}, Epoch: 1}, Done: &queue.Done{}}
		_, err := queue.Request[struct{}](f.ctx, f.connect("worker"), queue.SubjectEnd, end)
		f.must(err)
		want(t, "tasks that a stale lease delivered", f.summary("r").Done, 0)

		fresh.end <- queue.Done{}
		_, done := f.drive(d, "r")
		want(t, "epoch of the result", done[0].Epoch, 2)
	})
}

func TestLeaseOutlivesALongCoordinatorOutage(t *testing.T) {
	f := onSQLite(t)
	f.timeout = time.Second
	_, stop := f.coordinator(f.catalog, true)
	_, next := f.puppet(queue.Worker{Name: "w", Slots: 1})
	f.enqueue(catalog.Run{ID: "r"}, 1)
	lease := next()
	call := f.admit(lease)
	stop()
	settled := make(chan error)
	go func() { settled <- lease.Settle(f.ctx, settlement(call)) }()
	time.Sleep(f.timeout * 3 / 2)
	d := f.start()
	f.must(<-settled)
	f.must(lease.Settle(f.ctx, settlement(f.admit(lease))))
	lease.end <- queue.Done{}
	_, done := f.drive(d, "r")
	want(t, "epoch", done[0].Epoch, 1)
	want(t, "spent", f.run("r").Spent, 2*cost)
}

func TestFollowerAwaitsAndTakesOver(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		f.timeout = 2 * time.Second
		leader, stop := f.coordinator(catalogtest.Open(t, f.dsn), false)
		f.eventually("a leader", func() bool { return f.status(leader).Leader != "" })
		first := f.status(leader).Leader
		follower, _ := f.coordinator(f.catalog, false)
		f.worker(queue.Worker{Name: "w", Slots: 2, Capabilities: []string{"go"}}, finish)
		f.enqueue(catalog.Run{ID: "before"}, 5)
		_, done := f.drive(follower, "before")
		want(t, "done tasks", len(done), 5)
		status := f.status(follower)
		want(t, "leader", status.Leader, first)
		want(t, "capability", status.Workers[0].Capabilities[0], "go")

		stop()
		f.enqueue(catalog.Run{ID: "after"}, 5)
		_, done = f.drive(follower, "after")
		want(t, "done tasks after the change", len(done), 5)
	})
}

func TestWorkSurvivesTheLossOfTheQueue(t *testing.T) {
	faults := map[string]func(*fleet, jetstream.JetStream){
		"stream deleted": func(f *fleet, js jetstream.JetStream) { f.must(js.DeleteStream(f.ctx, queue.Stream)) },
		"consumer deleted": func(f *fleet, js jetstream.JetStream) {
			f.must(js.DeleteConsumer(f.ctx, queue.Stream, string(queue.Plain)))
		},
		"NATS restarted": func(f *fleet, _ jetstream.JetStream) { f.stopNATS(); f.startNATS() },
	}
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			f := onSQLite(t)
			f.timeout = 2 * time.Second
			d := f.start()
			js, err := jetstream.New(f.connect("coordinator"))
			f.must(err)
			var bill atomic.Int64
			f.worker(queue.Worker{Name: "w", Slots: 4}, agent(2, &bill))
			f.enqueue(catalog.Run{ID: "r"}, 60)
			f.eventually("work", func() bool { return bill.Load() > 0 })
			fault(f, js)
			f.enqueue(catalog.Run{ID: "r"}, 70)
			_, done := f.drive(d, "r")
			want(t, "done tasks", len(done), 70)
			want(t, "bill", bill.Load(), 140*cost)
			want(t, "spent", f.run("r").Spent, 140*cost)
		})
	}
}

// A worker that beats and never pulls keeps the offers in the stream until they are wiped.
func TestWipedOffersAreMadeAgain(t *testing.T) {
	f := onSQLite(t)
	f.timeout = 2 * time.Second
	d := f.start()
	conn := f.connect("coordinator")
	js, err := jetstream.New(conn)
	f.must(err)
	f.enqueue(catalog.Run{ID: "r"}, 3)
	var stream jetstream.Stream
	f.eventually("three offers", func() bool {
		_, _ = queue.Request[queue.BeatReply](f.ctx, conn, queue.SubjectBeat, queue.Beat{Worker: "idle", Instance: "0", Slots: 3})
		stream, err = js.Stream(f.ctx, queue.Stream)
		return err == nil && stream.CachedInfo().State.Msgs >= 3
	})
	f.must(stream.Purge(f.ctx))
	f.worker(queue.Worker{Name: "w", Slots: 3}, finish)
	_, done := f.drive(d, "r")
	want(t, "done tasks", len(done), 3)
}

// Every offer and every request reaches its reader twice.
func TestDuplicatesAreHarmless(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		d := f.start()
		echo, err := queue.Connect(queue.Config{URL: f.nats.ClientURL()}, nats.UserInfo("coordinator", "dummy"), nats.NoEcho())
		f.must(err)
		t.Cleanup(echo.Close)
		var repeated, bill atomic.Int64
		for _, subject := range []string{queue.Plain.Subject(), queue.SubjectClaim, queue.SubjectAdmit, queue.SubjectSettle, queue.SubjectEnd} {
			_, err := echo.Subscribe(subject, func(msg *nats.Msg) {
				if echo.Publish(msg.Subject, msg.Data) == nil {
					repeated.Add(1)
				}
			})
			f.must(err)
		}
		f.must(echo.Flush())
		f.eventually("a leader", func() bool { return f.status(d).Leader != "" })
		f.worker(queue.Worker{Name: "w", Slots: 8}, agent(2, &bill))
		f.enqueue(catalog.Run{ID: "r"}, 30)
		_, done := f.drive(d, "r")
		want(t, "done tasks", len(done), 30)
		want(t, "bill", bill.Load(), 60*cost)
		want(t, "spent", f.run("r").Spent, 60*cost)
		f.eventually("every repeat", func() bool { return repeated.Load() >= 30*7 })
	})
}

func TestPanicCostsOneAttempt(t *testing.T) {
	f := onSQLite(t)
	d := f.start()
	conn := f.connect("worker")
	var log strings.Builder
	stop := f.background(func(ctx context.Context) {
		w := queue.Worker{Name: "w", Slots: 1, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		if err := queue.Serve(ctx, conn, w, func(_ context.Context, lease *queue.Lease) queue.Ending {
			if lease.Epoch == 1 {
				panic("planted")
			}
			return queue.Done{}
		}); err != nil {
			t.Error(err)
		}
	})
	f.enqueue(catalog.Run{ID: "r"}, 1)
	_, done := f.drive(d, "r")
	want(t, "result", done[0], catalog.DoneTask{ID: "t0", Epoch: 2})
	stop()
	want(t, "panic logged", strings.Contains(log.String(), "planted"), true)
}

func TestWorkerCannotPublishTasksOrHearRequests(t *testing.T) {
	f := onSQLite(t)
	attempts := map[string]func(*nats.Conn) error{
		"publish a task":    func(c *nats.Conn) error { return c.Publish(queue.Plain.Subject(), nil) },
		"delete the stream": func(c *nats.Conn) error { return c.Publish("$JS.API.STREAM.DELETE."+queue.Stream, nil) },
		"hear admissions":   func(c *nats.Conn) error { _, err := c.SubscribeSync(queue.SubjectAdmit); return err },
	}
	for name, attempt := range attempts {
		conn := f.connect("worker")
		f.must(attempt(conn))
		f.must(conn.Flush())
		if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) {
			t.Errorf("a worker could %s: %v", name, err)
		}
	}
}
