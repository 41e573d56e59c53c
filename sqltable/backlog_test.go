package sqltable_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// openSpied begins a session that a test drives by hand, and whose every call of the driver goes through hook.
func openSpied(t *testing.T, db *testenv.DB, cfg sqltable.Config, hook spydriver.Hook) task.Session[note] {
	t.Helper()
	source := sqltable.New[note](spydriver.Open(t, db.Driver, db.DSN, hook), cfg)
	session, err := source.Open(t.Context(), task.OpenOptions{Task: "notes", Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { _ = session.Close(context.Background()) })
	return session
}

func settleAll(t *testing.T, session task.Session[note], deliveries []task.Delivery[note]) {
	t.Helper()
	results := make([]task.Result, len(deliveries))
	for i, d := range deliveries {
		results[i] = task.Result{Receipt: d.Receipt, Outcome: task.Done}
	}
	must(t, session.Settle(t.Context(), results))
}

func TestAClaimOnPostgresThatExpectsNoRivalAndMeetsOneWinsTheOtherRows(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db)
	db.MustExec("INSERT INTO notes (id, body) SELECT i, '' FROM generate_series(1, 2000) i")
	var inserts []string // Only the goroutine that claims touches it.
	session := openSpied(t, db, cfg, func(_ context.Context, call *spydriver.Call) error {
		if call.Op != spydriver.Exec || !strings.HasPrefix(call.SQL, "INSERT") {
			return call.Proceed()
		}
		kind := "plain"
		if strings.Contains(call.SQL, "ON CONFLICT") {
			kind = "careful"
		}
		if inserts = append(inserts, kind); len(inserts) == 4 {
			db.MustExec("INSERT INTO lastcall_notes (key_1, state, token, due_ms, seed) VALUES (700, 1, 77, 9e15, 77)")
		}
		return call.Proceed()
	})

	won := map[int64]bool{}
	for range 8 {
		claimed, err := session.Claim(t.Context(), task.Demand{Max: 200, Fresh: 200, Bytes: 1 << 20, Window: 200})
		must(t, err)
		for _, d := range claimed.Deliveries {
			won[d.Item.Value.ID] = true
		}
	}
	if len(won) != 1599 || won[700] || db.Int("SELECT token FROM lastcall_notes WHERE key_1 = 700") != 77 {
		t.Errorf("won %d rows, want 1599; won the rival's: %t", len(won), won[700])
	}
	if got, want := fmt.Sprint(inserts), "[careful careful plain plain careful careful careful careful careful]"; got != want {
		t.Errorf("the inserts were %s, want %s", got, want)
	}
}

func TestTwoThousandScatteredRowsAreOneClaimAndOneCompletion(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		db.MustExec("INSERT INTO notes (id, body) WITH RECURSIVE digits(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM digits WHERE i < 49) " +
			"SELECT 100 * a.i + 2 * b.i, '' FROM digits a, digits b")
		var mu sync.Mutex
		var marks []string
		session := openSpied(t, db, cfg, func(_ context.Context, call *spydriver.Call) error {
			err := call.Proceed()
			if err == nil && call.Op == spydriver.Exec && strings.HasPrefix(call.SQL, "UPDATE") && strings.Contains(call.SQL, "sent = 1") {
				mu.Lock()
				defer mu.Unlock()
				marks = append(marks, call.SQL)
			}
			return err
		})
		claimed, err := session.Claim(t.Context(), task.Demand{Max: 2000, Fresh: 2000, Bytes: 1 << 20, Window: 2000})
		must(t, err)
		if db.Kind == testenv.MySQL { // A join, or a scan, would wait for this row.
			tx, err := db.BeginTx(t.Context(), nil)
			must(t, err)
			defer func() { _ = tx.Rollback() }()
			_, err = tx.ExecContext(t.Context(), "UPDATE notes SET body = 'locked' WHERE id = 4000")
			must(t, err)
		}
		settleAll(t, session, claimed.Deliveries)

		mu.Lock()
		defer mu.Unlock()
		if done := db.Int("SELECT count(*) FROM notes WHERE sent = 1"); done != 2000 || len(marks) != 1 {
			t.Errorf("%d rows were marked in %d statements", done, len(marks))
		}
	})
}

func TestAClaimOfTheWidestKeysOnMySQLIsMarkedThroughTheIndex(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	var columns, names []string
	for i := range 16 {
		names = append(names, fmt.Sprint("k", i))
		columns = append(columns, names[i]+" varchar(48)")
	}
	key := strings.Join(names, ", ")
	db.MustExec("CREATE TABLE notes (id bigint, body text, sent int DEFAULT 0, " + strings.Join(columns, ", ") + ", PRIMARY KEY (" + key + ")) CHARSET utf8mb4")
	db.MustExec("INSERT INTO notes (id, body, " + key + ") WITH RECURSIVE digits(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM digits WHERE i < 49) " +
		"SELECT 50 * a.i + b.i, ''" + strings.Repeat(", 50 * a.i + b.i", len(names)) + " FROM digits a, digits b")
	cfg := sqltable.Config{Table: "notes", Pending: "sent = 0", Done: "sent = 1"}
	var plan string
	session := openSpied(t, db, cfg, func(ctx context.Context, call *spydriver.Call) error {
		if call.Op == spydriver.Exec && strings.HasPrefix(call.SQL, "UPDATE") && strings.Contains(call.SQL, "sent = 1") {
			args := make([]any, strings.Count(call.SQL, "?"))
			for i := range args {
				args[i] = fmt.Sprint(i / len(names))
			}
			if err := db.QueryRowContext(ctx, "EXPLAIN FORMAT=JSON "+call.SQL, args...).Scan(&plan); err != nil {
				plan = err.Error()
			}
		}
		return call.Proceed()
	})
	claimed, err := session.Claim(t.Context(), task.Demand{Max: 2000, Fresh: 2000, Bytes: 1 << 20, Window: 2000})
	must(t, err)
	settleAll(t, session, claimed.Deliveries)
	if !strings.Contains(plan, `"access_type": "range"`) {
		t.Errorf("the plan of the mark is %.400s", plan)
	}
	// MariaDB would plan twice as many, but a server that takes packets of 4 MiB could not be sent them.
	if done := db.Int("SELECT count(*) FROM notes WHERE sent = 1"); done != 1000 {
		t.Errorf("%d rows were marked, want 1000", done)
	}
}
