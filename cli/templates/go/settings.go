package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"
)

// Settings are the consumer's settings, read from Ackid's variables.
type Settings struct {
	Servers         []string
	Username        string // Empty: no login.
	Password        string
	Source          string
	Group           string
	DeadLetter      string // Empty: no destination.
	HandlerURL      string
	Strict          bool
	Attempts        int
	Backoff         Backoff
	Concurrency     int
	IOTimeout       time.Duration
	SessionTimeout  time.Duration
	MaxPollInterval time.Duration
	GroupProtocol   string
	AckWait         time.Duration
	Ordered         bool
}

// Backoff describes the gaps between the attempts at a message.
type Backoff struct {
	First, Max     time.Duration
	Factor, Jitter float64
}

// After returns the gap that follows a failed attempt, counted from 1.
func (b Backoff) After(attempt int) time.Duration {
	nominal := float64(b.First) * math.Pow(b.Factor, float64(attempt-1))
	if b.Max > 0 {
		nominal = min(nominal, float64(b.Max))
	}
	return time.Duration(nominal * (1 + b.Jitter*(2*rand.Float64()-1)))
}

func readSettings() (Settings, error) {
	var env environment
	settings := Settings{
		Servers:    strings.Split(env.required("ACKID_SERVERS"), ","),
		Username:   os.Getenv("ACKID_USERNAME"),
		Password:   os.Getenv("ACKID_PASSWORD"),
		Source:     env.required("ACKID_SOURCE"),
		Group:      env.required("ACKID_GROUP"),
		DeadLetter: os.Getenv("ACKID_DEAD_LETTER"),
		HandlerURL: env.required("ACKID_HANDLER_URL"),
		Strict:     os.Getenv("ACKID_MODE") != "loose",
		Attempts:   int(env.number("ACKID_ATTEMPTS", 3)),
		Backoff: Backoff{
			First:  env.milliseconds("ACKID_BACKOFF_MS", 0),
			Max:    env.milliseconds("ACKID_BACKOFF_MAX_MS", 0),
			Factor: env.number("ACKID_BACKOFF_FACTOR", 1),
			Jitter: env.number("ACKID_JITTER", 0),
		},
		Concurrency:     int(env.number("ACKID_CONCURRENCY", 1)),
		IOTimeout:       env.milliseconds("ACKID_IO_TIMEOUT_MS", 10_000),
		SessionTimeout:  env.milliseconds("ACKID_SESSION_TIMEOUT_MS", 45_000),
		MaxPollInterval: env.milliseconds("ACKID_MAX_POLL_INTERVAL_MS", 300_000),
		GroupProtocol:   os.Getenv("ACKID_GROUP_PROTOCOL"),
		AckWait:         env.milliseconds("ACKID_ACK_WAIT_MS", 30_000),
		Ordered:         os.Getenv("ACKID_ORDERED") == "true",
	}
	return settings, errors.Join(env.problems...)
}

// environment collects problems, so that one run reports them all.
type environment struct {
	problems []error
}

func (e *environment) required(name string) string {
	value := os.Getenv(name)
	if value == "" {
		e.problems = append(e.problems, fmt.Errorf("%s is not set", name))
	}
	return value
}

func (e *environment) number(name string, fallback float64) float64 {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		e.problems = append(e.problems, fmt.Errorf("%s is not a number: %q", name, text))
	}
	return value
}

func (e *environment) milliseconds(name string, fallback float64) time.Duration {
	return time.Duration(e.number(name, fallback) * float64(time.Millisecond))
}
