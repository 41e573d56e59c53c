package sqltable_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

// doorman turns away a run of logins, from the nth from now, with an error that no dialect knows.
type doorman struct {
	db     *testenv.DB
	n, run atomic.Int64
}

func (d *doorman) Driver() driver.Driver { return d.db.DB.Driver() }

func (d *doorman) Connect(context.Context) (driver.Conn, error) {
	if left := d.n.Add(-1); -d.run.Load() < left && left <= 0 {
		return nil, errors.New("the account is locked")
	}
	return d.Driver().Open(d.db.DSN)
}

// The refusals move, row by row, through the logins between a claim and its mark.
func TestARefusedLoginIsNoRowsFault(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		cfg.Lease = time.Hour
		door, guarded := &doorman{db: db}, *db
		guarded.DB = sql.OpenDB(door)
		t.Cleanup(func() { _ = guarded.Close() })
		guarded.SetMaxIdleConns(0) // so that every statement logs in
		session := open(t, &guarded, cfg)

		const rows = 24
		var refusals []error
		succeeds := func(err error) bool {
			if refused, ok := errors.AsType[task.BatchError](err); ok {
				t.Fatalf("the row was blamed: %v", refused[0])
			}
			if err != nil && strings.Contains(err.Error(), "was lost") {
				t.Errorf("a refusal reads as a network fault: %v", err)
			}
			refusals = append(refusals, err)
			return err == nil
		}
		for n := range int64(rows) {
			db.MustExec("INSERT INTO notes (id, body) VALUES (?, 'hello')", n+1)
			nth, run := n/2+1, n%2+1
			door.n.Store(nth)
			door.run.Store(run)
			var claimed task.Claimed[note]
			testenv.Eventually(t, "a claim", func() bool {
				var err error
				claimed, err = session.Claim(t.Context(), task.Demand{Max: 1, Fresh: 1, Retries: 1, Bytes: 1 << 20, Window: 100})
				return succeeds(err) && len(claimed.Deliveries) > 0
			})
			d := claimed.Deliveries[0]
			if d.Err != nil || d.Item.Attempt != 1 {
				t.Fatalf("with %d refusals from login %d, the row came as attempt %d with the error %v", run, nth, d.Item.Attempt, d.Err)
			}
			testenv.Eventually(t, "a mark", func() bool { return succeeds(settle(t, session, d, task.Done, nil)) })
		}
		if !slices.ContainsFunc(refusals, func(err error) bool { return err != nil }) {
			t.Error("no refusal was reported")
		}
		if sent := db.Int("SELECT count(*) FROM notes WHERE sent = 1"); sent != rows {
			t.Errorf("%d of %d rows are marked", sent, rows)
		}
	})
}
