package main

import "context"

const maxAttempts = 10

// resolve takes a Kafka message through its attempts and, if they fail, to the dead-letter topic.
// It says whether the message may be committed.
func resolve(ctx context.Context, settings Settings, call func() Result, storeDeadLetter func() error) bool {
	result := call()
	for failed := 1; result == Retryable && failed < min(settings.Attempts, maxAttempts); failed++ {
		if !sleep(ctx, settings.Backoff.After(failed)) {
			return false
		}
		result = call()
	}
	switch {
	case result == OK:
		return true
	case settings.DeadLetter != "":
		return persist(ctx, "storing a dead letter", storeDeadLetter)
	default:
		return result == Permanent || !settings.Strict
	}
}
