package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Worker describes a process that runs tasks.
type Worker struct {
	// Name must be unique among live workers. When a worker starts, the leases of earlier
	// processes of the same name are taken back at once.
	Name string
	// Slots is how many tasks it runs at a time.
	Slots   int
	Sandbox bool
	// SandboxMissing says why there is no sandbox.
	SandboxMissing string
	// Capabilities are shown to operators: the toolchains in the sandbox, for example.
	Capabilities []string
	// Drain is how long calls in flight get to finish when the worker stops.
	Drain  time.Duration
	Logger *slog.Logger
}

const (
	// lastWords is how long a settlement or an ending is repeated after the work was cancelled.
	lastWords = 3 * time.Second
	// pullWait bounds how long a pull that a restarted NATS has forgotten leaves slots idle.
	pullWait = 2 * time.Second
)

type server struct {
	Worker
	conn     *nats.Conn
	instance string
	handle   func(context.Context, *Lease) Ending

	// These end one after another: when the worker is told to stop, when Drain has passed, and
	// when it gives up reporting.
	draining, working, reporting context.Context

	every atomic.Int64  // the coordinator's pace, as a time.Duration
	freed chan struct{} // signalled when a slot becomes free
	tasks sync.WaitGroup

	mu        sync.Mutex
	lastClaim int64
	// claims has an entry for each busy slot. It is nil until the lease is granted.
	claims map[int64]context.CancelCauseFunc
}

// Serve runs handle on tasks from the queue, at most w.Slots at a time, until ctx ends or conn is
// closed. A handler's context is cancelled, with ErrReleased as its cause, when its lease is lost.
//
// When ctx ends, the worker drains: it takes no new task, Admit returns ErrReleased, handlers get
// w.Drain to return before they are cancelled, and unfinished tasks are handed back. Serve then
// returns nil.
func Serve(ctx context.Context, conn *nats.Conn, w Worker, handle func(context.Context, *Lease) Ending) error {
	if w.Name == "" || w.Slots < 1 {
		return errors.New("a worker needs a name and at least one slot")
	}
	if w.Logger == nil {
		w.Logger = slog.New(slog.DiscardHandler)
	}
	s := &server{
		Worker: w, conn: conn, handle: handle,
		instance: fmt.Sprintf("%016x%s", time.Now().UnixNano(), rand.Text()[:8]),
		freed:    make(chan struct{}, 1),
		claims:   map[int64]context.CancelCauseFunc{},
	}
	s.every.Store(int64(firstPace))
	var drain, stopWork, stopReports context.CancelFunc
	s.draining, drain = context.WithCancel(ctx)
	defer drain()
	s.working, stopWork = outlast(s.draining, w.Drain)
	defer stopWork()
	s.reporting, stopReports = outlast(s.working, lastWords)
	defer stopReports()

	stopBeating, err := s.startBeating()
	if err != nil {
		return err
	}
	defer stopBeating()
	err = s.pull()
	drain()
	s.tasks.Wait()
	return err
}

// pull takes offers as slots are free. The stream and its consumers are the coordinator's to
// make, so their absence is waited out like any other outage.
func (s *server) pull() error {
	js, err := jetstream.New(s.conn)
	if err != nil {
		return err
	}
	var consumer jetstream.Consumer
	pause, misses := firstPause, 0
	for s.awaitSlot() {
		if s.conn.IsClosed() {
			return fmt.Errorf("worker %s: %w", s.Name, nats.ErrConnectionClosed)
		}
		if consumer, err = s.fetch(js, consumer); err == nil {
			pause, misses = firstPause, 0
			continue
		}
		if misses++; misses == missesToWarn {
			s.Logger.Warn("cannot pull tasks; check the NATS user's permissions", "error", err, "nats", s.conn.LastError())
		}
		sleep(s.draining, pause)
		pause = min(2*pause, lastPause)
	}
	return nil
}

// fetch makes one pull, and returns the consumer to use for the next: nil to look it up again.
func (s *server) fetch(js jetstream.JetStream, consumer jetstream.Consumer) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(s.draining, pullWait)
	defer cancel()
	if consumer == nil {
		return js.Consumer(ctx, Stream, string(PoolOf(s.Sandbox)))
	}
	batch, err := consumer.Fetch(s.freeSlots(), jetstream.FetchContext(ctx))
	if err != nil {
		return nil, err
	}
	for msg := range batch.Messages() {
		s.take(msg)
	}
	if err := batch.Error(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	return consumer, nil
}

func (s *server) freeSlots() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Slots - len(s.claims)
}

// awaitSlot reports false when the worker is draining.
func (s *server) awaitSlot() bool {
	for s.freeSlots() == 0 && s.draining.Err() == nil {
		select {
		case <-s.freed:
		case <-s.draining.Done():
		}
	}
	return s.draining.Err() == nil
}

// take starts work on an offer. It is acknowledged at once, because the coordinator offers again
// any task that nobody claims.
func (s *server) take(msg jetstream.Msg) {
	_ = msg.Ack() // if this is lost, the offer comes again and its claim is refused
	var offer Offer
	if err := json.Unmarshal(msg.Data(), &offer); err != nil {
		s.Logger.Warn("dropped a message that is no task", "error", err)
		return
	}
	s.mu.Lock()
	s.lastClaim++
	holder := Holder{Worker: s.Name, Instance: s.instance, Claim: s.lastClaim}
	s.claims[holder.Claim] = nil
	s.mu.Unlock()
	s.tasks.Go(func() {
		defer s.free(holder.Claim)
		if err := s.work(offer, holder); err != nil {
			s.Logger.Warn("task left for the coordinator to take back", "run", offer.Run, "task", offer.Task, "error", err)
		}
	})
}

func (s *server) free(claim int64) {
	s.mu.Lock()
	delete(s.claims, claim)
	s.mu.Unlock()
	signal(s.freed)
}

func (s *server) work(offer Offer, holder Holder) error {
	claim := ClaimRequest{Offer: offer, Holder: holder, Pool: PoolOf(s.Sandbox)}
	reply, err := insist[ClaimReply](s.draining, s, SubjectClaim, claim)
	if err != nil || reply.Lease == nil {
		return err
	}
	lease := reply.Lease
	lease.server, lease.holder = s, holder
	ctx, cancel := context.WithCancelCause(s.working)
	defer cancel(nil)
	s.mu.Lock()
	s.claims[holder.Claim] = cancel
	s.mu.Unlock()

	end := s.run(ctx, lease)
	end.Fence, end.Unused = lease.fence(), lease.unusedCalls()
	_, err = insist[struct{}](s.reporting, s, SubjectEnd, end)
	return err
}

// run calls the handler. A panic costs one task its attempt, not every other task its worker.
func (s *server) run(ctx context.Context, lease *Lease) (end EndRequest) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Logger.Error("task panicked", "run", lease.Run, "task", lease.Task, "panic", cause, "stack", string(debug.Stack()))
			end = EndRequest{Crashed: true}
		}
	}()
	ending := s.handle(ctx, lease)
	if ending == nil {
		ending = Release{}
	}
	ending.fill(&end)
	if s.draining.Err() != nil {
		end.Release = nil
	}
	return end
}

// signal wakes the reader of a channel with a buffer of one, without waiting for it.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
