package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// firstPace is the time between beats until a coordinator has set one.
	firstPace = 500 * time.Millisecond
	// slack is how much longer than the coordinator holds a request the worker waits for a reply.
	slack = 2 * time.Second
	// goodbyeWait bounds the last beat, which only spares the coordinator a lease timeout.
	goodbyeWait = time.Second
)

func (s *server) patience() time.Duration { return time.Duration(s.every.Load()) + slack }

// startBeating beats at the coordinator's pace, at each roll call and when draining begins. The
// function that it returns stops that and says goodbye.
func (s *server) startBeating() (stop func(), err error) {
	now := make(chan struct{}, 1)
	rollCall, err := s.conn.Subscribe(SubjectRollCall, func(*nats.Msg) { signal(now) })
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", SubjectRollCall, err)
	}
	context.AfterFunc(s.draining, func() { signal(now) })
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.keepBeating(ctx, now)
	}()
	return func() {
		_ = rollCall.Unsubscribe() // fails only when the connection is closed already
		cancel()
		<-stopped
		last := s.describe()
		last.Gone = true
		_ = s.beat(context.Background(), last, goodbyeWait) // unheard, the worker times out instead
	}, nil
}

func (s *server) keepBeating(ctx context.Context, now <-chan struct{}) {
	heard, misses := time.Now(), 0
	for ctx.Err() == nil {
		began := time.Now()
		// A beat whose reply is lost must not hold up the next one.
		err := s.beat(ctx, s.describe(), max(time.Duration(s.every.Load()), firstPace))
		if err == nil {
			if misses >= missesToWarn {
				s.Logger.Info("the coordinator answers again", "after", time.Since(heard).Round(time.Second))
			}
			heard, misses = time.Now(), 0
		} else if misses++; misses == missesToWarn && ctx.Err() == nil {
			s.Logger.Warn("no coordinator answers; check that one of the same version uses this NATS account", "error", err, "nats", s.conn.LastError())
		}
		select {
		case <-ctx.Done():
		case <-now:
		case <-time.After(time.Duration(s.every.Load()) - time.Since(began)):
		}
	}
}

// missesToWarn keeps a coordinator's start or restart out of the log.
const missesToWarn = 10

// beat reports to the coordinator, and cancels the handlers whose leases it calls stale.
func (s *server) beat(ctx context.Context, beat Beat, wait time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	reply, err := Request[BeatReply](ctx, s.conn, SubjectBeat, beat)
	if err != nil {
		return err
	}
	if reply.Every > 0 {
		s.every.Store(int64(reply.Every))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, claim := range reply.Stale {
		if cancel := s.claims[claim]; cancel != nil {
			cancel(ErrReleased)
		}
	}
	return nil
}

func (s *server) describe() Beat {
	s.mu.Lock()
	defer s.mu.Unlock()
	beat := Beat{
		Worker: s.Name, Instance: s.instance, Slots: s.Slots,
		Sandbox: s.Sandbox, SandboxMissing: s.SandboxMissing, Capabilities: s.Capabilities,
		Draining: s.draining.Err() != nil, Decided: s.lastClaim + 1,
	}
	for claim, cancel := range s.claims {
		if cancel == nil {
			beat.Decided = min(beat.Decided, claim)
		} else {
			beat.Leases = append(beat.Leases, claim)
		}
	}
	return beat
}
