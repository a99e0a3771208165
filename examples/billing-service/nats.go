package main

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func consumeNATS(ctx context.Context, queue broker, api payments) error {
	login := nats.UserInfo(queue.user, queue.password)
	connection, err := nats.Connect(queue.url, login, nats.NoReconnect(), nats.PingInterval(ioTimeout))
	if err != nil {
		return err
	}
	defer connection.Close()
	streams, err := jetstream.New(connection)
	if err != nil {
		return err
	}
	// The platform team creates the durable.
	durable, err := streams.Consumer(ctx, source, group)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		message, err := durable.Next(jetstream.FetchMaxWait(time.Second))
		if err == nil {
			err = finishDelivery(streams, message, api)
		} else if errors.Is(err, nats.ErrTimeout) {
			continue
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func finishDelivery(streams jetstream.JetStream, message jetstream.Msg, api payments) error {
	delivery, err := message.Metadata()
	if err != nil {
		return err
	}
	stopRenewing := renewLease(message)
	failure := api.charge(message.Data(), message.Headers().Get)
	stopRenewing()
	if mayRetry(failure) && delivery.NumDelivered < attempts {
		return message.NakWithDelay(retryDelay)
	}
	ctx, cancel := context.WithTimeout(context.Background(), ioTimeout)
	defer cancel()
	if failure != nil {
		letter := &nats.Msg{Subject: deadLetters, Data: message.Data(), Header: maps.Clone(message.Headers())}
		maps.DeleteFunc(letter.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
		if _, err := streams.PublishMsg(ctx, letter); err != nil {
			return err
		}
	}
	return message.DoubleAck(ctx)
}

func renewLease(message jetstream.Msg) (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(300 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
				// One that is lost costs a redelivery at worst.
				_ = message.InProgress()
			}
		}
	}()
	return func() { close(done) }
}
