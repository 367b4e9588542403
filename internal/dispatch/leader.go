package dispatch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/internal/governor"
	"github.com/auditfleet/auditfleet/internal/queue"
)

const (
	// backlog is how many requests may wait to be read. More are dropped, and asked again.
	backlog = 16384
	// longestTick bounds how late a task is offered after its backoff.
	longestTick = 500 * time.Millisecond
)

// leader is one term of leadership.
type leader struct {
	*Dispatcher
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	governor *governor.Governor
	roster   *roster
	lines    *lines

	callsMu sync.Mutex
	calls   map[string]*admission

	// Only the loop in keep uses the rest.
	streamReady bool
	reconnects  uint64
	lastTick    time.Time
	// listening is since when a worker's silence is the worker's own.
	listening time.Time
}

// lead starts a term. Requests are not shared out through a queue group: a deposed leader that is
// frozen would swallow half of them, whereas a request answered twice does no harm.
func (d *Dispatcher) lead(ctx context.Context) (*leader, error) {
	l := &leader{
		Dispatcher: d, governor: governor.New(), roster: newRoster(), lines: newLines(),
		calls: map[string]*admission{}, reconnects: d.cfg.Conn.Stats().Reconnects,
	}
	l.ctx, l.cancel = context.WithCancel(ctx)
	requests := make(chan *nats.Msg, backlog)
	routes := l.routes()
	for subject := range routes {
		subscription, err := d.cfg.Conn.ChanSubscribe(subject, requests)
		if err != nil {
			l.stop()
			return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
		}
		l.running.Go(func() {
			<-l.ctx.Done()
			unsubscribe(subscription)
		})
	}
	l.running.Go(func() { l.serve(routes, requests) })
	l.running.Go(l.keep)
	d.cfg.Logger.Debug("leading", "name", d.name)
	return l, nil
}

func (l *leader) stop() {
	l.cancel()
	l.running.Wait()
}

type route func(*nats.Msg) error

func answer[Req, Reply any](serve func(Req) (Reply, error)) route {
	return func(msg *nats.Msg) error { return queue.Answer(msg, serve) }
}

func (l *leader) routes() map[string]route {
	return map[string]route{
		queue.SubjectClaim:   answer(l.claim),
		queue.SubjectAdmit:   answer(l.admit),
		queue.SubjectStarted: answer(l.started),
		queue.SubjectSettle:  answer(l.settle),
		queue.SubjectEnd:     answer(l.end),
		queue.SubjectBeat:    answer(l.beat),
		queue.SubjectStatus:  answer(l.status),
	}
}

func (l *leader) serve(routes map[string]route, requests <-chan *nats.Msg) {
	for {
		select {
		case <-l.ctx.Done():
			return
		case msg := <-requests:
			l.running.Go(func() { l.warn(l.ctx, "cannot answer on "+msg.Subject, routes[msg.Subject](msg)) })
		}
	}
}

// keep offers tasks whenever something has changed, and at each tick mends what was lost.
func (l *leader) keep() {
	l.upkeep()
	for tick := time.Tick(min(l.pace, longestTick)); ; {
		if l.streamReady && l.cfg.Conn.IsConnected() {
			l.warn(l.ctx, "cannot offer tasks", l.offer())
		}
		select {
		case <-l.ctx.Done():
			return
		case <-l.kick:
		case <-tick:
			l.upkeep()
		}
	}
}

func (l *leader) upkeep() {
	if l.noteOutage(); l.cfg.Conn.IsConnected() {
		l.warn(l.ctx, "cannot mend the queue", l.mendQueue())
	}
	l.warn(l.ctx, "cannot take back leases", l.expire())
	l.warn(l.ctx, "cannot wake parked tasks", l.cfg.Catalog.WakeDue(l.ctx))
	l.warn(l.ctx, "cannot review the calls that wait for money", l.reviewLines())
}

// noteOutage gives every worker a fresh lease timeout after a time in which the leader could not
// have heard it: before the term began, without NATS, or while this process stood still.
func (l *leader) noteOutage() {
	reconnects, now := l.cfg.Conn.Stats().Reconnects, time.Now()
	if reconnects != l.reconnects || !l.cfg.Conn.IsConnected() {
		l.streamReady = false
		l.listening = now
	}
	if now.Sub(l.lastTick) > l.cfg.LeaseTimeout/2 {
		l.listening = now
	}
	if l.listening.Equal(now) {
		l.rollCall()
	}
	l.reconnects, l.lastTick = reconnects, now
}
