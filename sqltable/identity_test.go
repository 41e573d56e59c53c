package sqltable_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// openRows begins a session that delivers every column, and that a test drives by hand.
func openRows(t *testing.T, db *testenv.DB, cfg sqltable.Config) task.Session[sqltable.Row] {
	t.Helper()
	session, err := sqltable.New[sqltable.Row](db.DB, cfg).Open(t.Context(), task.OpenOptions{Task: "notes", Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(func() { _ = session.Close(context.Background()) })
	return session
}

// failThree leaves row 1 waiting, row 2 dead, and row 3 claimed, and returns their ids by key.
func failThree(t *testing.T, session task.Session[sqltable.Row]) map[string]string {
	t.Helper()
	ids := map[string]string{}
	for _, d := range claim(t, session, 3) {
		ids[d.Item.Key] = d.Item.ID
		if outcome, fails := map[string]task.Outcome{"1": task.Retry, "2": task.Dead}[d.Item.Key]; fails {
			must(t, settle(t, session, d, outcome, errors.New("no")))
		}
	}
	return ids
}

const makeDue = "UPDATE lastcall_notes SET due_ms = 1 WHERE state <> 8"

// waitForJanitor waits until a janitor has made a whole round, which it shows by dropping an entry that has no row.
func waitForJanitor(t *testing.T, db *testenv.DB) {
	t.Helper()
	db.MustExec("INSERT INTO lastcall_notes (key_1, state, token, due_ms, seed) VALUES (999, 8, 0, 0, 0)")
	testenv.Eventually(t, "the janitor", func() bool { return db.Int("SELECT count(*) FROM lastcall_notes WHERE key_1 = 999") == 0 })
}

func TestAChangeOfSchemaOrConfigRenewsNoIDAndRevivesNoRow(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*testenv.DB, *sqltable.Config){
		"a new column": func(db *testenv.DB, _ *sqltable.Config) {
			db.MustExec("ALTER TABLE notes ADD COLUMN x integer DEFAULT 5")
		},
		"a dropped column": func(db *testenv.DB, _ *sqltable.Config) { db.MustExec("ALTER TABLE notes DROP COLUMN g") },
		"another config":   func(_ *testenv.DB, cfg *sqltable.Config) { cfg.Columns, cfg.Version = []string{"id", "body"}, "v" },
		"a new column, and entries of the first release": func(db *testenv.DB, _ *sqltable.Config) {
			db.MustExec("UPDATE lastcall_notes SET shape = NULL, column_hashes = NULL, storage_id = NULL")
			db.MustExec("ALTER TABLE notes ADD COLUMN x integer")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				cfg := notes(db, "a", "b", "c")
				first := openRows(t, db, cfg)
				ids := failThree(t, first)
				must(t, first.Close(t.Context()))
				openRows(t, db, cfg) // it keeps the old shape, and its janitor runs on
				change(db, &cfg)

				changed := openRows(t, db, cfg)
				waitForJanitor(t, db)
				waitForJanitor(t, db)
				db.MustExec(makeDue)
				for _, d := range claim(t, changed, 2) {
					if it := d.Item; it.ID != ids[it.Key] || it.Key == "2" || it.Key == "1" && it.Attempt != 2 {
						t.Errorf("row %s came as attempt %d under %s; its id was %s", it.Key, it.Attempt, it.ID, ids[it.Key])
					}
				}
				if state := db.Int("SELECT state FROM lastcall_notes WHERE key_1 = 2"); state != 8 {
					t.Errorf("the dead row has state %d", state)
				}

				db.MustExec("UPDATE notes SET body = 'mended' WHERE id = 2")
				if revived := claim(t, changed, 1)[0].Item; revived.Key != "2" {
					t.Errorf("a real edit brought %+v", revived)
				}
			})
		})
	}
}

