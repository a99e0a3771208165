package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go/jetstream"
)

// consumer has workers that each fetch only what they write at once, so no message spends a delivery in a buffer.
type consumer struct {
	settings Settings
	js       jetstream.JetStream
	pool     *pgxpool.Pool
	style    style
}

func consume(ctx context.Context, settings Settings) error {
	style, known := styles[os.Getenv("STYLE")]
	if !known {
		return fmt.Errorf("there is no STYLE %q", os.Getenv("STYLE"))
	}
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", os.Getenv("ACKID_POSTGRES_URL"), settings.Concurrency))
	if err != nil {
		return err
	}
	defer pool.Close()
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
	if err := (consumer{settings, js, pool, style}).run(ctx); err != nil {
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
	config := jetstream.ConsumerConfig{Durable: c.settings.Group, AckWait: c.settings.AckWait, MaxDeliver: c.settings.Attempts}
	if c.settings.Ordered {
		// With more, later messages overtake one that failed.
		config.MaxAckPending = 1
	}
	var durable jetstream.Consumer
	persist(ctx, "creating the durable", func() (err error) {
		durable, err = c.js.CreateOrUpdateConsumer(ctx, c.settings.Source, config)
		return err
	})
	var workers sync.WaitGroup
	for range c.settings.Concurrency {
		workers.Go(func() {
			for ctx.Err() == nil {
				c.handle(ctx, c.fetch(ctx, durable))
			}
		})
	}
	workers.Wait()
	return nil
}

// fetch waits for one message, and fills the batch with those that are ready.
func (c consumer) fetch(ctx context.Context, durable jetstream.Consumer) (messages []jetstream.Msg) {
	collect := func(fetched jetstream.MessageBatch, err error) {
		if err == nil {
			for message := range fetched.Messages() {
				messages = append(messages, message)
			}
			err = fetched.Error()
		}
		if err != nil {
			log.Printf("fetching: %v", err)
			sleep(ctx, pause)
		}
	}
	collect(durable.Fetch(1, jetstream.FetchMaxWait(time.Second)))
	if len(messages) == 1 && c.style.batchSize > 1 {
		collect(durable.FetchNoWait(c.style.batchSize - 1))
	}
	return messages
}

// handle writes the messages together. If that fails, each goes by itself.
func (c consumer) handle(ctx context.Context, messages []jetstream.Msg) {
	renewals := make([]func(), len(messages))
	for i, message := range messages {
		renewals[i] = keepInProgress(message, c.settings.AckWait/3)
	}
	written := len(messages) > 1 && c.pay(messages...) == nil
	for i, message := range messages {
		var failure error
		if !written {
			failure = c.pay(message)
		}
		if err := c.settle(ctx, message, failure); err != nil {
			log.Print(err)
		}
		renewals[i]()
	}
}

func (c consumer) pay(messages ...jetstream.Msg) error {
	var orders []string
	for _, message := range messages {
		orders = append(orders, message.Headers().Get("ackid-id"))
	}
	// A write that is under way at SIGTERM is finished.
	return c.style.write(context.Background(), c.pool, orders)
}

func (c consumer) settle(ctx context.Context, message jetstream.Msg, failure error) error {
	if failure == nil {
		return message.Ack()
	}
	log.Print(failure)
	metadata, err := message.Metadata()
	if err != nil {
		return err
	}
	state, delivery := sqlState(failure), int(metadata.NumDelivered)
	switch {
	case strings.HasPrefix(state, "22") || strings.HasPrefix(state, "23") || delivery >= c.settings.Attempts:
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
