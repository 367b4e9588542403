package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/auditfleet/auditfleet/internal/agent"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/journal"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/model/provider"
	"github.com/auditfleet/auditfleet/internal/queue"
	"github.com/auditfleet/auditfleet/internal/task"
)

// savingGrace is how long a worker that has been told to stop still tries to save what is paid for.
const savingGrace = 5 * time.Second

// provided is the one client of an endpoint.
type provided struct {
	mu     sync.Mutex
	client model.Client
	// answered is set once the endpoint has been reached: from then on, silence is an outage.
	answered atomic.Bool
}

// caller makes one task's model calls: each admitted, sent, saved and settled, in that order.
type caller struct {
	*provided
	lease  *queue.Lease
	worker *worker
	// previous is the key of the last saved turn, and saved the number that this lease has saved.
	previous string
	saved    int
}

func (w *worker) newCaller(ctx context.Context, lease *queue.Lease) (*caller, error) {
	name, err := json.Marshal(lease.Endpoint)
	if err != nil {
		return nil, err
	}
	entry, _ := w.clients.LoadOrStore(string(name), &provided{})
	p := entry.(*provided)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.client == nil {
		if p.client, err = provider.New(context.WithoutCancel(ctx), lease.Endpoint, w.Getenv); err != nil {
			return nil, interruption{queue.Halt{Code: queue.KeyRejected, Reason: "worker " + w.Name + ": " + err.Error()}}
		}
	}
	return &caller{provided: p, lease: lease, worker: w}, nil
}

// resume returns the turns that earlier leases saved. Another model cannot take over a
// conversation, so a successor starts its own.
func (c *caller) resume(ctx context.Context) ([]agent.Turn, error) {
	if c.lease.Epoch == 1 {
		return nil, nil
	}
	entries, err := journal.Load(ctx, c.worker.Store, c.lease.Run, c.lease.Task)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	last := entries[len(entries)-1]
	// Its worker may have died between saving and settling. A catalog that was restored from a backup
	// refuses a call that it never knew.
	if err := c.lease.Settle(ctx, settlement(last.Call, last.Reply)); err != nil && !errors.Is(err, queue.ErrRefused) {
		return nil, err
	}
	if last.Model != c.lease.Endpoint.Model {
		return nil, nil
	}
	c.previous = last.Key
	turns := make([]agent.Turn, len(entries))
	for i, entry := range entries {
		turns[i] = entry.Turn
	}
	return turns, nil
}

// Call owns the short retries. Longer waits become an interruption.
func (c *caller) Call(ctx context.Context, request model.Request, size agent.Size, turn agent.Turn) (model.Reply, error) {
	request.Team, request.Run = c.lease.Team, c.lease.Run
	ask := queue.Ask{PromptBound: size.Bound, Prompt: size.Prompt, Cached: size.Cached, Prefix: size.Prefix,
		MaxOutput: int64(c.lease.Endpoint.MaxOutput()), Running: turn.Opening == nil}
	var tries retries
	for {
		call, err := c.lease.Admit(ctx, ask)
		if err != nil {
			return model.Reply{}, err
		}
		request.OnStart = func() { c.lease.Started(call) }
		reply, outcome, failure := c.send(ctx, call, request)
		usable := failure == nil && reply.Stop != model.StopResend
		if usable {
			turn.Reply = reply
			err = c.save(ctx, call, turn)
		}
		if err = errors.Join(err, c.lease.Settle(ctx, outcome)); usable || err != nil {
			return reply, err
		}
		wait, err := tries.next(reply, failure, c.lease.Interactive && !ask.Running && !c.answered.Load())
		if err = cmp.Or(ctx.Err(), err); err == nil {
			err = c.lease.Sleep(ctx, wait)
		}
		if err != nil {
			return model.Reply{}, err
		}
	}
}

// send makes one attempt. An error that only concerns this conversation comes back as a reply
// with the matching stop, so that it is saved like one and never sent again.
func (c *caller) send(ctx context.Context, call string, request model.Request) (model.Reply, queue.Settlement, *model.Error) {
	reply, err := c.client.Send(ctx, request)
	if err == nil {
		c.answered.Store(true)
		return reply, settlement(call, reply), nil
	}
	failure := &model.Error{Class: model.Overloaded, Message: "the call was cancelled", Billed: true}
	outcome := queue.Settlement{Call: call, Billed: true, Class: model.BadRequest}
	if errors.As(err, &failure) {
		outcome = queue.Settlement{Call: call, Usage: failure.Usage, UsageKnown: failure.UsageKnown, Billed: failure.Billed,
			RequestID: failure.RequestID, Rate: failure.Rate, Class: failure.Class, RetryAfter: failure.RetryAfter}
	}
	if failure.Class != model.Unreachable {
		c.answered.Store(true)
	}
	free := model.Reply{UsageKnown: !failure.Billed}
	switch failure.Class {
	case model.TooBig:
		free.Stop = model.StopOverflow
		return free, outcome, nil
	case model.Refused:
		free.Stop, free.Refusal = model.StopRefused, failure.Message
		return free, outcome, nil
	}
	return model.Reply{}, outcome, failure
}

func settlement(call string, reply model.Reply) queue.Settlement {
	return queue.Settlement{Call: call, Usage: reply.Usage, UsageKnown: reply.UsageKnown, Billed: true, RequestID: reply.RequestID, Rate: reply.Rate}
}

func (c *caller) save(ctx context.Context, call string, turn agent.Turn) error {
	c.saved++
	key := keys.Turn(c.lease.Run, c.lease.Task, c.lease.Epoch, c.saved)
	entry := journal.Entry{Format: task.Format, Previous: c.previous, Call: call, Model: c.lease.Endpoint.Model, Turn: turn}
	c.previous = key
	return persist(ctx, c.worker, key, entry)
}

// persist stores something that has been paid for. It outlasts an outage of the store, and the
// end of ctx by savingGrace.
func persist[T any](ctx context.Context, w *worker, key string, value T) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(savingGrace, cancel) })()
	for attempt := 0; ; attempt++ {
		err := blob.PutJSON(lasting, w.Store, key, value)
		if err == nil || lasting.Err() != nil {
			return err
		}
		if attempt == 0 {
			w.Logger.Warn("cannot save paid work; holding it, and trying again", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-lasting.Done():
		}
	}
}
