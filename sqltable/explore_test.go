package sqltable_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// outsider is a task that does not run, as the commands have it.
func outsider(db *testenv.DB, cfg sqltable.Config) *task.Task {
	return task.New(task.Config[sqltable.Row]{
		Name: "notes", Source: sqltable.New[sqltable.Row](db.DB, cfg), Handle: func(context.Context, task.Item[sqltable.Row]) error { return nil },
	})
}

// walk lists all that passes a filter, in pages of a size, as "key state".
func walk(t *testing.T, tk *task.Task, f task.Filter, size int) (found []string) {
	t.Helper()
	for q := (task.Query{Filter: f, Limit: size}); ; {
		page, err := tk.Find(t.Context(), q)
		must(t, err)
		if len(page.Items) > size || page.More && len(page.Items) < size || q.After != "" && len(page.Items) == 0 {
			t.Fatalf("a page of %d is %+v", size, page)
		}
		for _, item := range page.Items {
			found = append(found, strings.TrimSpace(fmt.Sprint(item.Key, " ", item.State, " ", item.BlockedBy)))
		}
		if q.After = page.Next; !page.More {
			return found
		}
	}
}

func wantRows(t *testing.T, tk *task.Task, f task.Filter, size int, want ...string) {
	t.Helper()
	if got := walk(t, tk, f, size); !slices.Equal(got, want) {
		t.Errorf("%+v in pages of %d gives %q, want %q", f, size, got, want)
	}
}

func storyOf(t *testing.T, tk *task.Task, key string) task.Story {
	t.Helper()
	story, err := tk.Story(t.Context(), key)
	must(t, err)
	return story
}

// wantRunning checks, from a handler, that its items are found by their keys.
func wantRunning[T any](ctx context.Context, t *testing.T, source task.Source[T], items ...task.Item[T]) {
	t.Helper()
	var keys []string
	for _, it := range items {
		keys = append(keys, it.Key)
	}
	page, err := task.New(task.Config[T]{Name: "notes", Source: source}).Find(ctx, task.Query{Filter: task.Filter{State: task.StateRunning, Keys: keys}})
	for _, key := range keys {
		if !slices.ContainsFunc(page.Items, func(item task.ItemStatus) bool { return item.Key == key }) {
			t.Errorf("the key %q is not found: %v", key, err)
		}
	}
}

func TestRowsAreFoundInEveryState(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		cfg := notes(db, "runs", "waits", "dies", "done", "behind 1", "behind 2", "behind 3", "behind 3")
		cfg.OrderedBy = "g"
		db.MustExec("UPDATE notes SET g = CASE WHEN id IN (1, 5) THEN 'a' WHEN id IN (2, 6) THEN 'b' WHEN id <> 4 THEN 'c' END")
		tk := outsider(db, cfg)
		wantRows(t, tk, task.Filter{}, 10)
		if story := storyOf(t, tk, "5"); story.State != task.StatePending || story.ID != "" || !strings.Contains(story.Reason, "row 1") {
			t.Errorf("before any run: %+v", story)
		}

		session, ids := open(t, db, cfg), map[string]string{}
		for _, d := range claim(t, session, 4) {
			ids[d.Item.Key] = d.Item.ID
			if outcome, ends := map[string]task.Outcome{"2": task.Retry, "3": task.Dead, "4": task.Done}[d.Item.Key]; ends {
				must(t, settle(t, session, d, outcome, errors.New("no "+d.Item.Key)))
			}
		}
		db.MustExec("INSERT INTO notes (id, g) VALUES (0, 'c'), (9, NULL)") // the first commits late, and is ahead of the dead row
		wantRows(t, tk, task.Filter{State: task.StateBlocked}, 1, "5 blocked 1", "6 blocked 2")
		db.MustExec("DELETE FROM notes WHERE id = 0")
		for _, size := range []int{1, 3, 7} {
			wantRows(t, tk, task.Filter{}, size, "1 running", "2 waiting", "3 dead", "5 blocked 1", "6 blocked 2", "7 blocked 3", "8 blocked 3")
		}
		wantRows(t, tk, task.Filter{Keys: []string{"8", "2", "4", "7", "9", "x", "99999999999"}}, 1, "2 waiting", "7 blocked 3", "8 blocked 3")
		wantRows(t, tk, task.Filter{Error: "no"}, 1, "2 waiting", "3 dead")

		for key, want := range map[string]task.ItemState{
			"1": "running", "2": "waiting", "3": "dead", "4": "not_pending", "7": "blocked", "9": "pending", "10": "absent", "1 OR 1=1": "absent", "": "absent",
		} {
			story := storyOf(t, tk, key)
			if story.State != want || story.Key != key || story.Reason == "" || key != "4" && story.ID != ids[key] ||
				story.Died.IsZero() == (key == "3") || story.NextAttempt.IsZero() == (key == "2") || story.HistoryKept {
				t.Errorf("%q should be %s: %+v", key, want, story)
			}
		}
	})
}

