// Billing charges each order that is placed. It exits on any broker error, and its orchestrator restarts it.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const (
	source      = "orders"
	group       = "billing"
	deadLetters = "billing.failed"
	attempts    = 3
	retryDelay  = 200 * time.Millisecond
	ioTimeout   = 3 * time.Second
)

type broker struct{ url, user, password string }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	api := newPayments(os.Getenv("PAYMENTS_API"))
	if err := api.checkHealth(); err != nil {
		log.Fatalf("the payments API is not healthy: %v", err)
	}
	queue := broker{os.Getenv("BROKER_URL"), os.Getenv("BROKER_USER"), os.Getenv("BROKER_PASSWORD")}
	consume := consumeKafka
	if strings.HasPrefix(queue.url, "nats://") {
		consume = consumeNATS
	}
	if err := consume(ctx, queue, api); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}
