package sqltable_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func TestTasksRenewTheirLeasesTogether(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		// A task renews on every third or fourth beat, so some beat has three of these: one that goes first, and two that queue.
		const tasks = 9
		var mostTables atomic.Int64
		pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
			if strings.Contains(call.SQL, "state <= 2") && call.Op == spydriver.Query {
				time.Sleep(50 * time.Millisecond) // so that the other tasks queue behind this one
			}
			err := call.Proceed()
			if tables := int64(strings.Count(call.SQL, "state <= 2")); err == nil && tables > mostTables.Load() {
				mostTables.Store(tables)
			} else if tables > 1 && err != nil && !errors.Is(err, driver.ErrSkip) && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
				t.Errorf("%s: %v", call.SQL, err)
			}
			return err
		})
		dueTimes := func(i int) []string { return db.Strings(fmt.Sprint("SELECT due_ms FROM side", i, " ORDER BY key_1")) }
		var before [tasks][]string
		for i := range tasks {
			name := fmt.Sprint("work", i)
			db.MustExec("CREATE TABLE " + name + " (id " + []string{"integer", "varchar(9)"}[i%2] + " PRIMARY KEY, body text)")
			db.MustExec("INSERT INTO " + name + " VALUES ('1', ''), ('2', ''), ('3', ''), ('4', '')")
			cfg := sqltable.Config{Table: name, Delete: true, SideTable: fmt.Sprint("side", i), Lease: 12 * time.Second}
			session, err := sqltable.New[note](pool, cfg).Open(t.Context(), task.OpenOptions{Task: name, Logger: slog.New(slog.DiscardHandler)})
			must(t, err)
			defer session.Close(context.Background())
			claim(t, session, 2)
			claim(t, session, 1)
			must(t, settle(t, session, claim(t, session, 1)[0], task.Retry, errors.New("no")))
			before[i] = dueTimes(i)
		}
		for i := range tasks {
			testenv.Eventually(t, "a renewal of the three that are held, and of no other", func() bool {
				now := dueTimes(i)
				return now[0] > before[i][0] && now[1] > before[i][1] && now[2] > before[i][2] && now[3] == before[i][3]
			})
		}
		testenv.Eventually(t, "a statement for several tasks", func() bool { return mostTables.Load() > 1 })
	})
}

func TestAHandlerThatHoldsTheOnlyConnectionLosesItsLeaseAndInTheEndItsRow(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db, "a")
	cfg.Lease = 500 * time.Millisecond
	pool := db.Reopen(t)
	pool.SetMaxOpenConns(1)
	tk := start(t, pool.DB, cfg, task.Config[sqltable.Row]{Workers: 1, Handle: func(ctx context.Context, _ task.Item[sqltable.Row]) error {
		if conn, err := pool.Conn(ctx); err == nil {
			defer conn.Close()
		}
		<-ctx.Done()
		return ctx.Err()
	}})
	testenv.Eventually(t, "the row to die", func() bool { return tk.Stats().Dead == 1 })
	if stats := tk.Stats(); stats.Retried > 0 || !strings.Contains(stats.LastError, "only connection") {
		t.Errorf("%+v", stats)
	}
}

func TestTheWriteLockStandsInForTheLeaseOfAHandlersTransaction(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db, "a")
	cfg.Lease = 2 * time.Second
	pool := db.Reopen(t)
	pool.SetMaxOpenConns(1)
	tk := start(t, pool.DB, cfg, task.Config[sqltable.Row]{Handle: sqltable.InTx(func(ctx context.Context, _ *sql.Tx, _ task.Item[sqltable.Row]) error {
		time.Sleep(2 * cfg.Lease)
		return ctx.Err()
	})})
	tk.waitDone(t, 1)
	tk.wantNoBlame(t)
}

func TestALeaseEndsOnceItsEntryIsAnothers(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db, "a")
	cfg.Lease = 4 * time.Second
	d := claim(t, open(t, db, cfg), 1)[0]
	db.MustExec("UPDATE lastcall_notes SET token = 2, due_ms = due_ms + 3600000")
	testenv.Eventually(t, "the end of the lease", func() bool { return d.Lease.Err() != nil })
}

// losingAnswer returns db behind a driver that carries out one write and then reports an error: the first that commits after a statement with this text.
func losingAnswer(t *testing.T, db *testenv.DB, text string) *testenv.DB {
	var seen, lost atomic.Bool
	spied := *db
	spied.DB = spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		err := call.Proceed()
		matches := err == nil && call.Op == spydriver.Exec && strings.HasPrefix(call.SQL, text)
		commits := matches && call.Tx == nil || call.Op == spydriver.Commit && seen.Load()
		if matches {
			seen.Store(true)
		}
		if commits && !lost.Swap(true) {
			return errors.New("the answer was lost")
		}
		return err
	})
	t.Cleanup(func() {
		if !lost.Load() {
			t.Error("no answer was lost")
		}
	})
	return &spied
}

func TestAClaimWhoseAnswerWasLostIsHandedBackAndIsNoCrash(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a")
		cfg.Lease = time.Hour
		session := open(t, losingAnswer(t, db, "INSERT"), cfg)
		if _, err := session.Claim(t.Context(), task.Demand{Max: 1, Fresh: 1, Bytes: 1 << 20}); err == nil {
			t.Fatal("the claim did not fail")
		}
		if claim(t, session, 1); db.Int("SELECT coalesce(crashes, 0) FROM lastcall_notes") != 0 {
			t.Error("it was counted as a crash")
		}
	})
}

func TestAMarkWhoseAnswerWasLostCountsAsDone(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	tk := start(t, losingAnswer(t, db, `UPDATE "notes"`).DB, notes(db, "a"), task.Config[sqltable.Row]{})
	testenv.Eventually(t, "its outcome", func() bool { return tk.Stats().Done+tk.Stats().HandedBack > 0 })
	if tk.wantNoBlame(t); tk.Stats().Done != 1 {
		t.Errorf("%+v", tk.Stats())
	}
}

func TestALockedRowIsNotGivenToAHandlerThatWouldMarkIt(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		table := sqltable.New[sqltable.Row](db.DB, notes(db, "locked", "free"))
		holder, err := db.BeginTx(t.Context(), nil)
		must(t, err)
		defer holder.Rollback()
		_, err = holder.ExecContext(t.Context(), "UPDATE notes SET result = 'held' WHERE id = 1")
		must(t, err)
		tk := start(t, nil, sqltable.Config{}, task.Config[sqltable.Row]{Source: table, Handle: table.SQL("UPDATE notes SET v = 2 WHERE id = :id")})
		tk.waitStall(t, task.StallLock, "row 1 is locked by "+db.Pick("", "process", ""))
		must(t, holder.Commit())
		tk.waitDone(t, 2)
		tk.wantNoBlame(t)
	}, testenv.Postgres, testenv.MySQL)
}
