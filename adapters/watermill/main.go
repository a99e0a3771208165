// Receipts asks the mailer to send a receipt for each payment.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/ThreeDotsLabs/watermill/message/router/plugin"
)

const (
	topic       = "payments"
	group       = "receipts"
	poisonTopic = "payments.poison"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	logger := watermill.NewStdLogger(false, false)
	brokers := strings.Split(os.Getenv("KAFKA_BROKERS"), ",")

	subscriber, err := kafka.NewSubscriber(kafka.SubscriberConfig{
		Brokers:               brokers,
		ConsumerGroup:         group,
		Unmarshaler:           kafka.DefaultMarshaler{},
		OverwriteSaramaConfig: withLogin(subscriberConfig()),
	}, logger)
	if err != nil {
		return err
	}
	publisher, err := kafka.NewPublisher(kafka.PublisherConfig{
		Brokers:               brokers,
		Marshaler:             kafka.DefaultMarshaler{},
		OverwriteSaramaConfig: withLogin(kafka.DefaultSaramaSyncPublisherConfig()),
	}, logger)
	if err != nil {
		return err
	}
	defer publisher.Close()

	poisonQueue, err := middleware.PoisonQueue(publisher, poisonTopic)
	if err != nil {
		return err
	}
	// Retry has no defaults.
	retry := middleware.Retry{
		MaxRetries:      2,
		InitialInterval: time.Second,
		MaxInterval:     5 * time.Second,
		Multiplier:      2,
		ShouldRetry:     func(attempt middleware.RetryParams) bool { return !errors.Is(attempt.Err, errRejected) },
		Logger:          logger,
	}

	router, err := message.NewRouter(message.RouterConfig{}, logger)
	if err != nil {
		return err
	}
	router.AddPlugin(plugin.SignalsHandler)
	router.AddMiddleware(poisonQueue, retry.Middleware, middleware.Recoverer)
	router.AddConsumerHandler("send-receipt", topic, subscriber, mailer{os.Getenv("MAILER_URL")}.sendReceipt)
	return router.Run(context.Background())
}
