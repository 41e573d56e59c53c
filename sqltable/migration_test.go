package sqltable_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// slowToDescribe opens a SQLite file whose catalogue takes this long to describe a table. A load of the schema does that twice.
func slowToDescribe(t *testing.T, db *testenv.DB, delay time.Duration) *sql.DB {
	return spydriver.Open(t, db.Driver, db.DSN, func(_ context.Context, call *spydriver.Call) error {
		if call.Op == spydriver.Query && strings.Contains(call.SQL, "pragma_table_xinfo") {
			time.Sleep(delay)
		}
		return call.Proceed()
	})
}

func TestAMigrationIsNamedThoughThereIsTimeForOnlyOneLoad(t *testing.T) {
	faketime.Prepare(t)
	shared := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(shared, "a")
	synctest.Test(t, func(t *testing.T) {
		db := shared.Reopen(t)
		r := start(t, slowToDescribe(t, db, 3*time.Second), cfg, task.Config[sqltable.Row]{PollInterval: time.Second})
		r.waitDone(t, 1)
		db.MustExec("ALTER TABLE notes RENAME COLUMN sent TO gone")
		r.waitStall(t, task.StallSchema, "sent")
	})
}

func TestMigrationsInARowAreNamedAndOutlivedThoughTheSchemaLoadsSlowly(t *testing.T) {
	faketime.Prepare(t)
	shared := testenv.NewDB(t, testenv.SQLite)
	cfg := notes(shared)
	synctest.Test(t, func(t *testing.T) {
		db := shared.Reopen(t)
		r := start(t, slowToDescribe(t, db, 400*time.Millisecond), cfg, task.Config[sqltable.Row]{PollInterval: time.Second})
		addNotes(db, 1, 1)
		r.waitDone(t, 1)
		for id := 2; id <= 5; id++ {
			db.MustExec("ALTER TABLE notes RENAME COLUMN sent TO gone")
			addNotes(db, id, id)
			testenv.Eventually(t, "a stall", func() bool { return r.Stats().Stall != nil })
			if stall := r.Stats().Stall; stall.Cause != task.StallSchema {
				t.Errorf("the stall is %+v", stall)
			}
			db.MustExec("ALTER TABLE notes RENAME COLUMN gone TO sent")
			testenv.Within(t, 15*time.Second, "the work to go on", func() bool { return r.Stats().Done == int64(id) })
			r.waitNoStall(t)
		}
	})
}
