package sqltable_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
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

func TestOnlyTheTokensOwnerMarksARow(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a")
		cfg.Lease = time.Minute
		slow, peer := open(t, db, cfg), open(t, db, cfg)
		first := claim(t, slow, 1)[0]
		db.MustExec("UPDATE lastcall_notes SET due_ms = 1")
		second := claim(t, peer, 1)[0]

		refused, _ := errors.AsType[task.BatchError](settle(t, slow, first, task.Done, nil))
		if !errors.Is(refused[0], task.ErrSuperseded) || db.Int("SELECT sent FROM notes") != 0 || first.Item.ID != second.Item.ID {
			t.Fatalf("the old owner got %v; ids %s and %s", refused, first.Item.ID, second.Item.ID)
		}
		must(t, settle(t, peer, second, task.Done, nil))
		must(t, settle(t, peer, second, task.Done, nil))
		if db.Int("SELECT sent FROM notes") != 1 || db.Int("SELECT count(*) FROM lastcall_notes") != 0 {
			t.Error("the new owner did not complete the row")
		}
	})
}

func TestEditsInFlight(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "edit", "cancel", "restless")
		cfg.Version = "v"
		var seen []string
		ids := map[string]bool{}
		tk, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Handle: func(_ context.Context, it task.Item[note]) error {
			seen, ids[it.ID] = append(seen, it.Value.Body), true
			db.MustExec("UPDATE notes SET body = 'edited', v = 2 WHERE id = ? AND body = 'edit'", it.Value.ID)
			db.MustExec("UPDATE notes SET sent = 9 WHERE id = ? AND body = 'cancel'", it.Value.ID)
			db.MustExec("UPDATE notes SET v = v + 1 WHERE id = ? AND body = 'restless'", it.Value.ID)
			return nil
		}})
		slices.Sort(seen)
		got := fmt.Sprint(seen, len(ids), db.Strings("SELECT sent FROM notes ORDER BY id"))
		if got != "[cancel edit edited restless restless restless] 6 [1 9 0]" || err == nil || !strings.Contains(tk.Stats().LastError, "3 times running") {
			t.Errorf("got %s, %v, %s", got, err, tk.Stats().LastError)
		}
	})
}

func TestEditsBetweenAttemptsStartAfresh(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a")
		cfg.Version = "v"
		session, ids := open(t, db, cfg), map[string]bool{}
		for range 5 {
			d := claim(t, session, 1)[0]
			if ids[d.Item.ID] || d.Item.Attempt != 1 || d.Err != nil {
				t.Fatalf("after %d edits: %+v", len(ids), d)
			}
			ids[d.Item.ID] = true
			must(t, settle(t, session, d, task.Retry, errors.New("down")))
			db.MustExec("UPDATE notes SET v = v + 1")
		}
	})
}

func TestConditionMayReadItsOwnTable(t *testing.T) {
	for _, deletes := range []bool{false, true} {
		t.Run(fmt.Sprint("delete=", deletes), func(t *testing.T) {
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				cfg := notes(db, "a", "b", "cancel", "skip", "a")
				if cfg.Pending += " AND NOT EXISTS (SELECT 1 FROM notes e WHERE e.body = notes.body AND e.id < notes.id AND e.sent = 0)"; deletes {
					cfg.Done, cfg.Delete = "", true
				}
				var seen []int64
				tk, _ := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Handle: func(_ context.Context, it task.Item[note]) error {
					seen = append(seen, it.Value.ID)
					db.MustExec("UPDATE notes SET sent = 9 WHERE id = ? AND body = 'cancel'", it.Value.ID)
					if it.Value.Body == "skip" {
						return task.Permanent(errors.New("no"))
					}
					return nil
				}})
				skipped, err := tk.SkipAllDead(t.Context())
				slices.Sort(seen)
				if got := fmt.Sprint(seen, skipped, err, db.Strings("SELECT sent FROM notes WHERE sent <> 1")); got != "[1 2 3 4 5] 1 <nil> [9]" {
					t.Errorf("got %s; %+v", got, tk.Stats())
				}
			})
		})
	}
}

