package main

import (
	"context"
	"errors"
	"flag"
	"log"

	"github.com/segmentio/kafka-go"
)

var (
	defaults = flag.Bool("defaults", false, "use ReadMessage and the library's default settings")
	latest   = flag.Bool("latest", false, "start a new group at the end of the topic")
)

func consume(ctx context.Context, settings Settings) error {
	flag.Parse()
	mechanism, err := login(settings)
	if err != nil {
		return err
	}
	config, writer := tunedReader(settings, mechanism), tunedWriter(settings, mechanism)
	if *defaults {
		config, writer = defaultReader(settings, mechanism), defaultWriter(settings, mechanism)
	}
	if *latest {
		config.StartOffset = kafka.LastOffset
	}
	// A reader in a group cannot seek. A new one starts at the last commit.
	for {
		reader := kafka.NewReader(config)
		if err := readUntilUnresolved(ctx, settings, reader, writer); err != nil {
			return err
		}
		if err := reader.Close(); err != nil {
			return err
		}
		if !sleep(ctx, pause) {
			return writer.Close()
		}
	}
}

// readUntilUnresolved returns nil at a message that must not be committed, or when told to stop.
func readUntilUnresolved(ctx context.Context, settings Settings, reader *kafka.Reader, writer *kafka.Writer) error {
	next := reader.FetchMessage
	if *defaults {
		next = reader.ReadMessage
	}
	for ctx.Err() == nil {
		message, err := next(ctx)
		if errors.Is(err, kafka.SASLAuthenticationFailed) || errors.Is(err, kafka.UnsupportedSASLMechanism) {
			return err
		}
		if err != nil {
			log.Print(err)
			continue
		}
		call := func() Result { return handle(settings, message) }
		store := func() error {
			return writer.WriteMessages(ctx, kafka.Message{Key: message.Key, Value: message.Value, Headers: message.Headers})
		}
		if !resolve(ctx, settings, call, store) {
			break
		}
		if !*defaults {
			// A message that was finished during a shutdown is committed too.
			if err := reader.CommitMessages(context.WithoutCancel(ctx), message); err != nil {
				return err
			}
		}
	}
	return nil
}

func handle(settings Settings, message kafka.Message) Result {
	return callHandler(settings.HandlerURL, message.Value, func(name string) string {
		for _, header := range message.Headers {
			if header.Key == name {
				return string(header.Value)
			}
		}
		return ""
	})
}
