package main

import (
	"bytes"
	"log"
	"net/http"
	"time"
)

// Result is how one attempt at a message ended.
type Result int

const (
	OK Result = iota
	Retryable
	Permanent
)

var forwardedHeaders = []string{"ackid-id", "tenant-id", "user-id", "traceparent"}

var httpClient = &http.Client{
	Timeout: 65 * time.Second,
	// On a reused connection net/http may send a request again, unseen by the attempt count.
	Transport: &http.Transport{DisableKeepAlives: true},
}

// callHandler is the business logic: one HTTP request for each attempt at a message.
// header returns one of the message's headers, or "" if it has none of that name.
func callHandler(url string, body []byte, header func(name string) string) Result {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		log.Fatalf("the handler's URL is not valid: %v", err)
	}
	for _, name := range forwardedHeaders {
		if value := header(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := httpClient.Do(request)
	if err != nil {
		log.Print(err)
		return Retryable
	}
	defer response.Body.Close()
	switch response.StatusCode / 100 {
	case 2:
		return OK
	case 4:
		return Permanent
	default:
		return Retryable
	}
}
