package main

import (
	"log"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// login returns nil if the broker asks for none.
func login(settings Settings) (sasl.Mechanism, error) {
	if settings.Username == "" {
		return nil, nil
	}
	return scram.Mechanism(scram.SHA256, settings.Username, settings.Password)
}

// defaultReader sets only what a reader needs to connect, and a log.
func defaultReader(settings Settings, mechanism sasl.Mechanism) kafka.ReaderConfig {
	dialer := *kafka.DefaultDialer
	dialer.SASLMechanism = mechanism
	return kafka.ReaderConfig{
		Brokers:     settings.Servers,
		Topic:       settings.Source,
		GroupID:     settings.Group,
		Dialer:      &dialer,
		ErrorLogger: log.Default(),
	}
}

func tunedReader(settings Settings, mechanism sasl.Mechanism) kafka.ReaderConfig {
	config := defaultReader(settings, mechanism)
	config.Dialer.Timeout = settings.IOTimeout
	// MaxWait is also the deadline for a fetch's answer.
	config.MaxWait = settings.IOTimeout
	config.ReadBatchTimeout = settings.IOTimeout
	config.IsolationLevel = kafka.ReadCommitted
	config.SessionTimeout = settings.SessionTimeout
	config.HeartbeatInterval = settings.SessionTimeout / 6
	config.RebalanceTimeout = settings.MaxPollInterval
	config.JoinGroupBackoff = time.Second
	config.WatchPartitionChanges = true
	// In this mode the reader keeps a failed commit for the next tick.
	config.CommitInterval = time.Second
	return config
}

func defaultWriter(settings Settings, mechanism sasl.Mechanism) *kafka.Writer {
	return &kafka.Writer{
		Addr:      kafka.TCP(settings.Servers...),
		Topic:     settings.DeadLetter,
		Transport: &kafka.Transport{SASL: mechanism},
	}
}

func tunedWriter(settings Settings, mechanism sasl.Mechanism) *kafka.Writer {
	writer := defaultWriter(settings, mechanism)
	// By default a write asks for no confirmation, and waits a second for its batch to fill.
	writer.RequiredAcks = kafka.RequireAll
	writer.BatchSize = 1
	writer.ReadTimeout = settings.IOTimeout
	writer.WriteTimeout = settings.IOTimeout
	return writer
}
