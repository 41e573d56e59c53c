package sqltable_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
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
	if table, ok := cfg.Source.(*sqltable.Table[T]); ok {
		cfg.Source = vouched(t, table)
	}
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

// vouched returns a source that fails the test if it refuses to start on a table that its Check passes.
func vouched[T any](t *testing.T, table *sqltable.Table[T]) task.Source[T] {
	return vouchedTable[T]{t, table}
}

type vouchedTable[T any] struct {
	t     *testing.T
	table *sqltable.Table[T]
}

func (v vouchedTable[T]) Open(ctx context.Context, opts task.OpenOptions) (task.Session[T], error) {
	session, err := v.table.Open(ctx, opts)
	if errors.Is(err, lastcall.ErrConfig) {
		if _, checkErr := v.table.Check(ctx, opts.Task); checkErr == nil {
			v.t.Errorf("the check passes, but the start is refused: %v", err)
		}
	}
	return session, err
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
	session, err := vouched(t, sqltable.New[note](db.DB, cfg)).Open(t.Context(), task.OpenOptions{Task: "notes", Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(func() { _ = session.Close(context.Background()) })
	return session
}

// claim waits until a session has given n deliveries.
func claim[T any](t *testing.T, session task.Session[T], n int) (deliveries []task.Delivery[T]) {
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

func settle[T any](t *testing.T, session task.Session[T], d task.Delivery[T], outcome task.Outcome, err error) error {
	t.Helper()
	return session.Settle(t.Context(), []task.Result{{Receipt: d.Receipt, Outcome: outcome, Err: err, Delay: time.Hour}})
}

// running is a task that works in the background until its test ends.
type running struct {
	*task.Task
	mu sync.Mutex
	// calls has the items that the handler was given, by key.
	calls map[string][]task.Item[sqltable.Row]
}

// start runs a task on a table. Unless base has a handler, every call succeeds.
func start(t *testing.T, pool *sql.DB, cfg sqltable.Config, base task.Config[sqltable.Row]) *running {
	t.Helper()
	r, handle := &running{calls: map[string][]task.Item[sqltable.Row]{}}, base.Handle
	base.Name, base.Workers = cmp.Or(base.Name, "notes"), cmp.Or(base.Workers, 4)
	if base.Source == nil {
		base.Source = vouched(t, sqltable.New[sqltable.Row](pool, cfg))
	}
	base.Handle = func(ctx context.Context, it task.Item[sqltable.Row]) error {
		r.mu.Lock()
		r.calls[it.Key] = append(r.calls[it.Key], it)
		r.mu.Unlock()
		if handle == nil {
			return nil
		}
		return handle(ctx, it)
	}
	r.Task = task.New(base)
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Budget: 5 * time.Second})
	app.Add(r.Task)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- app.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		<-ended
	})
	return r
}

func (r *running) callsOf(key string) []task.Item[sqltable.Row] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls[key])
}

func (r *running) waitDone(t *testing.T, n int64) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(n, " rows to be done"), func() bool { return r.Stats().Done >= n })
}

// waitStall waits for a stall with this cause whose detail holds a text.
func (r *running) waitStall(t *testing.T, cause task.StallCause, text string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("a %s stall that says %q", cause, text), func() bool {
		stall := r.Stats().Stall
		return stall != nil && stall.Cause == cause && strings.Contains(stall.Detail, text)
	})
}

func (r *running) waitNoStall(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "the stall to clear", func() bool { return r.Stats().Stall == nil && r.Stats().Outage == "" })
}

// wantNoBlame checks that no attempt was spent, and that no row was given to the handler twice.
func (r *running) wantNoBlame(t *testing.T) {
	t.Helper()
	if stats := r.Stats(); stats.Retried+stats.Dead > 0 || int64(stats.Durations.Count) != stats.Done {
		t.Errorf("%d calls for %d rows; %d retried, %d dead: %s", stats.Durations.Count, stats.Done, stats.Retried, stats.Dead, stats.LastError)
	}
}

// addNotes inserts pending rows with the ids from one number to another.
func addNotes(db *testenv.DB, from, to int) {
	var rows []string
	for id := from; id <= to; id++ {
		rows = append(rows, fmt.Sprintf("(%d, 'row %[1]d')", id))
	}
	db.MustExec("INSERT INTO notes (id, body) VALUES " + strings.Join(rows, ", "))
}