func TestARowUnderAnOldKeyInANewTableIsNewWork(t *testing.T) {
	t.Parallel()
	for _, janitorFirst := range []bool{false, true} {
		t.Run(fmt.Sprint("janitor=", janitorFirst), func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				create := "CREATE TABLE notes (id " + db.Serial() + ", body text, sent integer NOT NULL DEFAULT 0)"
				db.MustExec(create)
				addNotes(db, 1, 3)
				cfg := sqltable.Config{Table: "notes", Pending: "sent = 0", Done: "sent = 1"}
				first := openRows(t, db, cfg)
				ids := failThree(t, first)
				must(t, first.Close(t.Context()))

				db.MustExec(db.Pick("DROP TABLE notes; "+create, "TRUNCATE notes", "TRUNCATE notes"))
				db.MustExec("INSERT INTO notes (id, body) VALUES (1, 'other'), (2, 'other')")
				session := openRows(t, db, cfg)
				if janitorFirst {
					waitForJanitor(t, db)
				}
				db.MustExec(makeDue)
				for _, d := range claim(t, session, 2) {
					if it := d.Item; it.ID == ids[it.Key] || it.Attempt != 1 {
						t.Errorf("row %s came as attempt %d under the old id", it.Key, it.Attempt)
					}
				}
			})
		})
	}
}

