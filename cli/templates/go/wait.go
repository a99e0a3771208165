package main

import (
	"context"
	"log"
	"time"
)

// pause keeps a step that fails every time from spinning.
const pause = 500 * time.Millisecond

// sleep returns false if the consumer is told to stop first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

// persist repeats a request until it succeeds (true) or the consumer is told to stop (false).
func persist(ctx context.Context, what string, request func() error) bool {
	for {
		err := request()
		if err == nil {
			return true
		}
		log.Printf("%s: %v", what, err)
		if !sleep(ctx, pause) {
			return false
		}
	}
}
