package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

var errLoginRejected = errors.New("the broker rejected the login")

// clientOptions sets franz-go up to commit only the records that are marked as finished.
// halt is called with errLoginRejected if the broker rejects the login.
func clientOptions(settings Settings, halt context.CancelCauseFunc) []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(settings.Servers...),
		kgo.DialTimeout(settings.IOTimeout),
		kgo.RequestTimeoutOverhead(settings.IOTimeout),
		kgo.ProduceRequestTimeout(settings.IOTimeout),
		// The default takes five minutes to notice a new partition.
		kgo.MetadataMaxAge(5 * time.Second),
		kgo.WithHooks(loginWatcher{halt}),
		kgo.WithLogger(kgo.BasicLogger(log.Writer(), kgo.LogLevelWarn, nil)),

		kgo.ConsumeTopics(settings.Source),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A rewound or newly assigned partition waits for the fetch in flight to end.
		kgo.FetchMaxWait(500 * time.Millisecond),

		kgo.ConsumerGroup(settings.Group),
		kgo.SessionTimeout(settings.SessionTimeout),
		kgo.HeartbeatInterval(settings.SessionTimeout / 6),
		kgo.RebalanceTimeout(settings.MaxPollInterval),
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(time.Second),
		// Otherwise a partition can move while one of its records is being handled.
		kgo.BlockRebalanceOnPoll(),
	}
	if settings.Username != "" {
		login := scram.Auth{User: settings.Username, Pass: settings.Password}
		options = append(options, kgo.SASL(login.AsSha256Mechanism()))
	}
	switch settings.GroupProtocol {
	case "eager":
		options = append(options, kgo.Balancers(kgo.RangeBalancer()))
	case "consumer":
		options = append(options, kgo.Balancers(kgo.StickyBalancer()), kgo.ServerSideBalancer())
	}
	return options
}

// loginWatcher halts the consumer, since the client would try a rejected login for ever.
type loginWatcher struct {
	halt context.CancelCauseFunc
}

func (w loginWatcher) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism) {
		w.halt(fmt.Errorf("%w: %w", errLoginRejected, err))
	}
}

// leave commits what is marked and leaves the group, unless that would take another rejected login.
func leave(ctx context.Context, client *kgo.Client) error {
	if cause := context.Cause(ctx); errors.Is(cause, errLoginRejected) {
		return cause
	}
	client.CloseAllowingRebalance()
	return nil
}

func logFetchError(_ string, partition int32, err error) {
	if !errors.Is(err, context.Canceled) {
		log.Printf("polling partition %d: %v", partition, err)
	}
}
