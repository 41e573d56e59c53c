package sqltable_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// ledgerNotes creates n pending notes, and a ledger in which nothing is unique, so that a write made twice shows.
func ledgerNotes(db *testenv.DB, n int) sqltable.Config {
	cfg := notes(db)
	addNotes(db, 1, n)
	db.MustExec("CREATE TABLE ledger (id integer)")
	return cfg
}

// booking writes each item to the ledger, and then calls after for it.
func booking(after func(context.Context, task.Item[note]) error) func(context.Context, *sql.Tx, []task.Item[note]) error {
	return func(ctx context.Context, tx *sql.Tx, items []task.Item[note]) error {
		for _, it := range items {
			if _, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO ledger VALUES (%d)", it.Value.ID)); err != nil {
				return err
			}
			if err := after(ctx, it); err != nil {
				return err
			}
		}
		return nil
	}
}

func bookOnly(context.Context, task.Item[note]) error { return nil }

// wantLedger checks that exactly the marked notes were booked, once each, and that there are n.
func wantLedger(t *testing.T, db *testenv.DB, n int) {
	t.Helper()
	booked, marked := db.Strings("SELECT id FROM ledger ORDER BY id"), db.Strings("SELECT id FROM notes WHERE sent = 1 ORDER BY id")
	if len(booked) != n || !slices.Equal(booked, marked) {
		t.Errorf("want %d rows booked once; booked %v, marked %v", n, booked, marked)
	}
}

func wantOnlyDead(t *testing.T, tk *task.Task, reasons map[string]string) {
	t.Helper()
	dead, err := tk.Dead(t.Context(), 100)
	must(t, err)
	for _, d := range dead {
		if reason, ok := reasons[d.Key]; !ok || !strings.Contains(d.Error, reason) {
			t.Errorf("row %s died of %q", d.Key, d.Error)
		}
	}
	if len(dead) != len(reasons) {
		t.Errorf("dead: %v; want %v", dead, reasons)
	}
}

func TestABatchCommitsOnceWithoutTheRowsThatWereCancelled(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		var calls [][]int64
		handle := sqltable.InTxBatch(func(ctx context.Context, tx *sql.Tx, items []task.Item[note]) error {
			var ids []int64
			for _, it := range items {
				ids = append(ids, it.Value.ID)
			}
			calls = append(calls, ids)
			return booking(bookOnly)(ctx, tx, items)
		})
		_, err := drain(t, task.Config[note]{
			Source: sqltable.New[note](db.DB, ledgerNotes(db, 5)),
			HandleBatch: func(ctx context.Context, items []task.Item[note]) error {
				db.MustExec("UPDATE notes SET sent = 2 WHERE id = 3")
				return handle(ctx, items)
			},
		})
		must(t, err)
		if got := fmt.Sprint(calls); got != "[[1 2 4 5]]" {
			t.Errorf("the calls were %s", got)
		}
		wantLedger(t, db, 4)
	})
}

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestARowThatFailsTakesNoOtherWithIt(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		var snoozes atomic.Int32
		tk, _ := drain(t, task.Config[note]{
			Source: sqltable.New[note](db.DB, ledgerNotes(db, 30)), Attempts: 1,
			HandleBatch: sqltable.InTxBatch(booking(func(_ context.Context, it task.Item[note]) error {
				switch it.Value.ID {
				case 1:
					return errors.New("no funds")
				case 7:
					panic("a bug")
				case 8:
					return task.BatchError{5: task.Permanent(errors.New("closed account"))}
				case 15:
					return (*brokenError)(nil)
				case 20:
					if snoozes.Add(1) < 10 {
						return task.Snooze(time.Millisecond)
					}
				}
				return nil
			})),
		})
		wantOnlyDead(t, tk, map[string]string{"1": "no funds", "7": "panic: a bug", "8": "closed account", "15": "nil pointer"})
		wantLedger(t, db, 26)
	})
}

func TestARowThatHangsIsTheOnlyOneToTimeOut(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	tk, _ := drain(t, task.Config[note]{
		Source: sqltable.New[note](db.DB, ledgerNotes(db, 6)), Attempts: 1, Timeout: 700 * time.Millisecond,
		HandleBatch: sqltable.InTxBatch(booking(func(ctx context.Context, it task.Item[note]) error {
			if it.Value.ID == 4 {
				<-ctx.Done()
			}
			return ctx.Err()
		})),
	})
	wantOnlyDead(t, tk, map[string]string{"4": "deadline"})
	wantLedger(t, db, 5)
}

