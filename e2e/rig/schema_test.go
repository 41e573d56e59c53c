//go:build unix

package rig

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
)

// migrate runs a statement under load, again if it loses a deadlock.
func (f *fleet) migrate(statement string) {
	for tries := 1; ; tries++ {
		db := f.bank.db()
		// SQLite checks DROP COLUMN against the schema that the connection last saw, which a read brings up to date.
		_, err := db.Exec(db.Pick("SELECT 1 FROM transfers LIMIT 1; ", "", "") + statement)
		if err == nil {
			return
		}
		if tries == 20 {
			f.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// migrateOtherColumn adds, renames and drops a column that the config does not name.
// The webhook's body carries it all the same.
func migrateOtherColumn(f *fleet, _ *worker, lasts time.Duration) {
	f.migrate("ALTER TABLE transfers ADD COLUMN memo INTEGER DEFAULT 7")
	f.tendFor(lasts / 4)
	f.migrate("ALTER TABLE transfers RENAME COLUMN memo TO remark")
	f.tendFor(lasts / 4)
	f.migrate("ALTER TABLE transfers DROP COLUMN remark")
}

// changeKeyType turns the key from integer to bigint, and the next time back.
func changeKeyType(f *fleet, _ *worker, _ time.Duration) {
	db, to := f.bank.db(), "BIGINT"
	if db.Strings("SELECT data_type FROM information_schema.columns WHERE table_name = 'transfers' AND column_name = 'id'")[0] == "bigint" {
		to = "INTEGER"
	}
	f.migrate("ALTER TABLE transfers " + db.Pick("", "ALTER COLUMN id TYPE "+to, "MODIFY id "+to+" NOT NULL"))
}

// slowTrigger makes every mark take up to 20 ms for a while.
func slowTrigger(f *fleet, _ *worker, lasts time.Duration) {
	f.repairAll() // one such trigger at a time
	db := f.bank.db()
	if db.Kind == testenv.Postgres {
		f.migrate("CREATE OR REPLACE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NEW; END'")
	}
	f.migrate("CREATE TRIGGER slow BEFORE UPDATE ON transfers FOR EACH ROW " + db.Pick(
		"BEGIN SELECT sum(a.id + b.id) FROM accounts a, accounts b WHERE a.id < 20; END", // SQLite cannot sleep, and counting takes far longer on a busy machine
		"EXECUTE FUNCTION dawdle()",
		"DO SLEEP(0.02)"))
	f.repairs = append(f.repairs, repair{time.Now().Add(lasts), "DROP TRIGGER slow" + db.Pick("", " ON transfers", "")})
}

// A repair is a statement that ends a fault.
type repair struct {
	due       time.Time
	statement string
}

func (f *fleet) repairUntil(now time.Time) {
	for len(f.repairs) > 0 && f.repairs[0].due.Before(now) {
		f.migrate(f.repairs[0].statement)
		f.repairs = slices.Delete(f.repairs, 0, 1)
	}
}

func (f *fleet) repairAll() { f.repairUntil(time.Now().Add(time.Hour)) }

func lockSomeRows(f *fleet, _ *worker, lasts time.Duration) {
	// On a timer of its own: the rig's next migration may wait for these locks.
	release := f.lockRows(10)
	f.lasting.Go(func() {
		time.Sleep(lasts)
		release()
	})
}

// lockRows locks the first n transfers that are still open. On SQLite it locks the file.
func (f *fleet) lockRows(n int) (release func()) {
	db := f.bank.db()
	// The ids are read as text, since Postgres refuses a prepared statement whose result has changed its type.
	ids := db.Strings(fmt.Sprint("SELECT concat(id) FROM transfers WHERE booked = 0 OR announced = 0 ORDER BY id LIMIT ", n))
	// Waiting for a row while holding others would deadlock with the workers, so the rig asks again instead.
	// Through another index, MariaDB would keep the entry of a row that it skips, and the worker that has the row would wait for that.
	table := "transfers" + db.Pick("", "", " FORCE INDEX (PRIMARY)")
	statement := "SELECT count(*) FROM (SELECT id FROM " + table + " WHERE id IN (" + strings.Join(append(ids, "0"), ", ") + ") FOR UPDATE SKIP LOCKED) held"
	options := &sql.TxOptions{Isolation: sql.LevelReadCommitted} // or MariaDB locks the gaps too, against the rig's own inserts
	if db.Kind == testenv.SQLite {
		statement, options = fmt.Sprint("UPDATE accounts SET balance = balance WHERE id = 0 RETURNING ", len(ids)), nil
	}
	var tx *sql.Tx
	testenv.Eventually(f.t, "the rows to be free for locking", func() bool {
		var held int
		var err error
		if tx == nil {
			if tx, err = db.BeginTx(f.t.Context(), options); err != nil {
				f.t.Fatal(err)
			}
		}
		if err = tx.QueryRow(statement).Scan(&held); err != nil { // MariaDB can report a deadlock even so
			f.t.Log("locking rows: ", err)
			_ = tx.Rollback()
			tx = nil
		}
		return err == nil && held == len(ids)
	})
	return func() { _ = tx.Rollback() } // a restart may have ended it
}
