package sqltable_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// refuseMarks makes a trigger refuse to update the rows that meet a condition on NEW, and returns what drops it.
func refuseMarks(db *testenv.DB, condition string) (mend func()) {
	if db.Kind == testenv.Postgres {
		db.MustExec("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not today' USING ERRCODE = 'XX000'; END $$")
	}
	db.MustExec("CREATE TRIGGER refuse BEFORE UPDATE ON notes FOR EACH ROW " + db.Pick(
		"WHEN "+condition+" BEGIN SELECT raise(ABORT, 'not today'); END",
		"WHEN ("+condition+") EXECUTE FUNCTION refuse()",
		"IF "+condition+" THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1142, MESSAGE_TEXT = 'not today'; END IF"))
	return func() { db.MustExec("DROP TRIGGER refuse" + db.Pick("", " ON notes", "")) }
}

func doNothing(context.Context, *sql.Tx, task.Item[sqltable.Row]) error { return nil }

func TestABrokenTriggerStallsTheTaskAndChargesNothing(t *testing.T) {
	t.Parallel()
	for _, inTx := range []bool{false, true} {
		t.Run(fmt.Sprint("InTx=", inTx), func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				cfg, base := notes(db), task.Config[sqltable.Row]{Attempts: 1}
				if inTx {
					base.Handle = sqltable.InTx(doNothing)
				}
				addNotes(db, 1, 6)
				mend := refuseMarks(db, "NEW.id > 0")
				tk := start(t, db.DB, cfg, base)
				tk.waitStall(t, task.StallDatabase, "not today")

				mend()
				tk.waitDone(t, 6)
				tk.waitNoStall(t)
				if stats := tk.Stats(); stats.Retried+stats.Dead > 0 {
					t.Errorf("%+v", stats)
				}
				if !inTx {
					tk.wantNoBlame(t)
				}
			})
		})
	}
}

// Some of these counts end the trouble between two rows of a batch, so that one has just failed when the next passes.
func TestNoRowIsChargedWhereverTroubleEnds(t *testing.T) {
	t.Parallel()
	const rows = 4
	for refused := int32(12); refused < 20; refused++ {
		t.Run(fmt.Sprint("after ", refused, " refusals"), func(t *testing.T) {
			t.Parallel()
			db := testenv.NewDB(t, testenv.SQLite)
			cfg := notes(db)
			addNotes(db, 1, rows)
			var marks atomic.Int32
			pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
				isStatement := call.Op == spydriver.Query || call.Op == spydriver.Exec
				isMark := strings.Contains(call.SQL, "SET sent = 1") && !strings.Contains(call.SQL, "1 = 0")
				if isStatement && isMark && marks.Add(1) <= refused {
					return errors.New("not today")
				}
				return call.Proceed()
			})
			tk := start(t, pool, cfg, task.Config[sqltable.Row]{Attempts: 1})
			testenv.Eventually(t, "every row to end", func() bool { return tk.Stats().Done+tk.Stats().Dead == rows })
			if tk.wantNoBlame(t); marks.Load() <= refused {
				t.Errorf("only %d marks were seen", marks.Load())
			}
		})
	}
}

func TestARowThatCannotBeMarkedIsChargedOnlyOnceAnotherPasses(t *testing.T) {
	t.Parallel()
	for _, inTx := range []bool{false, true} {
		t.Run(fmt.Sprint("InTx=", inTx), func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				cfg, base := notes(db, "refused"), task.Config[sqltable.Row]{Attempts: 2, Backoff: task.Backoff{Min: time.Millisecond}}
				if inTx {
					base.Handle = sqltable.InTx(doNothing)
				}
				refuseMarks(db, "NEW.id = 1")
				tk := start(t, db.DB, cfg, base)
				tk.waitStall(t, task.StallDatabase, "row 1 cannot be marked")
				if stats := tk.Stats(); stats.Retried+stats.Dead > 0 {
					t.Fatalf("charged with no evidence: %+v", stats)
				}

				addNotes(db, 2, 2) // its second attempt needs no further evidence
				testenv.Eventually(t, "the row to die", func() bool { return tk.Stats().Dead == 1 })
				tk.waitNoStall(t)
				if stats := tk.Stats(); stats.Done != 1 || stats.Retried != 1 || !strings.Contains(stats.LastError, "not today") {
					t.Errorf("%+v", stats)
				}
			})
		})
	}
}