func TestALockedRowHoldsUpNoOtherOfItsBatch(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := ledgerNotes(db, 8)
		holder, err := db.BeginTx(t.Context(), nil)
		must(t, err)
		handle, first := sqltable.InTxBatch(booking(bookOnly)), true
		_, err = drain(t, task.Config[note]{
			Source: sqltable.New[note](db.DB, cfg), Attempts: 1,
			HandleBatch: func(ctx context.Context, items []task.Item[note]) error {
				if first {
					first = false
					if _, err := holder.ExecContext(ctx, "UPDATE notes SET body = 'held' WHERE id = 3"); err != nil {
						t.Error(err)
					}
					defer holder.Rollback() //nolint:errcheck // the ledger shows whether it did
					defer wantLedger(t, db, 7)
				}
				return handle(ctx, items)
			},
		})
		must(t, err)
		wantLedger(t, db, 8)
	}, testenv.Postgres, testenv.MySQL)
}

// Each batch locks the accounts in an order of its own, and holds them long enough to meet the others.
func TestBatchesBetweenTheSameAccountsTakeTurns(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const rows, size, accounts = 400, 10, 7
		cfg := ledgerNotes(db, rows)
		db.MustExec("CREATE TABLE accounts (id integer PRIMARY KEY, visits integer NOT NULL DEFAULT 0)")
		for id := range accounts {
			db.MustExec("INSERT INTO accounts (id) VALUES (?)", id)
		}
		var conflicts atomic.Int32
		transfer := func(ctx context.Context, tx *sql.Tx, items []task.Item[note]) error {
			return booking(func(ctx context.Context, it task.Item[note]) error {
				_, err := tx.ExecContext(ctx, fmt.Sprint("UPDATE accounts SET visits = visits + 1 WHERE id = ", it.Value.ID%accounts))
				if err != nil {
					conflicts.Add(1)
				}
				time.Sleep(time.Millisecond)
				return err
			})(ctx, tx, items)
		}
		var peers sync.WaitGroup
		for range 2 {
			pool := db.Reopen(t)
			peers.Go(func() {
				if _, err := drain(t, task.Config[note]{
					Source: sqltable.New[note](pool.DB, cfg), Workers: 4, BatchSize: size, Attempts: 1, HandleBatch: sqltable.InTxBatch(transfer),
				}); err != nil {
					t.Error(err)
				}
			})
		}
		peers.Wait()
		wantLedger(t, db, rows)
		if visits := db.Int("SELECT sum(visits) FROM accounts"); visits != rows {
			t.Errorf("%d visits for %d rows", visits, rows)
		}
		// MySQL's processes do not wait for each other, since a deadlock costs little there.
		if n := conflicts.Load(); db.Kind == testenv.Postgres && n > rows/size/2 {
			t.Errorf("%d conflicts in %d batches", n, rows/size)
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestSQLBatchBindsEachRowsOwnValues(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		table := sqltable.New[note](db.DB, ledgerNotes(db, 20))
		db.MustExec("CREATE TABLE copies (id integer CHECK (id <> 13), body text)")
		handle := table.SQLBatch("INSERT INTO ledger VALUES (:id)", "INSERT INTO copies VALUES (:id, :body)")
		tk, _ := drain(t, task.Config[note]{Source: table, Attempts: 2, HandleBatch: handle})
		wantOnlyDead(t, tk, map[string]string{"13": "statement 2"})
		wantLedger(t, db, 19)
		if n := db.Int("SELECT count(*) FROM copies JOIN notes ON notes.id = copies.id AND notes.body = copies.body"); n != 19 {
			t.Errorf("%d rows were copied right", n)
		}
	})
}

func TestOnPgxABatchsStatementsTravelTogether(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	var singly atomic.Int32
	pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		if strings.HasPrefix(call.SQL, "INSERT INTO ledger") {
			singly.Add(1)
		}
		return call.Proceed()
	})
	cfg := ledgerNotes(db, 20)
	cfg.History = time.Hour
	table := sqltable.New[note](pool, cfg)
	tk, err := drain(t, task.Config[note]{Source: table, HandleBatch: table.SQLBatch("INSERT INTO ledger VALUES (:id)")})
	must(t, err)
	wantLedger(t, db, 20)
	if n := singly.Load(); n > 0 {
		t.Errorf("%d statements had a round trip of their own", n)
	}
	if story, err := tk.Story(t.Context(), "7"); err != nil || len(story.History) != 1 {
		t.Errorf("the history of a row is %v, %v", story.History, err)
	}
}

