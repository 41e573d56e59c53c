package sqltable_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

type note struct {
	ID   int64  `db:"id"`
	Body string `db:"body"`
}

// notes creates a table with one pending row per body, with ids from 1.
func notes(db *testenv.DB, bodies ...string) sqltable.Config {
	db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY, body text, sent integer NOT NULL DEFAULT 0, v integer NOT NULL DEFAULT 1, g varchar(10), result text)")
	for i, body := range bodies {
		db.MustExec("INSERT INTO notes (id, body) VALUES (?, ?)", i+1, body)
	}
	return sqltable.Config{Table: "notes", Pending: "sent = 0", Done: "sent = 1"}
}

// drain runs a task until its table is empty.
func drain[T any](t *testing.T, cfg task.Config[T]) (*task.Task, error) {
	t.Helper()
	cfg.Name, cfg.UntilEmpty = "notes", true
	if cfg.Backoff.Min == 0 {
		cfg.Backoff.Min = time.Millisecond
	}
	tk := task.New(cfg)
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	app.Add(tk)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return tk, app.Run(ctx)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open begins a session that a test drives by hand.
func open(t *testing.T, db *testenv.DB, cfg sqltable.Config) task.Session[note] {
	t.Helper()
	session, err := sqltable.New[note](db.DB, cfg).Open(t.Context(), task.OpenOptions{Task: "notes", Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(func() { _ = session.Close(context.Background()) })
	return session
}

// claim waits until a session has given n deliveries.
func claim(t *testing.T, session task.Session[note], n int) (deliveries []task.Delivery[note]) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); len(deliveries) < n; time.Sleep(5 * time.Millisecond) {
		left := n - len(deliveries)
		claimed, err := session.Claim(t.Context(), task.Demand{Max: left, Fresh: left, Retries: left, Bytes: 1 << 20, Window: 100})
		must(t, err)
		if deliveries = append(deliveries, claimed.Deliveries...); time.Now().After(end) {
			t.Fatalf("got %d of %d deliveries", len(deliveries), n)
		}
	}
	return deliveries
}

func settle(t *testing.T, session task.Session[note], d task.Delivery[note], outcome task.Outcome, err error) error {
	t.Helper()
	return session.Settle(t.Context(), []task.Result{{Receipt: d.Receipt, Outcome: outcome, Err: err, Delay: time.Hour}})
}
