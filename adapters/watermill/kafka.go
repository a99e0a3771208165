package main

import (
	"os"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/xdg-go/scram"
)

// subscriberConfig starts a new group at the oldest message.
func subscriberConfig() *sarama.Config {
	config := kafka.DefaultSaramaSubscriberConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	return config
}

// withLogin adds SCRAM-SHA-256 if the environment names a user.
func withLogin(config *sarama.Config) *sarama.Config {
	if user := os.Getenv("KAFKA_USER"); user != "" {
		config.Net.SASL.Enable = true
		config.Net.SASL.User = user
		config.Net.SASL.Password = os.Getenv("KAFKA_PASSWORD")
		config.Net.SASL.Mechanism = sarama.SASLTypeSCRAMSHA256
		config.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{} }
	}
	return config
}

// scramClient is the SCRAM exchange, which Sarama leaves to its user.
type scramClient struct {
	*scram.ClientConversation
}

func (c *scramClient) Begin(user, password, authorizationID string) error {
	client, err := scram.SHA256.NewClient(user, password, authorizationID)
	if err != nil {
		return err
	}
	c.ClientConversation = client.NewConversation()
	return nil
}