func TestWrongMarkFailsTheTask(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a")
		cfg.Done = "v = 5"
		calls := 0
		tk, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Handle: func(context.Context, task.Item[note]) error { calls++; return nil }})
		dead, _ := tk.Dead(t.Context(), 10)
		if !strings.Contains(fmt.Sprint(err), "still matches") || calls != 1 || len(dead) != 1 || db.Int("SELECT v FROM notes") != 1 {
			t.Errorf("%v; %d calls; dead: %v", err, calls, dead)
		}
	})
}

func TestDeleteThatATriggerStopsFailsTheTask(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	notes(db, "a")
	db.MustExec("CREATE TRIGGER keep BEFORE DELETE ON notes BEGIN SELECT raise(IGNORE); END")
	source := sqltable.New[note](db.DB, sqltable.Config{Table: "notes", Delete: true})
	if _, err := drain(t, task.Config[note]{Source: source, Handle: func(context.Context, task.Item[note]) error { return nil }}); !strings.Contains(fmt.Sprint(err), "after its DELETE") {
		t.Errorf("Run = %v", err)
	}
}

func TestBadRowsDieAndBlockNothing(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "null", strings.Repeat("x", 200), "unmarkable", "fine", "fine too")
		db.MustExec("UPDATE notes SET body = NULL WHERE id = 1")
		cfg.MaxRowBytes, cfg.Done = 100, "sent = CASE id WHEN 3 THEN NULL ELSE 1 END"
		cfg.Failed = "result = :lastcall_error, v = :lastcall_attempt"
		var refused atomic.Bool
		var failures atomic.Int32
		pool := spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
			err := call.Proceed()
			if err != nil && !errors.Is(err, driver.ErrSkip) && strings.Contains(call.SQL, cfg.Done) {
				refused.Store(failures.Add(1) > 1)
			}
			return err
		})
		tk, _ := drain(t, task.Config[note]{Source: sqltable.New[note](pool, cfg), Workers: 5, Attempts: 2, Handle: func(_ context.Context, it task.Item[note]) error {
			// The unmarkable row is charged only if another passes after it has failed.
			if it.Value.Body == "fine too" {
				testenv.Eventually(t, "the failed mark", refused.Load)
			}
			return nil
		}})
		results := db.Strings("SELECT result FROM notes WHERE sent = 0 ORDER BY id")
		if len(results) != 3 || tk.Stats().Dead != 3 || db.Int("SELECT v FROM notes WHERE id = 3") != 2 {
			t.Fatalf("results %q, %+v", results, tk.Stats())
		}
		for i, want := range []string{"cannot be decoded", "over the limit of 100", "could not be marked"} {
			if !strings.Contains(results[i], want) {
				t.Errorf("row %d died of %q, want %q", i+1, results[i], want)
			}
		}
	})
}

func TestRowThatBreaksTheSelectDiesAlone(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "1", "{broken", "3")
		cfg.Select = []sqltable.Expr{{Name: "doc", SQL: db.Pick("json(body)", "body::json", "(SELECT 1 UNION SELECT CASE id WHEN 2 THEN 2 ELSE 1 END)")}}
		tk, _ := drain(t, task.Config[sqltable.Row]{Source: sqltable.New[sqltable.Row](db.DB, cfg), Workers: 3, Handle: func(context.Context, task.Item[sqltable.Row]) error { return nil }})
		if stats := tk.Stats(); stats.Done != 2 || stats.Dead != 1 || !strings.Contains(stats.LastError, "cannot be read") {
			t.Errorf("%+v", stats)
		}
	})
}

func TestEditRevivesADeadRowAndDeletionDropsItsEntry(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		session := open(t, db, notes(db, "a", "b", "c"))
		for _, d := range claim(t, session, 3) {
			must(t, settle(t, session, d, task.Dead, errors.New("no")))
		}
		db.MustExec("DELETE FROM notes WHERE id = 1")
		db.MustExec("UPDATE notes SET body = 'mended' WHERE id = 2")
		db.MustExec("UPDATE notes SET result = 'not delivered, so no edit' WHERE id = 3")
		if it := claim(t, session, 1)[0].Item; it.Value.Body != "mended" || it.Attempt != 1 {
			t.Errorf("got %+v", it)
		}
		if states := fmt.Sprint(db.Strings("SELECT state FROM lastcall_notes ORDER BY key_1")); states != "[1 8]" {
			t.Errorf("states = %s, want one claimed and one dead", states)
		}
	})
}

