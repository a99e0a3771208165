package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

func handle(settings Settings, record *kgo.Record) Result {
	return callHandler(settings.HandlerURL, record.Value, func(name string) string {
		for _, header := range record.Headers {
			if header.Key == name {
				return string(header.Value)
			}
		}
		return ""
	})
}

// storeDeadLetter returns nil only once the broker has confirmed the write.
func storeDeadLetter(ctx context.Context, client *kgo.Client, topic string, record *kgo.Record) error {
	letter := &kgo.Record{Topic: topic, Key: record.Key, Value: record.Value, Headers: record.Headers}
	return client.ProduceSync(ctx, letter).FirstErr()
}

// rewind makes record the next one that is polled from its partition.
func rewind(client *kgo.Client, record *kgo.Record) {
	client.SetOffsets(map[string]map[int32]kgo.EpochOffset{
		record.Topic: {record.Partition: {Epoch: record.LeaderEpoch, Offset: record.Offset}},
	})
}
