package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// consume takes one record at a time from the client's buffer, finishes it, and marks it for the next commit.
func consume(ctx context.Context, settings Settings) error {
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	client, err := kgo.NewClient(clientOptions(settings, halt)...)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		fetches := client.PollRecords(ctx, 1)
		fetches.EachError(logFetchError)
		for record := range fetches.RecordsAll() {
			call := func() Result { return handle(settings, record) }
			store := func() error { return storeDeadLetter(ctx, client, settings.DeadLetter, record) }
			if resolve(ctx, settings, call, store) {
				client.MarkCommitRecords(record)
			} else if sleep(ctx, pause) {
				rewind(client, record)
			}
		}
		client.AllowRebalance()
	}
	return leave(ctx, client)
}