func TestAFailedClauseOutlivesABrokenTrigger(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a")
		cfg.Failed = "sent = 2"
		mend := refuseMarks(db, "NEW.id > 0")
		tk := start(t, db.DB, cfg, task.Config[sqltable.Row]{Attempts: 1, Handle: func(context.Context, task.Item[sqltable.Row]) error { return errors.New("no") }})
		tk.waitStall(t, task.StallDatabase, "not today")
		mend()
		testenv.Eventually(t, "the failed clause", func() bool { return db.Int("SELECT sent FROM notes") == 2 })
	})
}

func TestAMomentOfUnknownErrorsKillsNoRow(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		addNotes(db, 1, 100)
		var reads atomic.Int32
		var until atomic.Int64
		pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
			isStatement := call.Op == spydriver.Query || call.Op == spydriver.Exec
			if isStatement && strings.Contains(call.SQL, "CASE WHEN (sent = 0)") && strings.Contains(call.SQL, "body") && reads.Add(1) == 2 {
				until.Store(time.Now().Add(300 * time.Millisecond).UnixNano())
			}
			if isStatement && time.Now().UnixNano() < until.Load() {
				return errors.New("an error of the driver's own")
			}
			return call.Proceed()
		})
		tk := start(t, pool, cfg, task.Config[sqltable.Row]{Workers: 8})
		tk.waitDone(t, 100)
		if tk.wantNoBlame(t); until.Load() == 0 {
			t.Error("the errors never began")
		}
	})
}

func TestASlowTriggerMakesBatchesSmaller(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]string{"no limit": "0", "statement_timeout": "'1s'"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				const rows = 200 // four seconds in all, which is more than a batch gets
				cfg := notes(db)
				addNotes(db, 1, rows)
				if db.Kind == testenv.Postgres {
					db.MustExec("CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.02); RETURN NEW; END $$")
					db.MustExec("ALTER DATABASE " + db.Name + " SET statement_timeout = " + limit)
				}
				db.MustExec("CREATE TRIGGER nap BEFORE UPDATE ON notes FOR EACH ROW " + db.Pick("", "EXECUTE FUNCTION nap()", "SET @nap = sleep(0.02)"))

				session := open(t, db.Reopen(t), cfg)
				var results []task.Result
				for _, d := range claim(t, session, rows) {
					results = append(results, task.Result{Receipt: d.Receipt})
				}
				testenv.Eventually(t, "the marks", func() bool {
					err := session.Settle(t.Context(), results)
					if refused, _ := errors.AsType[task.BatchError](err); strings.Contains(refused.Error(), "could not be marked") {
						t.Fatal(err)
					}
					return err == nil
				})
				if sent := db.Int("SELECT sum(sent) FROM notes"); sent != rows {
					t.Errorf("%d rows are marked", sent)
				}
			}, testenv.Postgres, testenv.MySQL)
		})
	}
}

func TestAConditionSlowerThanTheTimeLimitStillDelivers(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db, "a", "b")
	cfg.Lease = time.Second
	pool := spydriver.Open(t, db.Driver, db.DSN, func(ctx context.Context, call *spydriver.Call) error {
		if searches := call.Op == spydriver.Query && strings.Contains(call.SQL, "WHERE (sent = 0)") && !strings.HasPrefix(call.SQL, "EXPLAIN"); searches {
			select {
			case <-time.After(3200 * time.Millisecond):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return call.Proceed()
	})
	tk := start(t, pool, cfg, task.Config[sqltable.Row]{})
	found, err := sqltable.New[note](pool, cfg).Check(t.Context(), "notes")
	if must(t, err); !slices.ContainsFunc(found.AdviceDetails, func(n sqltable.AdviceDetail) bool { return n.Kind == sqltable.AdviceSlowQuery }) {
		t.Errorf("check says %q", found.Advice)
	}
	tk.waitDone(t, 2)
	tk.wantNoBlame(t)
}

func TestLargeRowsAreReadOnlyAsFarAsTheyFit(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const rows, size = 40, 60_000
		cfg := notes(db, slices.Repeat([]string{strings.Repeat("x", size)}, rows)...)
		var read atomic.Int32
		spied := *db
		spied.DB = spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
			err := call.Proceed()
			if call.Op == spydriver.Next && err == nil && strings.Contains(call.SQL, "0) <= ") {
				read.Add(1)
			}
			return err
		})
		claimed, err := open(t, &spied, cfg).Claim(t.Context(), task.Demand{Max: rows, Fresh: rows, Bytes: 3*size + 100})
		if must(t, err); len(claimed.Deliveries) != 3 || read.Load() != 3 {
			t.Errorf("%d rows were read for %d deliveries", read.Load(), len(claimed.Deliveries))
		}
	})
}

