package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// A row's customer is its group. Its body is the time of its insert, or else it is part of a backlog.
const customersConfig = `database: ${BENCH_DATABASE}
log: {level: error}
tasks:
  notes:
    table: notes
    pending: done = 0
    done: done = 1
    select:
      grp: grp
      body: body
      url: (SELECT url FROM endpoints WHERE endpoints.id = notes.grp)
      secret: (SELECT secret FROM endpoints WHERE endpoints.id = notes.grp)
    workers: %d
    per: {column: grp, workers: 2}
    webhook: {url_from: url, secret_from: secret, allow: [127.0.0.1]}
`

const (
	// One customer in troubledEvery is down, slow or limits its rate.
	troubledEvery = 10
	slowReply     = 2 * time.Second
	// timeToNotice is how long lastcall gets to learn who they are.
	timeToNotice = 4 * time.Second
	insertEvery  = 10 * time.Millisecond
)

// customerReceiver plays all the customers, and times the rows of the healthy ones.
type customerReceiver struct {
	mu        sync.Mutex
	latencies []float64 // in milliseconds
}

func (c *customerReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var row struct {
		Grp  int
		Body string
	}
	if err := json.NewDecoder(r.Body).Decode(&row); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if inserted, err := time.Parse(time.RFC3339Nano, row.Body); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.latencies = append(c.latencies, time.Since(inserted).Seconds()*1000)
		return
	}
	switch row.Grp / troubledEvery % 3 {
	case 0:
		w.WriteHeader(http.StatusServiceUnavailable)
	case 1:
		_ = sleep(r.Context(), slowReply) // the caller may have gone
	default:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

// await returns the latencies once there are n.
func (c *customerReceiver) await(ctx context.Context, n int) ([]float64, error) {
	for began := time.Now(); ; {
		c.mu.Lock()
		latencies := c.latencies
		c.mu.Unlock()
		if len(latencies) >= n {
			return latencies, nil
		}
		if time.Since(began) > time.Minute {
			return nil, fmt.Errorf("the healthy customers got %d of %d rows", len(latencies), n)
		}
		if err := sleep(ctx, insertEvery); err != nil {
			return nil, err
		}
	}
}

func (b *bench) customers(ctx context.Context) error {
	command, err := b.build(ctx, filepath.Join("..", "cmd", "lastcall"), "lastcall")
	if err != nil {
		return err
	}
	config := filepath.Join(b.programs, "customers.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, customersConfig, workers), 0o600); err != nil {
		return err
	}
	return b.eachEngine(func(e engine) error {
		for _, keys := range []string{"integer", "UUID"} {
			err := b.withScratch(ctx, e, func(s *scratch) error {
				latencies, err := b.timeCustomers(ctx, s, table{name: notes, divided: true, uuid: keys == "UUID"}, command, config)
				if err != nil {
					return err
				}
				ms := quantile(latencies, 0.99)
				b.record(result{
					work: fmt.Sprintf("%s, %s keys, insert to a healthy one of %s customers, p99 of %d", e.name, keys, count(groups), len(latencies)),
					ours: fmt.Sprintf("%.0f ms", ms), target: "< 1000 ms", met: ms < 1000,
				})
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// timeCustomers gives the troubled customers a backlog, runs the command, and inserts rows for the healthy ones.
func (b *bench) timeCustomers(ctx context.Context, s *scratch, t table, command, config string) (latencies []float64, err error) {
	receiver := new(customerReceiver)
	server := httptest.NewServer(receiver)
	defer server.Close()
	if err := s.createCustomers(ctx, t, server.URL, b.rows); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, command, "run", config)
	cmd.Env, cmd.Stderr = append(os.Environ(), "BENCH_DATABASE="+s.url), os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) }()
	if err := sleep(ctx, timeToNotice); err != nil {
		return nil, err
	}

	inserted := 0
	for began := time.Now(); time.Since(began) < b.watch; inserted++ {
		healthy := rand.N(groups/troubledEvery)*troubledEvery + 1 + rand.N(troubledEvery-1)
		now := "'" + time.Now().Format(time.RFC3339Nano) + "'"
		if err := errors.Join(s.execAll(ctx, s.insertNotes(t, b.rows+1+inserted, 1, fmt.Sprint(healthy), now, 0)), sleep(ctx, insertEvery)); err != nil {
			return nil, err
		}
	}
	return receiver.await(ctx, inserted)
}

func (s *scratch) createCustomers(ctx context.Context, t table, url string, backlog int) error {
	if err := s.create(ctx, t); err != nil {
		return err
	}
	troubled := fmt.Sprintf("i %% %d * %d", groups/troubledEvery, troubledEvery)
	return s.execAll(ctx,
		"CREATE TABLE endpoints (id integer PRIMARY KEY, url varchar(100), secret varchar(100))",
		fmt.Sprintf("INSERT INTO endpoints SELECT i - 1, concat('%s/', i), concat('whsec_%s', 1000 + i) FROM %s", url, "c2VjcmV0c2VjcmV0c2VjcmV0c2Vj", fmt.Sprintf(s.series, 1, groups)),
		s.insertNotes(t, 1, backlog, troubled, "'"+body+"'", 0),
		fmt.Sprintf(s.analyze, t.name),
	)
}
