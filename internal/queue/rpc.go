package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrRefused marks a request that would get the same error however often it were repeated.
var ErrRefused = errors.New("the coordinator refused the request")

type envelope[T any] struct {
	Value   T      `json:"value"`
	Error   string `json:"error,omitempty"`
	Refused bool   `json:"refused,omitempty"`
}

// Request makes one request, and waits for its reply until ctx ends.
func Request[Reply any](ctx context.Context, conn *nats.Conn, subject string, request any) (Reply, error) {
	var reply envelope[Reply]
	data, err := json.Marshal(request)
	if err != nil {
		return reply.Value, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	msg, err := conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return reply.Value, err
	}
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		return reply.Value, fmt.Errorf("reply on %s: %w", subject, err)
	}
	switch {
	case reply.Refused:
		return reply.Value, fmt.Errorf("%w: %s", ErrRefused, reply.Error)
	case reply.Error != "":
		return reply.Value, errors.New(reply.Error)
	}
	return reply.Value, nil
}

// Answer decodes a request, passes it to serve and sends the reply, if one is wanted. The asker
// repeats its request after any error that is not ErrRefused. Answer returns serve's error.
func Answer[Req, Reply any](msg *nats.Msg, serve func(Req) (Reply, error)) error {
	var request Req
	var reply envelope[Reply]
	err := json.Unmarshal(msg.Data, &request)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	} else {
		reply.Value, err = serve(request)
	}
	if err != nil {
		reply.Error, reply.Refused = err.Error(), errors.Is(err, ErrRefused)
	}
	if msg.Reply == "" {
		return err
	}
	data, encodeErr := json.Marshal(reply)
	if encodeErr != nil {
		return encodeErr
	}
	_ = msg.Respond(data) // a reply that is lost is asked for again
	return err
}

// insist repeats a request until it is answered or refused, or ctx ends.
func insist[Reply any](ctx context.Context, s *server, subject string, request any) (Reply, error) {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		attempt, cancel := context.WithTimeout(ctx, s.patience())
		reply, err := Request[Reply](attempt, s.conn, subject, request)
		cancel()
		if err == nil || errors.Is(err, ErrRefused) || errors.Is(err, nats.ErrConnectionClosed) {
			return reply, err
		}
		if !sleep(ctx, pause) {
			return reply, fmt.Errorf("no answer from the coordinator (%w): %w", err, ctx.Err())
		}
	}
}

// Retries start quickly, for a coordinator that is just starting, and slow to a rate at which a
// thousand agents do not swamp one that has come back.
const (
	firstPause = 20 * time.Millisecond
	lastPause  = time.Second
)

// sleep waits for between half of d and all of it, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d/2 + rand.N(d/2)):
	}
	return ctx.Err() == nil
}

// outlast returns a context that ends a grace period after ctx does.
func outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-longer.Done():
		case <-time.After(grace):
			cancel()
		}
	})
	return longer, func() { stop(); cancel() }
}
