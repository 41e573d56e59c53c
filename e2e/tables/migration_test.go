//go:build unix

package tables

import (
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

func TestMigrationsNeedNoRestart(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, answerAfter(5*time.Millisecond))
		migrations := []string{"RENAME COLUMN body TO words", "DROP COLUMN version", "ADD COLUMN extra INTEGER"}
		if db.Kind != testenv.SQLite {
			db.MustExec("ALTER TABLE notes " + db.Pick("", "ALTER COLUMN id TYPE integer", "MODIFY id INTEGER NOT NULL AUTO_INCREMENT"))
			migrations = append(migrations, db.Pick("", "ALTER COLUMN id TYPE bigint", "MODIFY id BIGINT NOT NULL AUTO_INCREMENT"))
		}
		add := func(column string) {
			for range 20 {
				db.MustExec("INSERT INTO notes (" + column + ") VALUES (0)")
			}
		}
		cfg := outbox.Config{Workers: 8, Receipts: true}
		m := newMonitor(t, &cfg)
		w := o.Start(cfg).Ready()

		for _, migration := range migrations {
			t.Log(migration)
			add("pushed")
			db.MustExec("ALTER TABLE notes " + migration)
			add("pushed")
			m.waitRecovery(o)
		}

		t.Log("a key that only the wider type can hold")
		db.MustExec("INSERT INTO notes (id) VALUES (5000000000)")
		m.waitRecovery(o)

		t.Log("a column that the config names")
		db.MustExec("ALTER TABLE notes RENAME COLUMN pushed TO sent")
		add("sent")
		m.waitStall(task.StallSchema, "pushed")
		db.MustExec("ALTER TABLE notes RENAME COLUMN sent TO pushed")
		m.waitRecovery(o)

		w.Stop()
		o.AuditReceipts()
		o.AuditOnce()
	})
}
