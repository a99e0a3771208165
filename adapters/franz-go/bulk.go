package main

import (
	"bytes"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

// bulk plays the calls of `ackid bench`, and is nil in any other run.
var bulk = startBulk(os.Getenv("ACKID_BULK_URL"))

// bulkHandler does as each payload says, and reports its ok calls in batches.
type bulkHandler struct {
	lock   sync.Mutex
	report []byte
	failed map[string]bool
}

func startBulk(url string) *bulkHandler {
	if url == "" {
		return nil
	}
	handler := &bulkHandler{failed: map[string]bool{}}
	go func() {
		for ; ; time.Sleep(20 * time.Millisecond) {
			handler.lock.Lock()
			report := handler.report
			handler.report = make([]byte, 0, len(report))
			handler.lock.Unlock()
			response, err := http.Post(url, "text/plain", bytes.NewReader(report))
			if err != nil {
				log.Fatalf("reporting calls: %v", err)
			}
			response.Body.Close()
		}
	}()
	return handler
}

func (b *bulkHandler) call(payload []byte) Result {
	id, outcome := payload[7:23], payload[33]
	if micros, _ := strconv.Atoi(string(payload[47:54])); micros > 0 {
		time.Sleep(time.Duration(micros) * time.Microsecond)
	}
	now := time.Now().UnixMicro()
	b.lock.Lock()
	defer b.lock.Unlock()
	switch {
	case outcome == 'p':
		return Permanent
	case outcome == 'r' && !b.failed[string(id)]:
		b.failed[string(id)] = true
		return Retryable
	}
	b.report = append(strconv.AppendInt(append(append(b.report, id...), ' '), now, 10), '\n')
	return OK
}
