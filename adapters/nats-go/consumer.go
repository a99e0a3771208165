package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// prefetchPerWorker is small because AckWait runs while a message is in the client's buffer.
const prefetchPerWorker = 32

var (
	push     = flag.Bool("push", false, "subscribe to a push durable in a queue group")
	prefetch = flag.Int("prefetch", 0, "how many messages to pull ahead, in place of a number for each worker")
	refillAt = flag.Int("refill-at", 0, "pull again when this many are still to come, in place of half the prefetch")
)

// consumer hands what Consume receives to a fixed number of workers.
type consumer struct {
	settings Settings
	js       jetstream.JetStream
}

func consume(ctx context.Context, settings Settings) error {
	flag.Parse()
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	conn, err := connect(settings, halt)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(settings.IOTimeout))
	if err != nil {
		return err
	}
	if err := (consumer{settings, js}).run(ctx); err != nil {
		return err
	}
	if cause := context.Cause(ctx); errors.Is(cause, errGaveUp) {
		return cause
	}
	// Acks ask for no reply, so this is what shows that the last ones arrived.
	return conn.FlushTimeout(settings.IOTimeout)
}

func (c consumer) run(ctx context.Context) error {
	if c.settings.DeadLetter != "" {
		if err := c.rescueStranded(ctx); err != nil {
			return err
		}
	}
	subscribe := c.pull
	if *push {
		subscribe = c.joinQueueGroup
	}
	messages := make(chan jetstream.Msg)
	subscription, err := subscribe(ctx, func(message jetstream.Msg) { messages <- message })
	if subscription == nil {
		return err
	}
	closed := subscription.Closed()
	// Stop would drop the buffer, and cost each message in it a delivery.
	context.AfterFunc(ctx, subscription.Drain)

	var workers sync.WaitGroup
	for range c.settings.Concurrency {
		workers.Go(func() {
			for {
				select {
				case message := <-messages:
					if err := c.handle(ctx, message); err != nil {
						log.Print(err)
					}
				case <-closed:
					return
				}
			}
		})
	}
	workers.Wait()
	if ctx.Err() == nil && !c.js.Conn().IsClosed() {
		return errors.New("the client stopped consuming")
	}
	return nil
}

// pull returns no subscription and no error if it is told to stop first.
func (c consumer) pull(ctx context.Context, receive jetstream.MessageHandler) (jetstream.ConsumeContext, error) {
	durable, restore := keepDurable(ctx, func() (jetstream.Consumer, error) {
		return c.js.CreateOrUpdateConsumer(ctx, c.settings.Source, c.durableConfig())
	})
	if restore == nil {
		return nil, nil
	}
	return durable.Consume(receive,
		jetstream.PullMaxMessages(cmp.Or(*prefetch, prefetchPerWorker*c.settings.Concurrency)),
		jetstream.PullThresholdMessages(*refillAt),
		jetstream.PullHeartbeat(c.settings.IOTimeout),
		jetstream.ConsumeErrHandler(restore),
	)
}

// joinQueueGroup is like pull, for a push durable that all instances share.
func (c consumer) joinQueueGroup(ctx context.Context, receive jetstream.MessageHandler) (jetstream.ConsumeContext, error) {
	config := c.durableConfig()
	config.DeliverSubject = "deliver." + c.settings.Group
	config.DeliverGroup = c.settings.Group
	config.IdleHeartbeat = c.settings.IOTimeout
	if !c.settings.Ordered {
		// A queue group has no flow control, so only this bounds the client's buffer.
		config.MaxAckPending = prefetchPerWorker * c.settings.Concurrency
	}
	durable, restore := keepDurable(ctx, func() (jetstream.PushConsumer, error) {
		return c.js.CreateOrUpdatePushConsumer(ctx, c.settings.Source, config)
	})
	if restore == nil {
		return nil, nil
	}
	return durable.Consume(receive, jetstream.ConsumeErrHandler(restore))
}

// keepDurable creates the durable. The error handler, nil if it is told to stop first, creates it again when
// heartbeats stop, which is the only sign that it expired in an outage.
func keepDurable[D any](ctx context.Context, create func() (D, error)) (D, jetstream.ConsumeErrHandlerFunc) {
	ensure := func() (durable D, created bool) {
		created = persist(ctx, "creating the durable", func() (err error) {
			durable, err = create()
			return err
		})
		return durable, created
	}
	durable, created := ensure()
	if !created {
		return durable, nil
	}
	return durable, func(_ jetstream.ConsumeContext, err error) {
		log.Print(err)
		if errors.Is(err, jetstream.ErrNoHeartbeat) {
			go ensure()
		}
	}
}

func (c consumer) durableConfig() jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable:    c.settings.Group,
		AckPolicy:  jetstream.AckExplicitPolicy,
		AckWait:    c.settings.AckWait,
		MaxDeliver: c.settings.Attempts,
	}
	if c.settings.Ordered {
		// With more, later messages overtake one that failed.
		config.MaxAckPending = 1
	}
	return config
}

func (c consumer) handle(ctx context.Context, message jetstream.Msg) error {
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	delivery := int(metadata.NumDelivered)
	defer keepInProgress(message, c.settings.AckWait/3)()

	switch result := c.call(message); {
	case result == OK:
		return message.Ack()
	case result == Permanent || delivery >= c.settings.Attempts:
		if c.settings.DeadLetter == "" || persist(ctx, "storing a dead letter", func() error {
			return c.storeDeadLetter(ctx, metadata.Sequence.Stream, metadata.Timestamp, message.Data(), message.Headers())
		}) {
			return message.Term()
		}
	case c.settings.Backoff.First > 0:
		return message.NakWithDelay(c.settings.Backoff.After(delivery))
	}
	return nil
}

func (c consumer) call(message jetstream.Msg) Result {
	if bulk != nil {
		return bulk.call(message.Data())
	}
	return callHandler(c.settings.HandlerURL, message.Data(), message.Headers().Get)
}

// keepInProgress renews the message's AckWait until stop is called.
func keepInProgress(message jetstream.Msg, interval time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for sleep(ctx, interval) {
			if err := message.InProgress(); err != nil {
				log.Print(err)
			}
		}
	}()
	return stop
}
