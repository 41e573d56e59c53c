package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const webhookConfig = `database: ${BENCH_DATABASE}
log: {level: warn}
tasks:
  notes:
    table: notes
    pending: done = 0
    done: done = 1
    workers: %d
    webhook: {url: %q}
`

func (b *bench) webhook(ctx context.Context) error {
	command, err := b.build(ctx, filepath.Join("..", "cmd", "lastcall"), "lastcall")
	if err != nil {
		return err
	}
	config := filepath.Join(b.programs, "lastcall.yaml")

	var received atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, err := io.Copy(io.Discard, r.Body); n > 0 && err == nil {
			received.Add(1)
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	defer receiver.Close()
	if err := os.WriteFile(config, fmt.Appendf(nil, webhookConfig, workers, receiver.URL), 0o600); err != nil {
		return err
	}

	e := b.databases[len(b.databases)-1]
	measure := func(send func(*scratch) (outcome, error)) func() (float64, error) {
		return func() (rate float64, err error) {
			received.Store(0)
			err = b.withScratch(ctx, e, func(s *scratch) error {
				o, err := send(s)
				rate = o.rate()
				return err
			})
			if err == nil && received.Load() != int64(b.rows) {
				err = fmt.Errorf("the receiver got %d of %d requests", received.Load(), b.rows)
			}
			return rate, err
		}
	}
	throughCommand := func(command string) func() (float64, error) {
		return measure(func(s *scratch) (outcome, error) { return b.runCommand(ctx, s, command, config) })
	}
	peer, want := "bare Go client", 0.6
	measurePeer := measure(func(s *scratch) (outcome, error) {
		return s.run(ctx, job{Role: "post", Rows: b.rows, Receiver: receiver.URL})
	})
	if b.baseline != nil {
		theirs, err := b.build(ctx, filepath.Join(b.baseline.tree, "cmd", "lastcall"), "baseline-lastcall")
		if err != nil {
			return err
		}
		peer, want, measurePeer = b.baseline.name, keepUp, throughCommand(theirs)
	}
	rates, err := medians(b.rounds, throughCommand(command), measurePeer)
	if err == nil {
		b.recordRates(e.name+", webhook through the command", rates[0], peer, rates[1], want)
	}
	return err
}

// runCommand times the command from its launch to its exit.
func (b *bench) runCommand(ctx context.Context, s *scratch, command, config string) (outcome, error) {
	if err := s.create(ctx, table{name: notes, pending: b.rows}); err != nil {
		return outcome{}, err
	}
	cmd := exec.CommandContext(ctx, command, "run", "--until-empty", config)
	cmd.Env = append(os.Environ(), "BENCH_DATABASE="+s.url)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return outcome{}, err
	}
	peak := watchMemory(cmd.Process.Pid)
	err := cmd.Wait()
	o := outcome{Began: began, Ended: time.Now(), Handled: b.rows, PeakMemory: peak()}
	if err != nil {
		return o, fmt.Errorf("lastcall run: %w\n%s", err, &out)
	}
	return o, s.expect(ctx, 0, notes, "done = 0")
}

// postBare sends requests like the command's, as many at a time, and reads no database.
func postBare(ctx context.Context, _ *sql.DB, j job) (outcome, error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}}
	var next, sent atomic.Int64
	began := time.Now()
	g, ctx := errgroup.WithContext(ctx)
	for range workers {
		g.Go(func() error {
			for id := next.Add(1); id <= int64(j.Rows); id = next.Add(1) {
				if err := post(ctx, client, j.Receiver, bareRow(int(id))); err != nil {
					return err
				}
				sent.Add(1)
			}
			return nil
		})
	}
	err := g.Wait()
	return outcome{Began: began, Ended: time.Now(), Handled: int(sent.Load())}, err
}

func post(ctx context.Context, client *http.Client, url string, row []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(row))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", rand.Text())
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusNoContent {
		err = errors.New(resp.Status)
	}
	return errors.Join(err, resp.Body.Close())
}
