package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// errRejected marks a failure that no retry can mend.
var errRejected = errors.New("rejected")

var forwarded = []string{"x-org", "x-actor", "traceparent"}

type order struct {
	OrderID     string `json:"orderId"`
	AmountCents int    `json:"amountCents"`
	Memo        string `json:"memo"`
}

type payments struct {
	base   string
	client *http.Client
}

func newPayments(base string) payments {
	return payments{base, &http.Client{Timeout: time.Minute, Transport: &http.Transport{}}}
}

func (api payments) checkHealth() error {
	response, err := api.client.Get(api.base + "/v1/health")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func (api payments) charge(body []byte, header func(name string) string) error {
	var placed order
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&placed) != nil || placed.OrderID == "" || placed.AmountCents <= 0 {
		return fmt.Errorf("%w: not an order", errRejected)
	}
	address := api.base + "/v1/orders/" + url.PathEscape(placed.OrderID) + "/charge"
	request, err := http.NewRequest(http.MethodPut, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	for _, name := range forwarded {
		if value := header(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := api.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var receipt struct{ OrderID, Outcome string }
	switch err := json.NewDecoder(response.Body).Decode(&receipt); {
	case response.StatusCode != http.StatusCreated:
		return errors.New(response.Status)
	case err != nil || receipt.OrderID != placed.OrderID:
		return errors.New("the receipt is not for this order")
	case receipt.Outcome != "charged":
		return fmt.Errorf("%w: %s", errRejected, receipt.Outcome)
	}
	return nil
}

func mayRetry(err error) bool {
	return err != nil && !errors.Is(err, errRejected)
}