func TestSweepFindsRowsBehindTheCursor(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		session := open(t, db, notes(db, "a", "b"))
		for _, d := range claim(t, session, 2) {
			must(t, settle(t, session, d, task.Done, nil))
		}
		db.MustExec("INSERT INTO notes (id, body) VALUES (0, 'late')")
		// Newer rows stream in, so the cursor never runs dry.
		for id, end := 3, time.Now().Add(30*time.Second); time.Now().Before(end); id++ {
			db.MustExec("INSERT INTO notes (id, body) VALUES (?, 'new')", id)
			d := claim(t, session, 1)[0]
			if must(t, settle(t, session, d, task.Done, nil)); d.Item.Value.Body == "late" {
				return
			}
		}
		t.Error("the late row was never found")
	})
}

func TestGroupsRunInOrderAndADeadRowHoldsItsGroup(t *testing.T) {
	for name, prepare := range map[string]func(*testenv.DB, *sqltable.Config){
		"by key":   func(*testenv.DB, *sqltable.Config) {},
		"by sort":  func(_ *testenv.DB, cfg *sqltable.Config) { cfg.Sort = "id + 0" },
		"by index": func(db *testenv.DB, _ *sqltable.Config) { db.MustExec("CREATE INDEX notes_g ON notes (g, id)") },
	} {
		t.Run(name, func(t *testing.T) {
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				cfg := notes(db)
				cfg.OrderedBy = "g"
				prepare(db, &cfg)
				var rows []string
				for id := range 100 {
					rows = append(rows, fmt.Sprintf("(%d, '', %s)", id, []string{"'a'", "'b'", "'c'", "'d'", "NULL"}[id%5]))
				}
				db.MustExec("INSERT INTO notes (id, body, g) VALUES " + strings.Join(rows, ","))

				var mu sync.Mutex
				next := []int64{0, 1, 2, 3}
				handle := func(_ context.Context, it task.Item[note]) error {
					time.Sleep(time.Millisecond)
					mu.Lock()
					defer mu.Unlock()
					id := it.Value.ID
					switch {
					case id%5 < 4 && next[id%5] != id:
						t.Errorf("row %d ran before row %d", id, next[id%5])
					case id == 50 || id == 54:
						return task.Permanent(errors.New("no"))
					case id%7 == 0 && it.Attempt == 1:
						return errors.New("not yet")
					case id%5 < 4:
						next[id%5] += 5
					}
					return nil
				}
				var peers sync.WaitGroup
				for range 2 {
					peers.Go(func() {
						if _, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Workers: 8, Handle: handle}); !strings.Contains(fmt.Sprint(err), "2 dead") {
							t.Errorf("Run = %v", err)
						}
					})
				}
				peers.Wait()
				if left := fmt.Sprint(db.Strings("SELECT id FROM notes WHERE sent = 0 ORDER BY id")); left != "[50 54 55 60 65 70 75 80 85 90 95]" {
					t.Errorf("left: %s", left)
				}
			})
		})
	}
}

func TestLateRowWaitsForItsGroupsRunningRow(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "running")
		cfg.OrderedBy = "g"
		db.MustExec("UPDATE notes SET g = 'a'")
		session, peer := open(t, db, cfg), open(t, db, cfg)
		running := claim(t, session, 1)[0]
		db.MustExec("INSERT INTO notes (id, body, g) VALUES (0, 'late', 'a')")
		claimed, err := peer.Claim(t.Context(), task.Demand{Max: 5, Fresh: 5, Bytes: 1 << 20})
		if must(t, err); len(claimed.Deliveries) > 0 {
			t.Fatal("two rows of one group ran at once")
		}

		must(t, session.Settle(t.Context(), []task.Result{{Receipt: running.Receipt, Outcome: task.HandedBack}}))
		for _, want := range []string{"late", "running"} {
			d := claim(t, peer, 1)[0]
			if must(t, settle(t, peer, d, task.Done, nil)); d.Item.Value.Body != want || want == "running" && d.Item.ID != running.Item.ID {
				t.Fatalf("got %+v, want %s", d.Item, want)
			}
		}
	})
}

