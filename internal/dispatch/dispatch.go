// Package dispatch is the coordinator's side of the task queue. It offers waiting tasks to workers
// as they have room, and answers their claims, admissions, settlements and endings.
//
// Of several coordinators one leads, so that the fleet has one rate governor. Whatever a leader
// keeps in memory it can lose: tasks and money are in the catalog, whose transactions hold every
// cap even while two coordinators believe that they lead.
package dispatch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// DefaultLeaseTimeout is how long a worker or a leader may be silent before it counts as dead.
const DefaultLeaseTimeout = 15 * time.Second

// Policy is the operator's rules for sharing the fleet.
type Policy struct {
	Quotas []catalog.Quota
	// Weights are the teams' shares of workers and rate limits. A team that is not listed has 1.
	Weights map[string]int
}

func (p Policy) weight(team string) int { return max(1, p.Weights[team]) }

// Config holds a Dispatcher's dependencies. Only Catalog and Conn are required.
type Config struct {
	Catalog *catalog.Catalog
	Conn    *nats.Conn
	// Policy is asked for every decision, so it must be quick. Call Kick after it changes.
	Policy func() Policy
	// LeaseTimeout defaults to DefaultLeaseTimeout. Workers beat five times in it.
	LeaseTimeout time.Duration
	// Sole says that there is no other coordinator, so this one need not wait for the term of a
	// crashed predecessor to end.
	Sole     bool
	Observer Observer
	Logger   *slog.Logger
}

// Observer hears what the leader does, for metrics. Any field may be nil, and none may block.
type Observer struct {
	// Admitted is given the time for which the call waited.
	Admitted func(lease catalog.Lease, waited time.Duration)
	// Settled is called once for each call.
	Settled func(call catalog.Call, settlement queue.Settlement)
	// Ended is called when a worker ends a lease or is lost with it.
	Ended func(catalog.Ended)
}

// Dispatcher is safe for concurrent use.
type Dispatcher struct {
	cfg Config
	// name identifies this process as a leader, and as the sender of notices.
	name string
	// pace is the time between beats and renewals, and the longest that a request is held.
	pace time.Duration
	kick chan struct{}

	mu       sync.Mutex
	awaiting map[chan struct{}]string // the run that each call of Await waits for
}

// New returns a dispatcher that does nothing until Run.
func New(cfg Config) *Dispatcher {
	if cfg.Policy == nil {
		cfg.Policy = func() Policy { return Policy{} }
	}
	if cfg.LeaseTimeout <= 0 {
		cfg.LeaseTimeout = DefaultLeaseTimeout
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	host, _ := os.Hostname() // only makes the name easier to read
	return &Dispatcher{
		cfg: cfg, name: host + "-" + rand.Text()[:8], pace: cfg.LeaseTimeout / 5,
		kick: make(chan struct{}, 1), awaiting: map[chan struct{}]string{},
	}
}

// Run leads whenever it can, until ctx ends, and then returns nil. It rides out outages of SQL
// and NATS. Every coordinator runs it, leading or not. Stop the process's own workers first, so
// that their last settlements are heard.
func (d *Dispatcher) Run(ctx context.Context) error {
	defer d.cfg.Catalog.Watch(d.announce)()
	notices, err := d.cfg.Conn.Subscribe(queue.SubjectChanged, d.hear)
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", queue.SubjectChanged, err)
	}
	defer unsubscribe(notices)

	var term *leader
	defer func() { d.resign(ctx, term) }()
	for renew := time.Tick(d.pace); ; {
		leads, err := d.cfg.Catalog.Lead(ctx, d.name, d.cfg.LeaseTimeout, d.cfg.Sole)
		switch {
		case err != nil:
			// A leader stays one: if the catalog is down, nobody else can take over either.
			d.warn(ctx, "cannot renew or take the leadership", err)
		case leads && term == nil:
			if term, err = d.lead(ctx); err != nil {
				return err
			}
		case !leads && term != nil:
			d.cfg.Logger.Warn("another coordinator has taken the leadership")
			term.stop()
			term = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-renew:
		}
	}
}

func (d *Dispatcher) resign(ctx context.Context, term *leader) {
	if term == nil {
		return
	}
	term.stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.pace)
	defer cancel()
	d.warn(ctx, "cannot resign the leadership", d.cfg.Catalog.Resign(ctx, d.name))
}

// Kick makes the leader, wherever it is, look for tasks to offer now. Changes made through the
// dispatcher's Catalog do so by themselves.
func (d *Dispatcher) Kick() { d.announce(catalog.Change{}) }

// notice tells other coordinators of a change. They also poll, so it may be lost.
type notice struct {
	From string `json:"from"`
	Run  string `json:"run,omitempty"`
}

func (d *Dispatcher) announce(change catalog.Change) {
	if change.Revoked {
		d.rollCall()
		return
	}
	d.wake(change.Run)
	if data, err := json.Marshal(notice{From: d.name, Run: change.Run}); err == nil {
		_ = d.cfg.Conn.Publish(queue.SubjectChanged, data) // polling makes up for a lost notice
	}
}

func (d *Dispatcher) hear(msg *nats.Msg) {
	var n notice
	if json.Unmarshal(msg.Data, &n) == nil && n.From != d.name {
		d.wake(n.Run)
	}
}

// wake rouses the leader, and those who await the run, or any run if it is empty.
func (d *Dispatcher) wake(run string) {
	signal(d.kick)
	d.mu.Lock()
	defer d.mu.Unlock()
	for waiter, awaited := range d.awaiting {
		if run == "" || run == awaited {
			signal(waiter)
		}
	}
}

func (d *Dispatcher) rollCall() {
	_ = d.cfg.Conn.Publish(queue.SubjectRollCall, nil) // unasked, workers beat a little later
}

// warn logs an error that the next attempt may not meet, unless the cause is shutting down.
func (d *Dispatcher) warn(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		d.cfg.Logger.Warn(what, "error", err)
	}
}

// signal wakes the reader of a channel with a buffer of one, without waiting for it.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func unsubscribe(subscription *nats.Subscription) {
	_ = subscription.Unsubscribe() // fails only when the connection is closed already
}
