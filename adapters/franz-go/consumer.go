package main

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// consumer works through each poll with a goroutine per partition.
type consumer struct {
	settings Settings
	client   *kgo.Client
	// slots holds a token for each call in flight. A back-off takes none.
	slots chan struct{}
	// rebalanceWaits cuts a poll short, so that a long one does not cost the membership.
	rebalanceWaits atomic.Bool
}

func consume(ctx context.Context, settings Settings) error {
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	c := &consumer{settings: settings, slots: make(chan struct{}, settings.Concurrency)}
	onBlocked := kgo.OnPartitionsCallbackBlocked(func(context.Context, *kgo.Client) { c.rebalanceWaits.Store(true) })
	var err error
	if c.client, err = kgo.NewClient(slices.Concat(clientOptions(settings, halt), tuning(), []kgo.Opt{onBlocked})...); err != nil {
		return err
	}
	for ctx.Err() == nil {
		fetches := c.client.PollFetches(ctx)
		fetches.EachError(logFetchError)
		for _, record := range c.finishPoll(ctx, fetches) {
			rewind(c.client, record)
		}
		c.rebalanceWaits.Store(false)
		c.client.AllowRebalance()
	}
	return leave(ctx, c.client)
}

// finishPoll returns the first unfinished record of each partition that has one.
func (c *consumer) finishPoll(ctx context.Context, fetches kgo.Fetches) []*kgo.Record {
	var (
		workers    sync.WaitGroup
		lock       sync.Mutex
		unfinished []*kgo.Record
	)
	fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
		workers.Go(func() {
			if record := c.finishPartition(ctx, partition.Records); record != nil {
				lock.Lock()
				defer lock.Unlock()
				unfinished = append(unfinished, record)
			}
		})
	})
	workers.Wait()
	return unfinished
}

// finishPartition returns the record at which it stopped, or nil if it finished them all.
func (c *consumer) finishPartition(ctx context.Context, records []*kgo.Record) *kgo.Record {
	for _, record := range records {
		if ctx.Err() != nil || c.rebalanceWaits.Load() {
			return record
		}
		call := func() Result {
			c.slots <- struct{}{}
			defer func() { <-c.slots }()
			if bulk != nil {
				return bulk.call(record.Value)
			}
			return handle(c.settings, record)
		}
		store := func() error { return storeDeadLetter(ctx, c.client, c.settings.DeadLetter, record) }
		if !resolve(ctx, c.settings, call, store) {
			sleep(ctx, pause)
			return record
		}
		c.client.MarkCommitRecords(record)
	}
	return nil
}
