package sqltable_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

const historyTable = "lastcallsys_history_notes"

func wantHistory(t *testing.T, tk *task.Task, key string, want ...string) []task.HistoryEntry {
	t.Helper()
	story := storyOf(t, tk, key)
	var got []string
	for _, e := range story.History {
		got = append(got, strings.TrimSpace(fmt.Sprint(e.Attempt, " ", e.Outcome, " ", e.Error)))
	}
	if !slices.Equal(got, want) || !story.HistoryKept {
		t.Fatalf("the history of %s is %q, want %q", key, got, want)
	}
	return story.History
}

func TestTheHistoryTellsOfEveryAttempt(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "fails once", "dies", "snoozes", "dies")
		addNotes(db, 5, 80)
		cfg.Done, cfg.Delete, cfg.History = "", true, time.Hour
		wantHistory(t, outsider(db, cfg), "1")

		const odd = `it's "\" ? $1 {a,b} é😀`
		snoozed, id := false, ""
		tk, _ := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Handle: func(_ context.Context, it task.Item[note]) error {
			switch body := it.Value.Body; {
			case body == "fails once" && it.Attempt == 1:
				time.Sleep(2 * time.Millisecond)
				id = it.ID
				sqltable.SetResponse(it, 500, []byte(odd+"\x00\xff"+strings.Repeat("x", 1000)))
				return errors.New(odd)
			case body == "dies":
				return task.Permanent(errors.New("no " + it.Key))
			case body == "snoozes" && !snoozed:
				snoozed = true
				return task.HandBack(errors.New("later"))
			}
			sqltable.SetResponse(it, 200, []byte("a secret"))
			sqltable.SetHistoryReply(it, odd+it.Key)
			return nil
		}})
		entries := wantHistory(t, tk, "1", "1 retry "+odd, "2 done")
		host, _ := os.Hostname()
		if e := entries[0]; e.ID != id || e.Status != 500 || !strings.HasPrefix(e.Reply, odd) || len(e.Reply) > 500 || e.DurationMS < 2 || e.Host != host || time.Since(e.At).Abs() > time.Minute {
			t.Errorf("the first entry is %+v", e)
		}
		if e := wantHistory(t, tk, "80", "1 done")[0]; e.Status != 200 || e.Reply != odd+"80" {
			t.Errorf("the entry is %+v", e)
		}
		wantHistory(t, tk, "3", "1 handed_back later", "1 done")

		for range 2 { // the second time nothing is dead, so nothing happens
			_, err := tk.RetryDead(t.Context(), "2")
			must(t, err)
			_, err = tk.SkipDead(t.Context(), "4")
			must(t, err)
		}
		wantHistory(t, tk, "2", "1 dead no 2", "0 revived")
		wantHistory(t, tk, "4", "1 dead no 4", "0 skipped")
		if n := strings.Count(strings.Join(db.Strings("SELECT deliveries FROM "+historyTable), ""), `"id"`); n != 84 {
			t.Errorf("there are %d entries, want 84", n)
		}
	})
}

func TestWithoutTheOptionThereIsNoHistory(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db, "no")
	buried(t, db, cfg)
	if db.Int("SELECT count(*) FROM sqlite_master WHERE name LIKE '%history%'") != 0 {
		t.Error("a table for the history was made")
	}
	cfg.History = time.Hour // the config is ahead of the process
	if n, err := outsider(db, cfg).RetryDead(t.Context()); n != 1 || err != nil {
		t.Errorf("RetryDead = %d, %v", n, err)
	}
}

