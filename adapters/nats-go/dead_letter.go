package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// storeDeadLetter returns nil only once the server has confirmed the write.
func (c consumer) storeDeadLetter(ctx context.Context, sequence uint64, storedAt time.Time, body []byte, headers nats.Header) error {
	letter := nats.NewMsg(c.settings.DeadLetter)
	letter.Data = body
	for name, values := range headers {
		// Nats-Expected-* was meant for the first publish, and would get this one refused.
		if !strings.HasPrefix(name, "Nats-") {
			letter.Header[name] = values
		}
	}
	// A stream that is made again repeats sequences, but not times.
	id := fmt.Sprintf("%s/%s/%d/%d", c.settings.Source, c.settings.Group, sequence, storedAt.UnixNano())
	// A message that fails while the buffer drains has no later chance.
	_, err := c.js.PublishMsg(context.WithoutCancel(ctx), letter, jetstream.WithMsgID(id))
	return err
}

// rescueStranded dead-letters each message whose last delivery is lost, as in a crash.
func (c consumer) rescueStranded(ctx context.Context) error {
	subject := fmt.Sprintf("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.%s.%s", c.settings.Source, c.settings.Group)
	_, err := c.js.Conn().QueueSubscribe(subject, c.settings.Group, func(message *nats.Msg) {
		var advisory struct {
			Sequence uint64 `json:"stream_seq"`
		}
		if err := json.Unmarshal(message.Data, &advisory); err != nil {
			log.Printf("reading an advisory: %v", err)
			return
		}
		persist(ctx, "rescuing a stranded message", func() error { return c.rescue(ctx, advisory.Sequence) })
	})
	return err
}

func (c consumer) rescue(ctx context.Context, sequence uint64) error {
	stream, err := c.js.Stream(ctx, c.settings.Source)
	if err != nil {
		return err
	}
	stored, err := stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.storeDeadLetter(ctx, sequence, stored.Time, stored.Data, stored.Header)
}