// secured returns a pool of an account to which row security applies, with these policies on notes.
func secured(t *testing.T, db *testenv.DB, policies ...string) *sql.DB {
	role := testenv.Name()
	db.MustExec("CREATE ROLE " + role)
	t.Cleanup(func() { db.MustExec("DROP OWNED BY " + role + "; DROP ROLE " + role) })
	db.MustExec("GRANT ALL ON SCHEMA public TO " + role + "; GRANT ALL ON notes TO " + role + "; ALTER TABLE notes ENABLE ROW LEVEL SECURITY")
	for i, policy := range policies {
		db.MustExec(fmt.Sprintf("CREATE POLICY p%d ON notes %s", i, policy))
	}
	u, err := url.Parse(db.URL)
	must(t, err)
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&role="+role, "&")
	return testenv.Connect(t, db.Kind, u).DB
}

func TestAPolicyThatRefusesOneRowNamesIt(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db)
	addNotes(db, 1, 100)
	pool := secured(t, db, "FOR SELECT USING (true)", "FOR UPDATE USING (true) WITH CHECK (id <> 13)")
	tk := start(t, pool, cfg, task.Config[sqltable.Row]{Attempts: 1})
	testenv.Eventually(t, "every row's end", func() bool { return tk.Stats().Done == 99 && tk.Stats().Dead == 1 })
	dead, err := tk.Dead(t.Context(), 5)
	if must(t, err); dead[0].Key != "13" || !strings.Contains(dead[0].Error, "row-level security") || len(tk.callsOf("13")) != 1 {
		t.Errorf("%+v after %d calls", dead, len(tk.callsOf("13")))
	}
}

func TestRowSecurityIsRefusedOrNoted(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db, "a")
	pool := secured(t, db, "FOR SELECT USING (true)")
	_, err := sqltable.New[note](pool, cfg).Check(t.Context(), "notes")
	wantFaults(t, err, "no policy for UPDATE")

	db.MustExec("CREATE POLICY none ON notes FOR UPDATE USING (false)")
	found, err := sqltable.New[note](pool, cfg).Check(t.Context(), "notes")
	if must(t, err); !slices.ContainsFunc(found.AdviceDetails, func(n sqltable.AdviceDetail) bool { return n.Kind == sqltable.AdviceRowSecurity }) {
		t.Errorf("check says %q", found.Advice)
	}
	tk, err := drain(t, task.Config[note]{Source: sqltable.New[note](pool, cfg), Handle: func(context.Context, task.Item[note]) error { return nil }})
	if calls := tk.Stats().Durations.Count; calls != 1 || !strings.Contains(fmt.Sprint(err), "row security") {
		t.Errorf("%d calls, then %v", calls, err)
	}
}

func TestAStatementThatAMigrationBreaksCostsNoAttempt(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		table := sqltable.New[sqltable.Row](db.DB, notes(db, "a"))
		db.MustExec("CREATE TABLE ledger (note integer)")
		tk := start(t, nil, sqltable.Config{}, task.Config[sqltable.Row]{Source: table, Attempts: 1, Handle: table.SQL("INSERT INTO ledger (note) VALUES (:id)")})
		tk.waitDone(t, 1)
		db.MustExec("ALTER TABLE ledger RENAME COLUMN note TO other")
		addNotes(db, 2, 3)
		tk.waitStall(t, task.StallSchema, "SQL[0]")
		db.MustExec("ALTER TABLE ledger RENAME COLUMN other TO note")
		tk.waitDone(t, 3)
		if booked := db.Int("SELECT count(*) FROM ledger"); booked != 3 || tk.Stats().Dead > 0 {
			t.Errorf("%d booked; %+v", booked, tk.Stats())
		}
	})
}

