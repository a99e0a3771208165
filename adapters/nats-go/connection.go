package main

import (
	"context"
	"errors"
	"log"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

var errGaveUp = errors.New("the client closed its connection")

// connect returns a connection that renews itself. It gives up, and calls halt, only over a rejected login.
func connect(settings Settings, halt context.CancelCauseFunc) (*nats.Conn, error) {
	return nats.Connect(strings.Join(settings.Servers, ","),
		nats.UserInfo(settings.Username, settings.Password),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(time.Second),
		nats.Timeout(settings.IOTimeout),
		nats.PingInterval(settings.IOTimeout),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Print(err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Printf("disconnected: %v", err) }),
		nats.ClosedHandler(func(conn *nats.Conn) { halt(errors.Join(errGaveUp, conn.LastError())) }),
	)
}