func TestAnEntryCommitsWithItsOutcomeOrNotAtAll(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "done", "retry", "dead", "lost")
		cfg.History = time.Hour
		session, tk := open(t, db, cfg), outsider(db, cfg)
		var results []task.Result
		for i, d := range claim(t, session, 4) {
			results = append(results, task.Result{Receipt: d.Receipt, Outcome: []task.Outcome{task.Done, task.Retry, task.Dead, task.Retry}[i], Delay: time.Hour})
		}
		db.MustExec("UPDATE lastcall_notes SET token = 2 WHERE key_1 = 4") // a peer has taken it over

		db.MustExec("ALTER TABLE " + historyTable + " RENAME COLUMN host TO hidden")
		for i := range 3 {
			if session.Settle(t.Context(), results[i:i+1]) == nil {
				t.Errorf("result %d was recorded without its entry", i)
			}
		}
		if db.Int("SELECT sum(sent) FROM notes") != 0 || db.Int("SELECT count(*) FROM lastcall_notes WHERE state = 1") != 4 {
			t.Fatal("an outcome was committed without its entry")
		}
		db.MustExec("ALTER TABLE " + historyTable + " RENAME COLUMN hidden TO host")
		must(t, session.Settle(t.Context(), results))
		must(t, session.Settle(t.Context(), results))
		wantHistory(t, tk, "1", "1 done")
		wantHistory(t, tk, "2", "1 retry")
		wantHistory(t, tk, "3", "1 dead")
		wantHistory(t, tk, "4")
	})
}

func TestAHandlersTransactionCarriesItsEntry(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "a")
		cfg.History = time.Hour
		tk, err := drain(t, task.Config[note]{Source: sqltable.New[note](db.DB, cfg), Handle: sqltable.InTx(func(_ context.Context, _ *sql.Tx, it task.Item[note]) error {
			time.Sleep(2 * time.Millisecond)
			return map[int]error{1: errors.New("rolled back")}[it.Attempt]
		})})
		must(t, err)
		if e := wantHistory(t, tk, "1", "1 retry rolled back", "2 done")[1]; e.DurationMS < 2 {
			t.Errorf("the entry is %+v", e)
		}
	})
}

func TestOldEntriesGoAndADroppedHistoryIsMadeAgain(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db)
		cfg.History = time.Minute
		addNotes(db, 1, 1100)
		db.MustExec("UPDATE notes SET id = -64 * id") // so that no two share a row of the history
		r := start(t, db.DB, cfg, task.Config[sqltable.Row]{})
		r.waitDone(t, 1100)
		db.MustExec("UPDATE " + historyTable + " SET at_ms = at_ms - 61000 WHERE key_block <> -700")
		wantHistory(t, r.Task, "-64")
		testenv.Eventually(t, "the old entries to go", func() bool { return db.Int("SELECT count(*) FROM "+historyTable) == 1 })
		wantHistory(t, r.Task, "-44800", "1 done")

		db.MustExec("DROP TABLE " + historyTable)
		addNotes(db, 1, 2)
		r.waitDone(t, 1102)
		wantHistory(t, r.Task, "2", "1 done")
		r.wantNoBlame(t)
	})
}

func TestNeighboursThatEndAlikeShareARowOfTheHistory(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(db)
	cfg.History = time.Hour
	addNotes(db, 1, 100)
	session, tk := open(t, db, cfg), outsider(db, cfg)
	deliveries := claim(t, session, 100)
	var results []task.Result
	for _, d := range deliveries {
		results = append(results, task.Result{Receipt: d.Receipt})
	}
	must(t, session.Settle(t.Context(), results))
	if n := db.Int("SELECT count(*) FROM " + historyTable); n != 2 {
		t.Errorf("the history has %d rows, want 2", n)
	}
	for _, d := range []task.Delivery[note]{deliveries[0], deliveries[9], deliveries[99]} {
		if e := wantHistory(t, tk, d.Item.Key, "1 done")[0]; e.ID != d.Item.ID {
			t.Errorf("row %s has the entry %+v", d.Item.Key, e)
		}
	}
}

func TestADeletedRowsHistoryIsFoundByItsUUIDInCapitals(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const uuid = "0d9c1f0e-5b1a-4c55-9d57-3f6f3c1b2a01"
		db.MustExec("CREATE TABLE orders (id " + db.Pick("text", "uuid", "char(36)") + " NOT NULL PRIMARY KEY, body text, sent integer DEFAULT 0)")
		db.MustExec("INSERT INTO orders (id, body) VALUES (?, 'no')", uuid)
		tk := buried(t, db, sqltable.Config{Table: "orders", Pending: "sent = 0", Done: "sent = 1", History: time.Hour})
		db.MustExec("DELETE FROM orders")
		if story := storyOf(t, tk, strings.ToUpper(uuid)); story.Key != uuid || len(story.History) != 1 {
			t.Errorf("the story is %+v", story)
		}
	})
}
