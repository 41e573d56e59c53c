// Package receiver is a webhook receiver that keeps a ledger of every delivery,
// so that a test can audit what left a process against what the table says.
package receiver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
)

// Delivery is one request.
type Delivery struct {
	ID     string // the Idempotency-Key header
	Key    string // the "id" member of the body, if that is a JSON object
	Path   string
	Header http.Header
	Body   []byte
	Start  time.Time
	End    time.Time // zero while the request is being answered
	Status int       // zero until then, and if the sender went away first

	// Gone is closed when the sender goes away, or the test ends.
	Gone <-chan struct{}
}

// Field returns a member of the body: a string unquoted, anything else as JSON.
func (d Delivery) Field(name string) string {
	var row map[string]json.RawMessage
	_ = json.Unmarshal(d.Body, &row) // any other body has no members
	var text string
	if json.Unmarshal(row[name], &text) == nil {
		return text
	}
	return string(row[name])
}

// Hold waits for duration, or until the sender goes away.
func (d Delivery) Hold(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-d.Gone:
	}
}

// Receiver is an HTTP server on loopback that lasts until its test ends.
type Receiver struct {
	URL string

	t      testing.TB
	answer func(Delivery) int

	mu     sync.Mutex
	ledger []Delivery
}

// New starts a receiver. answer, which may block and is called concurrently,
// gives the status of each delivery; nil answers 200 at once.
func New(t testing.TB, answer func(Delivery) int) *Receiver {
	if answer == nil {
		answer = func(Delivery) int { return http.StatusOK }
	}
	r := &Receiver{t: t, answer: answer}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL
	return r
}

func (r *Receiver) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // half a request is no delivery
	}
	d := Delivery{
		ID: req.Header.Get("Idempotency-Key"), Path: req.URL.Path, Header: req.Header,
		Body: body, Start: time.Now(), Gone: req.Context().Done(),
	}
	d.Key = d.Field("id")
	r.mu.Lock()
	i := len(r.ledger)
	r.ledger = append(r.ledger, d)
	r.mu.Unlock()

	status := r.answer(d)

	r.mu.Lock()
	r.ledger[i].End = time.Now()
	if req.Context().Err() == nil {
		r.ledger[i].Status = status
	}
	r.mu.Unlock()
	w.WriteHeader(status)
}

// All returns the ledger in order of arrival.
func (r *Receiver) All() []Delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ledger)
}

// Len returns how many deliveries have arrived.
func (r *Receiver) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.ledger)
}

// Of returns the deliveries of one row, in order of arrival.
func (r *Receiver) Of(key string) []Delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	var of []Delivery
	for i := range r.ledger {
		if r.ledger[i].Key == key {
			of = append(of, r.ledger[i])
		}
	}
	return of
}

// ByKey returns the deliveries of every row, each in order of arrival.
func (r *Receiver) ByKey() map[string][]Delivery {
	rows := map[string][]Delivery{}
	for _, d := range r.All() {
		rows[d.Key] = append(rows[d.Key], d)
	}
	return rows
}

// Wait waits until n deliveries have arrived, and returns the nth.
func (r *Receiver) Wait(n int) Delivery {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprintf("delivery %d", n), func() bool { return r.Len() >= n })
	return r.All()[n-1]
}

// WaitFor waits until a row has arrived n times, and returns the nth delivery.
func (r *Receiver) WaitFor(key string, n int) Delivery {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprintf("delivery %d of row %s", n, key), func() bool { return len(r.Of(key)) >= n })
	return r.Of(key)[n-1]
}

// Audit checks what holds after any fault: each of the marked rows was accepted
// at least once, a row repeats only under its first id, and no two rows share an
// id. It returns the number of repeats.
func (r *Receiver) Audit(marked []string) (repeats int) {
	r.t.Helper()
	var faults []string
	rows := r.ByKey()
	for _, key := range marked {
		if !slices.ContainsFunc(rows[key], func(d Delivery) bool { return d.Status/100 == 2 }) {
			faults = append(faults, fmt.Sprintf("row %s is marked, but was never accepted", key))
		}
	}
	owners := map[string]string{}
	for key, deliveries := range rows {
		id := deliveries[0].ID
		if other, taken := owners[id]; taken || id == "" {
			faults = append(faults, fmt.Sprintf("row %s has id %q, which is empty or belongs to row %q", key, id, other))
		}
		owners[id] = key
		for _, d := range deliveries[1:] {
			repeats++
			if d.ID != id {
				faults = append(faults, fmt.Sprintf("row %s went out as %s and again as %s", key, id, d.ID))
			}
		}
	}
	if len(faults) > 0 {
		r.t.Errorf("the ledger shows %d faults, among them:\n%s", len(faults), strings.Join(faults[:min(10, len(faults))], "\n"))
	}
	return repeats
}
