package sqltable_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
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

func withMyISAM(t *testing.T) *testenv.DB {
	db := testenv.NewDB(t, testenv.MySQL)
	db.MustExec("CREATE TABLE debits (id integer) ENGINE = MyISAM")
	db.MustExec("CREATE TABLE receipts (id integer PRIMARY KEY, n integer)")
	db.MustExec("INSERT INTO receipts VALUES (1, 0), (2, 0)")
	return db
}

func TestARowWhoseRollbackIsIncompleteIsNotRunAgain(t *testing.T) {
	t.Parallel()
	db := withMyISAM(t)
	table := sqltable.New[note](db.DB, notes(db, "debits and fails", "only fails", "succeeds"))
	debit := table.SQL("INSERT INTO debits VALUES (:id)", "INSERT INTO receipts VALUES (:id, 0)")
	fail := table.SQL("INSERT INTO receipts VALUES (:id, 0)")
	tk, _ := drain(t, task.Config[note]{Source: table, Workers: 1, Attempts: 3, Handle: func(ctx context.Context, it task.Item[note]) error {
		if it.Value.ID == 2 {
			return fail(ctx, it)
		}
		return debit(ctx, it)
	}})
	if got := fmt.Sprint(db.Strings("SELECT id FROM debits ORDER BY id")); got != "[1 3]" {
		t.Errorf("the debits are %s, want [1 3]", got)
	}
	dead, err := tk.Dead(t.Context(), 10)
	if must(t, err); len(dead) != 2 {
		t.Fatalf("these rows are dead: %v, want two", dead)
	}
	for _, d := range dead {
		if kept := strings.Contains(d.Error, "rollback was incomplete"); kept != (d.Key == "1") || kept != (d.Attempts == 1) || !strings.Contains(d.Error, "Duplicate") {
			t.Errorf("row %s died after %d attempts of: %s", d.Key, d.Attempts, d.Error)
		}
	}
}

func TestADeadlockDoesNotRepeatAWriteThatStayed(t *testing.T) {
	t.Parallel()
	for _, hangs := range []bool{false, true} {
		t.Run(fmt.Sprint("the rollback hangs=", hangs), func(t *testing.T) {
			t.Parallel()
			db := withMyISAM(t)
			var deadlocked atomic.Bool
			pool := spydriver.Open(t, db.Driver, db.DSN, func(ctx context.Context, call *spydriver.Call) error {
				if hangs && call.Op == spydriver.Rollback && deadlocked.Swap(false) {
					<-ctx.Done()
				}
				return call.Proceed()
			})
			cfg := notes(db, "a", "b")
			cfg.Lease = 3 * time.Second
			var bothLocked sync.WaitGroup
			bothLocked.Add(2)
			var calls atomic.Int32
			tk, _ := drain(t, task.Config[note]{
				Source: sqltable.New[note](pool, cfg), Workers: 2,
				Handle: sqltable.InTx(func(ctx context.Context, tx *sql.Tx, it task.Item[note]) error {
					_, debit := tx.ExecContext(ctx, "INSERT INTO debits VALUES (?)", it.Value.ID)
					_, own := tx.ExecContext(ctx, "UPDATE receipts SET n = n + 1 WHERE id = ?", it.Value.ID)
					if calls.Add(1) <= 2 {
						bothLocked.Done()
						bothLocked.Wait()
					}
					_, other := tx.ExecContext(ctx, "UPDATE receipts SET n = n + 1 WHERE id = ?", 3-it.Value.ID)
					if other != nil {
						deadlocked.Store(true)
					}
					return errors.Join(debit, own, other)
				}),
			})
			if debits := db.Int("SELECT count(*) FROM debits"); debits != 2 || tk.Stats().Done != 1 {
				t.Errorf("%d debits and %d rows done, want 2 and 1", debits, tk.Stats().Done)
			}
		})
	}
}

func TestCheckNamesAWrittenTableWithoutTransactions(t *testing.T) {
	t.Parallel()
	db := withMyISAM(t)
	cfg := notes(db)
	var fix []string
	for statement, want := range map[string]bool{
		"INSERT IGNORE INTO debits (id) VALUES (:id)":                  true,
		"replace `" + db.Name + "` . `debits` set id = 1":              true,
		"UPDATE receipts r JOIN debits d ON d.id = r.id SET d.id = 0":  true,
		"DELETE FROM debits WHERE id = :id":                            true,
		"DELETE d FROM receipts r, debits d WHERE d.id = r.id":         true,
		"INSERT INTO receipts SELECT id, 0 FROM debits":                false,
		"UPDATE receipts SET n = (SELECT count(*) FROM debits), id= 1": false,
		"SELECT id FROM debits FOR UPDATE":                             false,
	} {
		table := sqltable.New[note](db.DB, cfg)
		table.SQL(statement)
		found, err := table.Check(t.Context(), "notes")
		must(t, err)
		named := false
		for _, note := range found.AdviceDetails {
			if note.Kind == sqltable.AdviceNoRollback {
				named, fix = true, note.Fix
			}
		}
		if named != want {
			t.Errorf("%s: the advice is %q", statement, found.Advice)
		}
	}
	db.MustExec(strings.Join(fix, ""))
	if engine := db.Strings("SELECT engine FROM information_schema.tables WHERE table_schema = database() AND table_name = 'debits'"); engine[0] != "InnoDB" {
		t.Errorf("after %q the engine is %s", fix, engine)
	}
}

// lapseAlarm fails a test when a lapsed lease is logged.
type lapseAlarm struct{ t *testing.T }

func (a lapseAlarm) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "lapsed") {
		a.t.Errorf("%s", line)
	}
	return len(line), nil
}

// The transaction locks the row's entry, so that its lease cannot be renewed. Its first attempt then rolls back, under a peer's eyes.
func TestATransactionThatOutlastsTheLeaseIsNoCrash(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "slow")
		cfg.Lease = 2 * time.Second
		var calls atomic.Int32
		slow := sqltable.InTx(func(ctx context.Context, tx *sql.Tx, it task.Item[note]) error {
			calls.Add(1)
			for end := time.Now().Add(cfg.Lease * 3 / 2); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
				if _, err := tx.ExecContext(ctx, "SELECT 1"); err != nil {
					return err
				}
			}
			if it.Attempt == 1 {
				return errors.New("not yet")
			}
			return nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		defer cancel()
		var peers sync.WaitGroup
		for range 2 {
			app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(lapseAlarm{t}, nil))})
			app.Add(task.New(task.Config[note]{
				Name: "notes", Source: sqltable.New[note](db.Reopen(t).DB, cfg), Handle: slow,
				UntilEmpty: true, PollInterval: 50 * time.Millisecond, Backoff: task.Backoff{Min: time.Millisecond},
			}))
			peers.Go(func() {
				if err := app.Run(ctx); err != nil {
					t.Error(err)
				}
			})
		}
		if peers.Wait(); calls.Load() != 2 || db.Int("SELECT sent FROM notes") != 1 {
			t.Errorf("the handler ran %d times, want twice and a mark", calls.Load())
		}
	})
}
