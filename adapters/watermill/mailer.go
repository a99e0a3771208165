package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"github.com/ThreeDotsLabs/watermill/message"
)

var errRejected = errors.New("the mailer rejected the payment")

type mailer struct {
	baseURL string
}

func (m mailer) sendReceipt(payment *message.Message) error {
	request, err := http.NewRequestWithContext(payment.Context(), http.MethodPost, m.baseURL+"/v1/receipts", bytes.NewReader(payment.Payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for _, name := range []string{"x-tenant", "x-user", "traceparent"} {
		if value := payment.Metadata.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status < 300:
		return nil
	case status >= 500, status == http.StatusTooManyRequests:
		return fmt.Errorf("the mailer answered %s", response.Status)
	default:
		return fmt.Errorf("%w: %s", errRejected, response.Status)
	}
}
