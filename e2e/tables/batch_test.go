//go:build unix

package tables

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

const batchedTransfers = `database: %q
tasks:
  book:
    table: transfers
    pending: booked = 0
    done: booked = 1
    workers: 3
    batch: 100
    attempts: 1
    lease: %v
    sql:
      - UPDATE accounts SET balance = balance - :amount WHERE id = :from_id
      - UPDATE accounts SET balance = balance + :amount WHERE id = :to_id
      - INSERT INTO bookings (transfer_id, amount) VALUES (:id, :amount)
`

// Any attempt that is spent on a kill, a deadlock or a neighbour makes a row dead.
func TestBatchesOfTransfersAreBookedOnceThroughKills(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		const accounts, kills, perKill, refused = 20, 2, 600, 150
		db.MustExec("CREATE TABLE accounts (id integer PRIMARY KEY, balance integer NOT NULL DEFAULT 0)")
		db.MustExec("CREATE TABLE transfers (id integer PRIMARY KEY, from_id integer, to_id integer, amount integer, booked integer NOT NULL DEFAULT 0)")
		db.MustExec(fmt.Sprintf("CREATE TABLE bookings (transfer_id integer CHECK (transfer_id <> %d), amount integer)", refused))
		for id := range accounts {
			db.MustExec("INSERT INTO accounts (id) VALUES (?)", id)
		}
		file := process.WriteFile(t, "lastcall.yaml", fmt.Sprintf(batchedTransfers, db.URL, lease))
		start := func() *process.Process {
			return process.Start(t, exec.Command(process.Lastcall(t), "run", "--until-empty", file))
		}

		chance := testenv.Rand(t)
		for round := range kills {
			rows := make([]string, perKill)
			for i := range rows {
				rows[i] = fmt.Sprintf("(%d, %d, %d, %d)", round*perKill+i+1, chance.IntN(accounts), chance.IntN(accounts), 1+chance.IntN(100))
			}
			db.MustExec("INSERT INTO transfers (id, from_id, to_id, amount) VALUES " + strings.Join(rows, ", "))
			before, p := db.Int("SELECT count(*) FROM bookings"), start()
			testenv.Eventually(t, "a first batch", func() bool { return db.Int("SELECT count(*) FROM bookings") > before })
			p.Kill()
			t.Logf("killed with %d transfers left", db.Int("SELECT count(*) FROM transfers WHERE booked = 0"))
		}
		peers := []*process.Process{start(), start()}
		testenv.CountDown(t, "the unbooked transfers", 1, func() int { return db.Int("SELECT count(*) FROM transfers WHERE booked = 0") })
		for _, p := range peers {
			p.WantExit(1) // a job that left a dead row
		}

		if left := db.Strings("SELECT id FROM transfers WHERE booked = 0"); !slices.Equal(left, []string{fmt.Sprint(refused)}) {
			t.Errorf("transfers %v are not booked", left)
		}
		if !slices.Equal(db.Strings("SELECT transfer_id FROM bookings ORDER BY 1"), db.Strings("SELECT id FROM transfers WHERE booked = 1 ORDER BY 1")) {
			t.Error("the bookings are not those of the marked transfers")
		}
		const wrong = `SELECT count(*) FROM accounts WHERE balance <>
			(SELECT coalesce(sum(amount), 0) FROM transfers WHERE booked = 1 AND to_id = accounts.id) -
			(SELECT coalesce(sum(amount), 0) FROM transfers WHERE booked = 1 AND from_id = accounts.id)`
		if n := db.Int(wrong); n > 0 {
			t.Errorf("%d balances are wrong", n)
		}
		if db.Kind == testenv.Postgres && db.Int("SELECT max(n) FROM (SELECT count(*) AS n FROM bookings GROUP BY xmin::text) shared") < 10 {
			t.Error("no rows shared a transaction")
		}
	})
}

func TestStatementsThatCouldTellShareNoTransactionUnlessAsked(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY); CREATE TABLE log (tx bigint)")
	for _, c := range []struct {
		key, statement, transactions string
		advised                      bool
	}{
		{"workers: 1", "INSERT INTO log VALUES (txid_current())", "5", true},
		{"shared_transaction: true", "INSERT INTO log VALUES (txid_current())", "1", false},
		{"shared_transaction: false", "INSERT INTO log VALUES (:id)", "5", false},
	} {
		db.MustExec("DELETE FROM log; INSERT INTO notes SELECT generate_series(1, 5)")
		file := process.WriteFile(t, "lastcall.yaml",
			fmt.Sprintf("database: %q\ntasks:\n  log: {table: notes, delete: true, batch: 100, %s, sql: %q}\n", db.URL, c.key, c.statement))
		out, code := process.Run(t, exec.Command(process.Lastcall(t), "check", file))
		if code != 0 || strings.Contains(out, "statement 1 calls txid_current") != c.advised {
			t.Errorf("%s: check exits with %d and says:\n%s", c.key, code, out)
		}
		process.Start(t, exec.Command(process.Lastcall(t), "run", "--until-empty", file)).WantExit(0)
		if got := db.Strings("SELECT count(DISTINCT xmin::text) FROM log")[0]; got != c.transactions {
			t.Errorf("%s: %s transactions, want %s", c.key, got, c.transactions)
		}
	}
}