func TestLateRowGoesBeforeRowsThatWereReadAhead(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		cfg.OrderedBy = "g"
		db.MustExec("INSERT INTO notes (id, body, g) VALUES (1, '', 'a'), (3, '', 'a')")
		session := open(t, db, cfg)
		first := claim(t, session, 1)[0]
		db.MustExec("INSERT INTO notes (id, body, g) VALUES (2, '', 'a')")
		must(t, settle(t, session, first, task.Done, nil))
		if next := claim(t, session, 1)[0].Item.Key; next != "2" {
			t.Errorf("row %s went before row 2", next)
		}
	})
}

func TestInTxCommitsWithTheMarkOrNotAtAll(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a", "b", "c")
		db.MustExec("CREATE TABLE ledger (id integer)")
		book := sqltable.InTx(func(ctx context.Context, tx *sql.Tx, it task.Item[note]) error {
			if _, err := tx.ExecContext(ctx, db.Bind("INSERT INTO ledger VALUES (?)"), it.Value.ID); err != nil || it.Attempt == 3 {
				return err
			} else if it.Attempt == 1 {
				panic("after the write")
			}
			return errors.New("after the write")
		})
		_, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Workers: 3, Handle: func(ctx context.Context, it task.Item[note]) error {
			db.MustExec("UPDATE notes SET sent = 9 WHERE id = ? AND body = 'b'", it.Value.ID)
			return book(ctx, it)
		}})
		if got := fmt.Sprint(err, db.Strings("SELECT id FROM ledger ORDER BY id"), db.Strings("SELECT sent FROM notes ORDER BY id")); got != "<nil> [1 3] [1 9 1]" {
			t.Error(got)
		}
	})
}

func TestInTxThatSwallowsAnErrorSpendsAttempts(t *testing.T) {
	db := testenv.NewDB(t, testenv.Postgres)
	tk, _ := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, notes(db, "a")), Attempts: 2,
		Handle: sqltable.InTx(func(ctx context.Context, tx *sql.Tx, _ task.Item[note]) error {
			_, _ = tx.ExecContext(ctx, "SELECT 1/0")
			return nil
		})})
	if stats := tk.Stats(); stats.Dead != 1 || stats.Durations.Count != 2 {
		t.Errorf("%+v", stats)
	}
}

func TestBatchErrorLeavesCommittedItemsDone(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	commit := sqltable.InTx(func(_ context.Context, _ *sql.Tx, it task.Item[note]) error {
		return map[string]error{"bad": task.Permanent(errors.New("no"))}[it.Value.Body]
	})
	tk, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, notes(db, "a", "b", "bad", "c")),
		HandleBatch: func(ctx context.Context, items []task.Item[note]) (err error) {
			for i := 0; i < len(items) && err == nil; i++ {
				err = commit(ctx, items[i])
			}
			return err
		}})
	if stats := tk.Stats(); errors.Is(err, lastcall.ErrConfig) || stats.Done != 3 || stats.Dead != 1 {
		t.Errorf("%v, %+v", err, stats)
	}
}

func TestInTxIsNotCalledForARowThatWasCancelled(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		book := sqltable.InTx(func(context.Context, *sql.Tx, task.Item[note]) error {
			t.Error("the cancelled row was booked")
			return nil
		})
		_, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, notes(db, "a")), Handle: func(ctx context.Context, it task.Item[note]) error {
			db.MustExec("UPDATE notes SET sent = 9")
			return book(ctx, it)
		}})
		if must(t, err); db.Int("SELECT sent FROM notes") != 9 {
			t.Error("the cancellation was overwritten")
		}
	})
}