func TestABatchWhoseRollbackIsIncompleteIsNotRunAgain(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	table := sqltable.New[note](db.DB, ledgerNotes(db, 3))
	db.MustExec("ALTER TABLE ledger ENGINE = MyISAM")
	db.MustExec("CREATE TABLE copies (id integer CHECK (id <> 2))")
	tk, _ := drain(t, task.Config[note]{Source: table, HandleBatch: table.SQLBatch("INSERT INTO ledger VALUES (:id)", "INSERT INTO copies VALUES (:id)")})
	const reason = "no transactions"
	wantOnlyDead(t, tk, map[string]string{"1": reason, "2": reason, "3": reason})
	if booked := db.Strings("SELECT id FROM ledger ORDER BY id"); !slices.Equal(booked, []string{"1", "2"}) {
		t.Errorf("booked %v", booked)
	}
}

func TestInTxBatchRefusesItemsFromElsewhere(t *testing.T) {
	if err := sqltable.InTxBatch(booking(bookOnly))(t.Context(), []task.Item[note]{{}}); !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyPlainWritesHaveNoBatchCaveat(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := ledgerNotes(db, 1)
		db.MustExec("CREATE TABLE accounts (id integer PRIMARY KEY, balance integer)")
		db.MustExec("CREATE TABLE log (id " + db.Serial() + ", account integer REFERENCES accounts (id))")
		db.MustExec("CREATE TABLE watched (id integer)")
		db.MustExec(db.Pick(
			"CREATE TRIGGER watch AFTER INSERT ON watched BEGIN SELECT 1; END",
			"CREATE TRIGGER watch BEFORE UPDATE ON watched FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
			"CREATE TRIGGER watch BEFORE INSERT ON watched FOR EACH ROW SET NEW.id = 1"))
		db.MustExec("CREATE TABLE late (id integer" + db.Pick(
			" REFERENCES accounts DEFERRABLE INITIALLY DEFERRED)", " UNIQUE DEFERRABLE)", ") ENGINE = MyISAM"))
		db.MustExec("CREATE TABLE stamped (id integer, at timestamp DEFAULT CURRENT_TIMESTAMP)")

		caveat := func(cfg sqltable.Config, statement string) string {
			table := sqltable.New[note](db.DB, cfg)
			table.SQLBatch(statement)
			found, err := table.Check(t.Context(), "notes")
			must(t, err)
			return found.BatchCaveat
		}
		for statement, want := range map[string]string{
			"UPDATE accounts SET balance = coalesce(balance, 0) - (:v) WHERE id IN (:id)": "",
			"INSERT INTO log (account) VALUES (:id)":                                      "",
			"UPDATE accounts SET balance = length(:body)":                                 "calls length",
			"UPDATE stamped SET at = CURRENT_TIMESTAMP":                                   "calls CURRENT_TIMESTAMP",
			"UPDATE accounts SET balance = (SELECT count(*) FROM notes WHERE sent = 0)":   "of one table alone",
			"INSERT INTO ledger SELECT id FROM notes":                                     "of one table alone",
			"DELETE FROM accounts WHERE id = :id":                                         "of one table alone",
			"UPDATE notes SET sent = 2 WHERE id = :id + 1":                                "own table",
			"INSERT INTO watched VALUES (:id)":                                            "has a trigger",
			"INSERT INTO late VALUES (:id)":                                               db.Pick("deferrable", "deferrable", "no transactions"),
			"INSERT INTO stamped (id) VALUES (:id)":                                       db.Pick("", "has a default that calls", ""),
		} {
			if got := caveat(cfg, statement); (got == "") != (want == "") || !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", statement, got, want)
			}
		}
		cfg.Done += ", result = CURRENT_TIMESTAMP"
		if got := caveat(cfg, "INSERT INTO ledger VALUES (:id)"); got != "the mark calls CURRENT_TIMESTAMP" {
			t.Errorf("got %q", got)
		}
	})
}

func TestABatchThatCommitsByItselfFailsTheTask(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		var calls atomic.Int32
		_, err := drain(t, task.Config[note]{
			Source: sqltable.New[note](db.DB, ledgerNotes(db, 4)), Workers: 1,
			HandleBatch: sqltable.InTxBatch(func(ctx context.Context, tx *sql.Tx, items []task.Item[note]) error {
				if err := booking(bookOnly)(ctx, tx, items); err != nil || calls.Add(1) > 10 { // the bound lets a failing test end
					return err
				}
				return tx.Commit()
			}),
		})
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), "ended the transaction itself") || calls.Load() != 1 {
			t.Errorf("after %d calls the task ended with %v", calls.Load(), err)
		}
	})
}
