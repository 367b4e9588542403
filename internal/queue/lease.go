package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/auditfleet/auditfleet/internal/model"
)

// ErrReleased says that the task is no longer this worker's: its epoch is stale, it was paused,
// parked or halted, or the worker is draining. The reason is recorded elsewhere, so the handler
// just returns Release.
var ErrReleased = errors.New("the task was taken back")

// Lease is a worker's sole right to work on a task. Its methods may be called concurrently.
type Lease struct {
	Run  string `json:"run"`
	Task string `json:"task"`
	// Epoch rises with every lease of the task, from 1.
	Epoch    int64          `json:"epoch"`
	Team     string         `json:"team,omitempty"`
	Endpoint model.Endpoint `json:"endpoint"`
	// Interactive is set when a person, not a sweep, started the run.
	Interactive bool `json:"interactive,omitempty"`

	server *server
	holder Holder

	mu     sync.Mutex
	calls  int
	unused []string
}

func (l *Lease) fence() Fence {
	return Fence{Offer: Offer{Run: l.Run, Task: l.Task}, Holder: l.holder, Epoch: l.Epoch}
}

// Admit asks leave for one model call, and returns the id under which to settle it. It blocks
// through rate limits, waits for money, coordinator restarts and NATS outages. A lost reply never
// reserves twice.
func (l *Lease) Admit(ctx context.Context, ask Ask) (callID string, err error) {
	if l.server.draining.Err() != nil {
		return "", ErrReleased
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.server.draining, func() { cancel(ErrReleased) })()

	request := AdmitRequest{Fence: l.fence(), Call: l.nextCall(), Ask: ask}
	for {
		reply, err := insist[AdmitReply](ctx, l.server, SubjectAdmit, request)
		switch {
		case err != nil:
			l.forgo(request.Call)
			if errors.Is(context.Cause(ctx), ErrReleased) {
				return "", ErrReleased
			}
			return "", err
		case reply.Released:
			l.forgo(request.Call)
			return "", ErrReleased
		case reply.Admitted:
			return request.Call, nil
		}
	}
}

// Sleep waits before another call. It returns ErrReleased as soon as the worker drains, since that
// call would not be admitted.
func (l *Lease) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-l.server.draining.Done():
		return ErrReleased
	case <-ctx.Done():
		return ctx.Err()
	}
}

// nextCall makes an id that no other lease can make, even of a database restored from a backup.
func (l *Lease) nextCall() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls++
	return fmt.Sprintf("%s-%d-%d", l.holder.Instance, l.holder.Claim, l.calls)
}

// forgo notes a call that will not be made. It may have been admitted with the reply lost, and
// would then be charged its worst case unless the ending disowned it.
func (l *Lease) forgo(call string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unused = append(l.unused, call)
}

func (l *Lease) unusedCalls() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unused
}

// Started says that the provider has begun to answer the call, so that calls which wait for its
// prefix to be cached may go. It does not block.
func (l *Lease) Started(callID string) {
	if data, err := json.Marshal(StartedNotice{Call: callID}); err == nil {
		_ = l.server.conn.Publish(SubjectStarted, data) // if it is lost, the settlement says as much
	}
}

// Settle records what an admitted call cost. Call it once for each admitted call, whatever came
// of it. It repeats until it is heard, and for a few seconds after ctx has ended, so that a
// cancelled call is still charged what it used.
func (l *Lease) Settle(ctx context.Context, settlement Settlement) error {
	ctx, cancel := outlast(ctx, lastWords)
	defer cancel()
	_, err := insist[struct{}](ctx, l.server, SubjectSettle, settlement)
	return err
}