// buried runs a task in which each row dies of its body.
func buried(t *testing.T, db *testenv.DB, cfg sqltable.Config) *task.Task {
	t.Helper()
	type body struct {
		Text string `db:"body"`
	}
	tk, err := drain(t, task.Config[body]{
		Source: sqltable.New[body](db.DB, cfg),
		Handle: func(_ context.Context, it task.Item[body]) error { return task.Permanent(errors.New(it.Value.Text)) },
	})
	if tk.Stats().Dead == 0 {
		t.Fatal(err)
	}
	return tk
}

func TestErrorsAreMatchedAndGroupedAsText(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		tk := buried(t, db, notes(db, "100% full", "100 x full", `a_b\'"`, "aXb", "Gone", "gone", "gone ", "gone", "für 😀"))
		db.MustExec("UPDATE lastcall_notes SET due_ms = CASE WHEN key_1 < 3 THEN 1000 ELSE due_ms - due_ms % 1000000 END")
		for _, c := range []struct {
			filter task.Filter
			want   []string
		}{
			{task.Filter{Error: "%"}, []string{"1 dead"}},
			{task.Filter{Error: "a_b"}, []string{"3 dead"}},
			{task.Filter{Error: `\'"`}, []string{"3 dead"}},
			{task.Filter{Error: "ür 😀"}, []string{"9 dead"}},
			{task.Filter{Error: "fur"}, nil},
			{task.Filter{Error: "gone"}, []string{"8 dead", "7 dead", "6 dead"}},
			{task.Filter{Error: "gone", Exact: true}, []string{"8 dead", "6 dead"}},
			{task.Filter{Error: "full"}, []string{"2 dead", "1 dead"}},
			{task.Filter{Error: "full", Since: time.Hour}, nil},
		} {
			wantRows(t, tk, c.filter, 2, c.want...)
		}
		summary, err := tk.ErrorGroups(t.Context(), task.Filter{Error: "one"}, 2)
		if err != nil || len(summary.Groups) != 2 || summary.Groups[0] != (task.ErrorGroup{State: "dead", Error: "gone", Count: 2}) || !summary.More || summary.Capped {
			t.Errorf("the groups are %+v, %v", summary, err)
		}

		if n, err := tk.SkipDeadWhere(t.Context(), task.Filter{Error: "gone", Exact: true}); n != 2 || err != nil {
			t.Errorf("skipped %d, %v", n, err)
		}
		if n, err := tk.RetryDeadWhere(t.Context(), task.Filter{Since: time.Hour, Keys: []string{"1", "3", "4"}}); n != 2 || err != nil {
			t.Errorf("retried %d, %v", n, err)
		}
		wantRows(t, tk, task.Filter{}, 100, "9 dead", "7 dead", "5 dead", "2 dead", "1 dead")
		if sent := db.Strings("SELECT id FROM notes WHERE sent = 1 ORDER BY id"); !slices.Equal(sent, []string{"6", "8"}) {
			t.Errorf("the rows marked are %v", sent)
		}
	})
}

