// Transfers books each row of a table exactly once. Its writes commit together with
// the mark, so not even kill -9 can repeat or halve a transfer. It makes transfers.db
// in the current folder, and exits when no transfer is left.
//
//	go run ./examples/transfers
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

const schema = `
CREATE TABLE IF NOT EXISTS accounts (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS transfers (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  from_id INTEGER NOT NULL,
  to_id   INTEGER NOT NULL,
  amount  INTEGER NOT NULL,
  state   TEXT NOT NULL DEFAULT 'new'
);
CREATE INDEX IF NOT EXISTS to_book ON transfers (id) WHERE state = 'new';

INSERT OR IGNORE INTO accounts VALUES (1, 10000), (2, 10000), (3, 10000);
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 200)
INSERT OR IGNORE INTO transfers (id, from_id, to_id, amount)
SELECT i, 1 + i % 3, 1 + (i + 1) % 3, i FROM n`

// Transfer is a row of the table transfers.
type Transfer struct {
	From   int64 `db:"from_id"`
	To     int64 `db:"to_id"`
	Amount int64 `db:"amount"`
}

func main() {
	db, err := sql.Open("sqlite", "transfers.db?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.Exec(schema); err != nil {
		log.Fatal(err)
	}

	transfers := task.New(task.Config[Transfer]{
		Name: "transfers",
		Source: sqltable.New[Transfer](db, sqltable.Config{
			Table: "transfers", Pending: "state = 'new'", Done: "state = 'booked'",
		}),
		Handle:     sqltable.InTx(book),
		Rate:       100, // slow enough to interrupt
		UntilEmpty: true,
	})

	app := lastcall.New(lastcall.Config{})
	app.Add(lastcall.Closer("db", db))
	app.Add(transfers)
	host.Main(app)
}

// book runs in the transaction that marks the row. An error rolls all of it back.
func book(ctx context.Context, tx *sql.Tx, it task.Item[Transfer]) error {
	t := it.Value
	if err := credit(ctx, tx, t.From, -t.Amount); err != nil {
		return err
	}
	return credit(ctx, tx, t.To, t.Amount)
}

func credit(ctx context.Context, tx *sql.Tx, account, amount int64) error {
	result, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + ? WHERE id = ?", amount, account)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		return task.Permanent(fmt.Errorf("there is no account %d", account)) // no retry would help
	}
	return err
}