func TestAMigrationThatIsUndoneJustAfterARowFailedCostsNoAttempt(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db, "a")
	db.MustExec("CREATE TABLE ledger (note integer)")
	var failures atomic.Int32
	pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		err := call.Proceed()
		if err != nil && strings.HasPrefix(call.SQL, "INSERT INTO ledger") && failures.Add(1) == 2 {
			db.MustExec("ALTER TABLE ledger RENAME COLUMN other TO note")
		}
		return err
	})
	table := sqltable.New[sqltable.Row](pool, cfg)
	tk := start(t, nil, sqltable.Config{}, task.Config[sqltable.Row]{Source: table, Attempts: 1, Handle: table.SQL("INSERT INTO ledger (note) VALUES (:id)")})
	tk.waitDone(t, 1)
	db.MustExec("ALTER TABLE ledger RENAME COLUMN note TO other")
	addNotes(db, 2, 2)
	testenv.Eventually(t, "the row's outcome", func() bool { s := tk.Stats(); return s.Done+s.Dead == 2 })
	if booked := db.Int("SELECT count(*) FROM ledger"); booked != 2 {
		t.Errorf("%d booked; %+v", booked, tk.Stats())
	}
}

func TestALockedTableIsNamedAsALock(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		tk := start(t, db.DB, notes(db, "a"), task.Config[sqltable.Row]{})
		tk.waitDone(t, 1)
		tk.Pause()
		addNotes(db, 2, 2)
		holder, err := db.Reopen(t).Conn(t.Context())
		must(t, err)
		defer holder.Close()
		_, err = holder.ExecContext(t.Context(), db.Pick("BEGIN IMMEDIATE", "BEGIN; LOCK TABLE notes", "LOCK TABLES notes WRITE"))
		must(t, err)
		tk.Resume()
		tk.waitStall(t, task.StallLock, db.Pick("write lock", "process ", "another connection"))
		_, err = holder.ExecContext(t.Context(), db.Pick("COMMIT", "COMMIT", "UNLOCK TABLES"))
		must(t, err)
		tk.waitDone(t, 2)
		tk.waitNoStall(t)
	})
}

// On a partitioned table the lock also holds up the session's own look at the table's storage.
func TestALockedPartitionedTableIsNamedAsALock(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY, body text, sent integer NOT NULL DEFAULT 0) PARTITION BY RANGE (id)")
	db.MustExec("CREATE TABLE all_notes PARTITION OF notes DEFAULT")
	addNotes(db, 1, 1)
	cfg := sqltable.Config{Table: "notes", Pending: "sent = 0", Done: "sent = 1", Lease: 10 * time.Minute}
	tk := start(t, db.DB, cfg, task.Config[sqltable.Row]{})
	tk.waitDone(t, 1)
	holder, err := db.Reopen(t).BeginTx(t.Context(), nil)
	must(t, err)
	defer holder.Rollback() //nolint:errcheck // the test is over
	_, err = holder.ExecContext(t.Context(), "LOCK TABLE notes")
	must(t, err)
	tk.waitStall(t, task.StallLock, "process ")
}

func TestARowThatTurnsUnreadableInFlightKeepsNoResultFromBeingRecorded(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "1", "1")
		cfg.Version = "v"
		cfg.Pending += " AND 1 = " + db.Pick("json_extract(body, '$')", "CAST(body AS integer)", "(SELECT 1 UNION SELECT length(body))")
		session := open(t, db, cfg)
		rows := claim(t, session, 2)
		db.MustExec("UPDATE notes SET body = 'broken' WHERE id = ?", rows[0].Item.Value.ID)

		must(t, session.Settle(t.Context(), []task.Result{
			{Receipt: rows[0].Receipt, Outcome: task.Retry, Err: errors.New("no"), Delay: time.Hour},
			{Receipt: rows[1].Receipt, Outcome: task.Done},
		}))
		if done, failed := db.Int("SELECT sum(sent) FROM notes"), db.Int("SELECT attempts FROM lastcall_notes"); done != 1 || failed != 1 {
			t.Errorf("%d rows are marked and %d attempts are counted, want 1 of each", done, failed)
		}
	})
}

// busyError has the code of SQLite's BUSY, as an error from another database might.
type busyError struct{}

func (busyError) Error() string { return "the user's own" }
func (busyError) Code() int     { return 5 }

func TestTheUsersOwnErrorIsAFailedAttemptWhateverItsCode(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	runs := 0
	tk, _ := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, notes(db, "a")), Attempts: 2,
		Handle: sqltable.InTx(func(context.Context, *sql.Tx, task.Item[note]) error {
			runs++
			return busyError{}
		})})
	if runs != 2 || tk.Stats().Dead != 1 {
		t.Errorf("%d runs; %+v", runs, tk.Stats())
	}
}
