package main

import (
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func consumeKafka(ctx context.Context, queue broker, api payments) error {
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(queue.url, ",")...),
		kgo.ConsumeTopics(source),
		kgo.ConsumerGroup(group),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(6 * time.Second),
		kgo.HeartbeatInterval(time.Second),
		kgo.RequestTimeoutOverhead(ioTimeout),
		kgo.FetchMaxWait(time.Second),
		kgo.FetchMaxBytes(8 << 20),
	}
	if queue.user != "" {
		options = append(options, kgo.SASL(scram.Auth{User: queue.user, Pass: queue.password}.AsSha256Mechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	if err := client.Ping(ctx); err != nil {
		return err
	}
	for {
		fetches := client.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, record := range fetches.Records() {
			if err := finishRecord(client, record, api); err != nil {
				return err
			}
		}
		client.AllowRebalance()
	}
}

func finishRecord(client *kgo.Client, record *kgo.Record, api payments) error {
	header := func(name string) string {
		for _, header := range record.Headers {
			if header.Key == name {
				return string(header.Value)
			}
		}
		return ""
	}
	failure := api.charge(record.Value, header)
	for attempt := 1; attempt < attempts && mayRetry(failure); attempt++ {
		time.Sleep(retryDelay)
		failure = api.charge(record.Value, header)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*ioTimeout)
	defer cancel()
	if failure != nil {
		letter := &kgo.Record{Topic: deadLetters, Key: record.Key, Value: record.Value, Headers: record.Headers}
		if err := client.ProduceSync(ctx, letter).FirstErr(); err != nil {
			return err
		}
	}
	return client.CommitRecords(ctx, record)
}
