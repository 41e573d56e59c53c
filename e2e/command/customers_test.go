//go:build unix

package command

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/lastcall/lastcall/internal/testenv"
)

const (
	customerCount = 1000
	// These are the limits of each customer.
	customerWorkers, customerRate = 2, 10
)

const customersConfig = `database: %q
tasks:
  webhooks:
    table: events
    pending: sent = 0
    done: sent = 1
    select:
      id: id
      url: (SELECT url FROM endpoints WHERE endpoints.id = events.customer)
      secret: (SELECT secret FROM endpoints WHERE endpoints.id = events.customer)
    workers: 160
    per: {column: customer, workers: %d, rate: %d/s}
    timeout: 5m
    outage_grace: 1h
    backoff: {min: 500ms, max: 1s}
    webhook: {url_from: url, secret_from: secret, allow: [127.0.0.1]}
`

func secretOf(customer int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "the secret of customer %d", customer))
}

// customers is the receiver of them all. Until mended is closed, every tenth is down, hangs or refuses for its rate.
type customers struct {
	t      *testing.T
	mended chan struct{}

	mu       sync.Mutex
	open     [customerCount]int
	arrivals [customerCount][]time.Time
}

func (c *customers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	customer, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/private-path/"))
	c.count(customer, 1)
	defer c.count(customer, -1)
	body, _ := io.ReadAll(r.Body)
	verifier, _ := standardwebhooks.NewWebhook(secretOf(customer))
	if err := verifier.Verify(body, r.Header); err != nil || strings.Contains(string(body), "whsec") {
		c.t.Errorf("customer %d got %s: %v", customer, body, err)
	}

	select {
	case <-c.mended:
	default:
		switch customer % 30 {
		case 0:
			http.Error(w, "down: "+r.URL.Path, http.StatusServiceUnavailable)
		case 10:
			<-c.mended
		case 20:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
}

// count notes the start or the end of a call.
func (c *customers) count(customer, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[customer] += change; c.open[customer] > customerWorkers {
		c.t.Errorf("customer %d has %d calls at once", customer, c.open[customer])
	}
	if change > 0 {
		c.arrivals[customer] = append(c.arrivals[customer], time.Now())
	}
}

func TestCustomersInTroubleHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	kinds := []testenv.Kind{testenv.Postgres}
	if testenv.Soak() {
		kinds = testenv.Kinds
	}
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		receiver := &customers{t: t, mended: make(chan struct{})}
		server := httptest.NewServer(receiver)
		defer server.Close()
		mend := sync.OnceFunc(func() { close(receiver.mended) })
		defer mend()

		var endpoints []string
		for customer := range customerCount {
			endpoints = append(endpoints, fmt.Sprintf("(%d, '%s/private-path/%[1]d', '%[3]s')", customer, server.URL, secretOf(customer)))
		}
		db.MustExec("CREATE TABLE endpoints (id integer PRIMARY KEY, url text, secret text)")
		db.MustExec("INSERT INTO endpoints VALUES " + strings.Join(endpoints, ", "))
		db.MustExec("CREATE TABLE events (id " + db.Serial() + ", customer integer NOT NULL, sent integer NOT NULL DEFAULT 0)")
		db.MustExec("CREATE INDEX events_customer ON events (sent, customer, id)")
		for range testenv.Rounds(4, 100) {
			db.MustExec("INSERT INTO events (customer) SELECT id FROM endpoints WHERE id % 10 = 0")
		}
		for range testenv.Rounds(1, 20) {
			db.MustExec("INSERT INTO events (customer) SELECT id FROM endpoints WHERE id % 10 <> 0")
		}
		waiting := func(where string) int { return db.Int("SELECT count(*) FROM events WHERE sent = 0 AND " + where) }
		troubled := waiting("customer % 10 = 0")

		p := run(t, fmt.Sprintf(customersConfig, db.URL, customerWorkers, customerRate))
		testenv.Eventually(t, "the healthy customers to have their events", func() bool { return waiting("customer % 10 <> 0") == 0 })

		// A burst for one customer comes at its rate. A busy machine can only make a call later.
		const busy, burst = 1, 20
		began := time.Now()
		db.MustExec(fmt.Sprintf("INSERT INTO events (customer) SELECT %d FROM endpoints WHERE id < %d", busy, burst))
		testenv.Eventually(t, "the burst to arrive", func() bool { return waiting("customer % 10 <> 0") == 0 })
		receiver.mu.Lock()
		arrivals := receiver.arrivals[busy]
		receiver.mu.Unlock()
		for i, at := range arrivals[len(arrivals)-burst:] {
			if earliest := time.Duration(i-1) * time.Second / customerRate; at.Sub(began) < earliest {
				t.Errorf("call %d of the burst came after %v", i+1, at.Sub(began))
			}
		}
		if left := waiting("customer % 10 = 0"); left != troubled {
			t.Errorf("%d of the troubled customers' %d events are still pending", left, troubled)
		}

		mend()
		testenv.Eventually(t, "every event to be delivered", func() bool { return waiting("1 = 1") == 0 })
		p.Signal(syscall.SIGTERM)
		p.WantExit(0)
		if output := p.Output(); strings.Contains(output, "private-path") || strings.Contains(output, "whsec") {
			t.Error("the log shows a URL or a secret")
		}
	}, kinds...)
}