func TestARewriteOrAnEditAloneKeepsTheID(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		session := openRows(t, db, notes(db, "a", "b", "c"))
		ids := failThree(t, session)
		db.MustExec(db.Pick("", "VACUUM FULL notes", "ALTER TABLE notes FORCE"))
		waitForJanitor(t, db)
		db.MustExec("UPDATE notes SET body = 'edited' WHERE id = 1")
		db.MustExec("UPDATE lastcall_notes SET due_ms = 1 WHERE key_1 = 1")
		if it := claim(t, session, 1)[0].Item; it.ID != ids["1"] || it.Attempt != 2 {
			t.Errorf("got %+v, want attempt 2 of %s", it, ids["1"])
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestTheSideTableFollowsAWiderKey(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const wide = "5000000000"
		tk := start(t, db.DB, notes(db, "a"), task.Config[sqltable.Row]{})
		tk.waitDone(t, 1)
		db.MustExec(db.Pick("", "ALTER TABLE notes ALTER id TYPE bigint", "ALTER TABLE notes MODIFY id bigint"))
		db.MustExec("INSERT INTO notes (id, body) VALUES (" + wide + ", 'wide')")
		tk.waitDone(t, 2)
		if tk.wantNoBlame(t); len(tk.callsOf(wide)) != 1 {
			t.Errorf("%d calls for the wide key", len(tk.callsOf(wide)))
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestAnAccountThatMayNotAlterTheSideTableWorksAndIsToldWhatToRun(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db, "a")
	must(t, open(t, db, cfg).Close(t.Context()))
	db.MustExec("ALTER TABLE lastcall_notes DROP shape, DROP column_hashes, DROP storage_id")
	pool := secured(t, db, "USING (true)")
	db.MustExec("GRANT SELECT, INSERT, UPDATE, DELETE ON lastcall_notes TO PUBLIC")

	found, err := sqltable.New[note](pool, cfg).Check(t.Context(), "notes")
	must(t, err)
	i := slices.IndexFunc(found.AdviceDetails, func(n sqltable.AdviceDetail) bool { return n.Kind == sqltable.AdviceSideTable })
	if i < 0 {
		t.Fatalf("check says %q", found.Advice)
	}
	tk := start(t, pool, cfg, task.Config[sqltable.Row]{Backoff: task.Backoff{Min: time.Millisecond}, Handle: func(_ context.Context, it task.Item[sqltable.Row]) error {
		return map[int]error{1: errors.New("not yet")}[it.Attempt]
	}})
	tk.waitDone(t, 1)

	db.MustExec(found.AdviceDetails[i].Fix[0])
	db.MustExec("ALTER TABLE notes ALTER id TYPE bigint")
	db.MustExec("INSERT INTO notes (id, body) VALUES (5000000000, 'wide')")
	tk.waitStall(t, task.StallSchema, "run: ALTER TABLE")
	_, statement, _ := strings.Cut(tk.Stats().Stall.Detail, "run: ")
	db.MustExec(statement)
	tk.waitDone(t, 2)
}

func TestInheritanceIsRefusedAndLosesNoRow(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	notes(db, "parent")
	cfg := sqltable.Config{Table: "notes", Delete: true}
	tk := start(t, db.DB, cfg, task.Config[sqltable.Row]{Handle: func(context.Context, task.Item[sqltable.Row]) error {
		db.MustExec("CREATE TABLE child () INHERITS (notes); INSERT INTO child (id, body) VALUES (1, 'twin')")
		return nil
	}})
	tk.waitStall(t, task.StallSchema, "child inherits")
	if twins := db.Int("SELECT count(*) FROM child"); twins != 1 {
		t.Error("the twin was deleted undelivered")
	}
	_, err := sqltable.New[note](db.DB, cfg).Check(t.Context(), "notes")
	wantFaults(t, err, "child inherits")
}

func TestAPartitionedTableWorks(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec(`CREATE TABLE notes (id integer PRIMARY KEY, body text) PARTITION BY HASH (id);
		CREATE TABLE even PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE odd PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 1)`)
	addNotes(db, 1, 10)
	tk := start(t, db.DB, sqltable.Config{Table: "notes", Delete: true}, task.Config[sqltable.Row]{})
	tk.waitDone(t, 10)
	tk.wantNoBlame(t)
}

// The recipe in docs/tables.md, for a switch that would otherwise be in another table.
func TestHoldingRowsWithoutEntriesLetsARowInFlightFinish(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		session := open(t, db, notes(db, "in flight", "not yet"))
		d := claim(t, session, 1)[0]
		db.MustExec("UPDATE notes SET sent = 2 WHERE sent = 0 AND id NOT IN (SELECT key_1 FROM lastcall_notes)")
		must(t, settle(t, session, d, task.Done, nil))
		if got := fmt.Sprint(db.Strings("SELECT sent FROM notes ORDER BY id")); got != "[1 2]" {
			t.Errorf("sent = %s", got)
		}
	})
}

func TestTheSameRowAfterEachDeleteIsNotSlowed(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	notes(db)
	session := open(t, db, sqltable.Config{Table: "notes", Delete: true})
	for range 12 {
		db.MustExec("INSERT INTO notes (body) VALUES ('same')")
		testenv.Eventually(t, "the row", func() bool {
			claimed, err := session.Claim(t.Context(), task.Demand{Max: 1, Fresh: 1, Bytes: 1 << 20, Verify: true})
			if must(t, err); db.Int("SELECT count(*) FROM lastcall_notes WHERE state = 4") > 0 {
				t.Fatal("the row was put off")
			}
			return len(claimed.Deliveries) == 1 && settle(t, session, claimed.Deliveries[0], task.Done, nil) == nil
		})
	}
}

func TestAMigrationDuringTheStartIsNoFaultOfTheConfig(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db, "a")
	var migrate sync.Once
	pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		if strings.HasPrefix(call.SQL, "EXPLAIN") {
			migrate.Do(func() { db.MustExec("ALTER TABLE notes DROP COLUMN g") })
		}
		return call.Proceed()
	})
	found, err := sqltable.New[sqltable.Row](pool, cfg).Check(t.Context(), "notes")
	if must(t, err); slices.Contains(found.Columns, "g") {
		t.Errorf("columns: %q", found.Columns)
	}
}

func TestAMigrationThatIsUndoneDuringTheStartIsNoFaultOfTheConfig(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	cfg := notes(db, "a")
	const add = "ALTER TABLE notes ADD COLUMN memo integer"
	db.MustExec(add)
	for _, meetsLock := range []bool{false, true} {
		var migrate, undo sync.Once
		pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
			if !strings.HasPrefix(call.SQL, "EXPLAIN") {
				return call.Proceed()
			}
			if meetsLock {
				meetsLock = false
				return &pgconn.PgError{Code: "55P03", Message: "canceling statement due to lock timeout"}
			}
			migrate.Do(func() { db.MustExec("ALTER TABLE notes DROP COLUMN memo") })
			defer undo.Do(func() { db.MustExec(add) })
			return call.Proceed()
		})
		_, err := sqltable.New[sqltable.Row](pool, cfg).Check(t.Context(), "notes")
		must(t, err)
	}
}