func TestARowIsFoundByItsKeyAsListed(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec(fmt.Sprintf("CREATE TABLE odd (a varchar(40), n integer, u %s, b %s, body text, sent integer DEFAULT 0, PRIMARY KEY (a, n, u, b))",
			db.Pick("text", "uuid", "char(36)"), db.Pick("blob", "bytea", "varbinary(8)")))
		const uuid = "0d9c1f0e-5b1a-4c55-9d57-3f6f3c1b2a01"
		for i, a := range []string{"a/../b?c#%2F", "1,2", ",", "", `it's "\`, "é😀", "%", "17", "line\nbreak"} {
			db.MustExec("INSERT INTO odd (a, n, u, b, body) VALUES (?, ?, ?, ?, 'no')", a, i-2, uuid, []byte{0, 0xff, ','})
		}
		tk := buried(t, db, sqltable.Config{Table: "odd", Pending: "sent = 0", Done: "sent = 1", History: time.Hour})
		db.MustExec("UPDATE lastcall_notes SET due_ms = 1000")
		dead, err := tk.Dead(t.Context(), 100)
		must(t, err)
		if listed := walk(t, tk, task.Filter{}, 2); len(dead) != 9 || len(slices.Compact(slices.Sorted(slices.Values(listed)))) != 9 || len(listed) != 9 {
			t.Fatalf("%d are dead, and the pages have %q", len(dead), listed)
		}
		for _, key := range []string{"%,4,not a uuid,00", "%,99999999999," + uuid + ",00", "\x00\xff,1,,", ",,,,,,", "%"} {
			if story := storyOf(t, tk, key); story.State != task.StateAbsent {
				t.Errorf("%q: %+v", key, story)
			}
		}
		for _, item := range dead {
			if story := storyOf(t, tk, item.Key); story.State != task.StateDead || story.ID != item.ID || len(story.History) != 1 || story.History[0].ID != item.ID {
				t.Errorf("%q: %+v", item.Key, story)
			}
			if n, err := tk.RetryDead(t.Context(), item.Key, "x,1,not a uuid,00", strings.ToUpper(dead[0].Key)); n != 1 || err != nil {
				t.Errorf("RetryDead(%q) = %d, %v", item.Key, n, err)
			}
		}
		for _, cursor := range []string{"dead", "dead.x", "dead.1.MTc", "pending.", "dead.1.cwAAAAFh"} {
			if _, err := tk.Find(t.Context(), task.Query{After: cursor}); !errors.Is(err, task.ErrBadQuery) {
				t.Errorf("the cursor %q gives %v", cursor, err)
			}
		}
	})
}

func TestADeadRowWhoseKeyHasTooManyCommasToLookUpCanStillBeRetried(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.SQLite)
	db.MustExec("CREATE TABLE odd (a text, b text, c text, body text, PRIMARY KEY (a, b, c))")
	commas := strings.Repeat(",", 100)
	db.MustExec("INSERT INTO odd VALUES (?, 'b', 'c', 'no'), ('a', 'b', 'c', 'no')", commas)
	tk := buried(t, db, sqltable.Config{Table: "odd", Delete: true})
	if _, err := tk.Story(t.Context(), commas+",b,c"); !errors.Is(err, task.ErrBadQuery) {
		t.Errorf("Story gives %v", err)
	}
	if n, err := tk.RetryDead(t.Context(), commas+",b,c"); n != 1 || err != nil {
		t.Errorf("RetryDead = %d, %v", n, err)
	}
}

func TestARareErrorIsFoundAmongManyDeadRows(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		tk := buried(t, db, notes(db, "rare"))
		for n := 1; n < 12_000; n *= 2 {
			db.MustExec(fmt.Sprintf(`INSERT INTO lastcall_notes (key_1, state, token, due_ms, seed, last_error)
				SELECT key_1 + %d, 8, 0, due_ms + %[1]d, 1, 'common' FROM lastcall_notes`, n))
		}
		// One search of the side table ends at 6384, among rows that died at the same moment.
		db.MustExec("UPDATE lastcall_notes SET due_ms = due_ms - key_1 + 6384 WHERE key_1 BETWEEN 6380 AND 6390")
		db.MustExec("UPDATE lastcall_notes SET last_error = 'rare' WHERE key_1 IN (2, 6383, 6384, 6385, 16000)")
		var keys []string
		for page := (task.Page{More: true}); page.More; {
			var err error
			page, err = tk.Find(t.Context(), task.Query{Filter: task.Filter{Error: "rare"}, Limit: 5, After: page.Next})
			must(t, err)
			for _, item := range page.Items {
				keys = append(keys, item.Key)
			}
		}
		if want := []string{"16000", "6385", "6384", "6383", "2", "1"}; !slices.Equal(keys, want) {
			t.Errorf("the search gives %v, want %v", keys, want)
		}
	})
}

func TestSkipByErrorSparesARowThatDiesOfAnotherMeanwhile(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		tk := buried(t, db, notes(db, "gone", "gone"))
		tx, err := db.BeginTx(t.Context(), nil)
		must(t, err)
		_, err = tx.ExecContext(t.Context(), "UPDATE lastcall_notes SET last_error = 'timeout' WHERE key_1 = 2")
		must(t, err)
		committed := make(chan error, 1)
		time.AfterFunc(300*time.Millisecond, func() { committed <- tx.Commit() }) // the skip has read both rows, and waits for the lock
		if n, err := tk.SkipDeadWhere(t.Context(), task.Filter{Error: "gone"}); n != 1 || err != nil {
			t.Errorf("SkipDeadWhere = %d, %v", n, err)
		}
		must(t, <-committed)
		wantRows(t, tk, task.Filter{}, 10, "2 dead")
	})
}
