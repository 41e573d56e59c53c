package sqltable_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func poll(t *testing.T, session task.Session[note]) []task.Delivery[note] {
	t.Helper()
	time.Sleep(10 * time.Millisecond) // too long for the last shared answer to serve
	claimed, err := session.Claim(t.Context(), task.Demand{Max: 1, Fresh: 1, Bytes: 1 << 20, Window: 1, Polling: true})
	must(t, err)
	return claimed.Deliveries
}

// lock takes a table's strongest lock until the returned function is called.
func lock(t *testing.T, db *testenv.DB, table string) (unlock func()) {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = tx.ExecContext(t.Context(), "LOCK TABLE "+table)
	must(t, err)
	return func() { _ = tx.Rollback() }
}

func TestPausedTasksLockedTableDelaysNoPoll(t *testing.T) {
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db)
	running := open(t, db, cfg)
	db.MustExec("CREATE TABLE others (LIKE notes INCLUDING ALL)")
	cfg.Table = "others"
	paused, err := sqltable.New[note](db.DB, cfg).Open(t.Context(), task.OpenOptions{Task: "others", Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer paused.Close(context.Background())
	for range 10 {
		poll(t, paused)
		poll(t, running)
	}

	defer lock(t, db, "others")()
	began := time.Now()
	for range 20 {
		poll(t, running)
	}
	if took := time.Since(began); took > 10*time.Second {
		t.Errorf("20 polls took %v", took)
	}
}

func TestWaitForALockDoesNotPutOffTheSweep(t *testing.T) {
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db)
	db.MustExec("INSERT INTO notes (id, body) VALUES (5, 'first'), (6, 'second')")
	session := open(t, db, cfg)
	claim(t, session, 1)
	time.Sleep(1100 * time.Millisecond) // until a sweep is due
	time.AfterFunc(5*time.Second, lock(t, db, "notes"))
	claim(t, session, 1)

	db.MustExec("INSERT INTO notes (id, body) VALUES (1, 'late')")
	claim(t, session, 1) // gives up before nine times the wait
}
