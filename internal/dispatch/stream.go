package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditfleet/auditfleet/internal/queue"
)

const (
	// offerLife clears out offers that no worker came for. Their tasks were recalled long before.
	offerLife = time.Minute
	// streamWait bounds the set-up of the stream, during which no task is offered.
	streamWait = 5 * time.Second
	// maxPulls is far more than there are workers, each of which has one pull open.
	maxPulls = 16384
)

// mendQueue recalls offers that nobody claimed, so that they are made again. Workers have room for
// whatever is offered, so an offer that is two beats old was lost, perhaps with the whole stream.
func (l *leader) mendQueue() error {
	offeredBy := time.Now()
	if l.streamReady {
		offeredBy = offeredBy.Add(-2 * l.pace)
	}
	lost, err := l.cfg.Catalog.Recall(l.ctx, offeredBy)
	if err != nil || l.streamReady && !lost {
		return err
	}
	err = l.ensureStream()
	l.streamReady = err == nil
	return err
}

func (l *leader) ensureStream() error {
	ctx, cancel := context.WithTimeout(l.ctx, streamWait)
	defer cancel()
	js, err := jetstream.New(l.cfg.Conn)
	if err != nil {
		return err
	}
	// A stream that exists is left as it is, so that an operator can choose its placement.
	stream, err := js.Stream(ctx, queue.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = l.createStream(ctx, js)
	}
	if err != nil {
		return fmt.Errorf("stream %s (is JetStream enabled for this NATS account?): %w", queue.Stream, err)
	}
	for _, pool := range queue.Pools() {
		_, err := stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: string(pool), FilterSubject: pool.Subject(), AckPolicy: jetstream.AckExplicitPolicy,
			AckWait: l.pace, MaxAckPending: -1, MaxWaiting: maxPulls,
		})
		if err != nil {
			return fmt.Errorf("consumer %s: %w", pool, err)
		}
	}
	return nil
}

// createStream replicates the stream where there is a cluster for it, so that the loss of a server
// stops no work. Elsewhere it lives in memory, since the catalog can fill it again.
func (l *leader) createStream(ctx context.Context, js jetstream.JetStream) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{
		Name: queue.Stream, Retention: jetstream.WorkQueuePolicy, MaxAge: offerLife, Storage: jetstream.MemoryStorage,
	}
	for _, pool := range queue.Pools() {
		config.Subjects = append(config.Subjects, pool.Subject())
	}
	if l.cfg.Conn.ConnectedClusterName() != "" {
		replicated := config
		replicated.Storage, replicated.Replicas = jetstream.FileStorage, 3
		stream, err := js.CreateStream(ctx, replicated)
		if err == nil {
			return stream, nil
		}
		l.warn(ctx, "cannot give the task stream three replicas, so it gets one", err)
	}
	return js.CreateStream(ctx, config)
}