func TestLockedRowHoldsUpNoOther(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, make([]string, 100)...)
		holder, err := db.BeginTx(t.Context(), nil)
		must(t, err)
		_, err = holder.ExecContext(t.Context(), "UPDATE notes SET result = 'held' WHERE id = 60")
		must(t, err)
		var others sync.WaitGroup
		others.Go(func() {
			defer func() { _ = holder.Commit() }()
			for sent, end := 99, time.Now().Add(30*time.Second); sent < 105; time.Sleep(300 * time.Millisecond) {
				if db.Int("SELECT sum(sent) FROM notes") == sent {
					sent++
					db.MustExec("INSERT INTO notes (id, body) VALUES (?, '')", sent+1)
				} else if time.Now().After(end) {
					t.Errorf("stalled before %d rows were marked", sent)
					return
				}
			}
		})
		tk, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Workers: 2, Handle: func(context.Context, task.Item[note]) error { return nil }})
		others.Wait()
		if stats := tk.Stats(); err != nil || stats.Done != 106 || stats.Durations.Count != 106 {
			t.Errorf("%v, %+v", err, stats)
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestAnotherTasksMarkIsNoEdit(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	open(t, db, notes(db, "a"))
	cfg := sqltable.Config{Table: "notes", Pending: "v = 1", Done: "v = 2"}
	_, err := sqltable.New[sqltable.Row](db.DB, cfg).Open(t.Context(), task.OpenOptions{Task: "mail"})
	wantFaults(t, err, "sets sent")

	cfg.Unwatched, cfg.SideTable = []string{"sent"}, "mail_side"
	tk, err := drain(t, task.Config[sqltable.Row]{Source: sqltable.New[sqltable.Row](db.DB, cfg), Handle: func(context.Context, task.Item[sqltable.Row]) error {
		db.MustExec("UPDATE notes SET sent = 1")
		return nil
	}})
	if must(t, err); tk.Stats().Durations.Count != 1 {
		t.Errorf("%+v", tk.Stats())
	}
}

func TestInTxOnAnotherSourceFailsTheTask(t *testing.T) {
	_, err := drain(t, task.Config[time.Time]{Source: task.Every(time.Hour), Handle: sqltable.InTx(func(context.Context, *sql.Tx, task.Item[time.Time]) error { return nil })})
	if !errors.Is(err, lastcall.ErrConfig) {
		t.Errorf("Run = %v", err)
	}
}

func TestSQLBindsColumnsExactlyAndStoresTheResponse(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const text = `it's :id \ ?`
		cfg := notes(db, text)
		money, amount := db.Pick("integer", "numeric(30,2)", "decimal(30,2)"), db.Pick("1234567890123456789", "12345678901234567.89", "12345678901234567.89")
		db.MustExec("ALTER TABLE notes ADD amount " + money)
		db.MustExec("UPDATE notes SET amount = " + amount)
		db.MustExec("CREATE TABLE copies (body text, amount " + money + ", status integer)")
		cfg.Done = "sent = 1, result = :lastcall_response -- a comment"
		table := sqltable.New[note](db.DB, cfg)
		copyRow := table.SQL("INSERT INTO copies VALUES (:body, 0 + :amount, :lastcall_status);")
		_, err := drain(t, task.Config[note]{Source: table, Attempts: 1, Handle: func(ctx context.Context, it task.Item[note]) error {
			sqltable.SetResponse(it, 201, []byte("ok\x00\xff"))
			return copyRow(ctx, it)
		}})
		must(t, err)
		if db.Int("SELECT count(*) FROM copies WHERE body = ? AND amount = "+amount+" AND status = 201", text) != 1 || db.Strings("SELECT result FROM notes")[0] != "ok\uFFFD" {
			t.Errorf("copied %q; stored %q", db.Strings("SELECT amount FROM copies"), db.Strings("SELECT result FROM notes"))
		}
	})
}

func TestRowThatKeepsComingBackIsSlowed(t *testing.T) {
	db := testenv.NewDB(t, testenv.SQLite)
	session := open(t, db, notes(db, "a"))
	for range 3 {
		must(t, settle(t, session, claim(t, session, 1)[0], task.Done, nil))
		db.MustExec("UPDATE notes SET sent = 0")
	}
	began := time.Now()
	if claim(t, session, 1); time.Since(began) < 200*time.Millisecond {
		t.Error("the fourth delivery was not put off")
	}
}

func TestDroppedSideTableIsMadeAgain(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a", "b")
		var drop sync.Once
		_, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Handle: func(context.Context, task.Item[note]) error {
			drop.Do(func() { db.MustExec("DROP TABLE lastcall_notes") })
			return nil
		}})
		if must(t, err); db.Int("SELECT sum(sent) FROM notes") != 2 {
			t.Error("a row was lost")
		}
	})
}
