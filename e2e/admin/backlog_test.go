package admin_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func TestSoakAHugeBacklogIsNotCountedToItsEnd(t *testing.T) {
	t.Parallel()
	rows, kinds := 1<<20, []testenv.Kind{testenv.Postgres} // just past the cap, where filling is quickest
	if testenv.Soak() {
		rows, kinds = 10_000_000, testenv.Kinds
	}
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		push := task.New(task.Config[sqltable.Row]{
			Name: "push", Source: outbox(db, "notes", "INTEGER PRIMARY KEY"),
			Handle: func(context.Context, task.Item[sqltable.Row]) error { return nil },
		})
		db.MustExec("INSERT INTO notes (id) VALUES (1)")
		for n := 1; n < rows; n *= 2 {
			db.MustExec(fmt.Sprintf("INSERT INTO notes (id) SELECT id + %d FROM notes WHERE id <= %d", n, rows-n))
		}
		push.Pause()
		app := lastcall.New(lastcall.Config{Logger: quiet})
		app.Add(push)
		url, _ := serve(t, app, admin.Config{})

		var backlog *task.Backlog
		began := time.Now()
		testenv.Eventually(t, "a count", func() bool {
			status, err := (&admin.Client{URL: url}).Status(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			backlog = status.Tasks[0].Backlog
			return backlog != nil
		})
		t.Logf("%d rows: counted %d in %v", rows, backlog.Pending, time.Since(began))
		if !backlog.Capped || backlog.Pending == 0 || backlog.Pending >= int64(rows) {
			t.Errorf("the backlog of %d rows is %+v", rows, backlog)
		}
	}, kinds...)
}
