package sqltable_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// openBank returns a database with two accounts, and three transfers between them.
func openBank() *sql.DB {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have its own memory
	if _, err := db.Exec(`
		CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER);
		CREATE TABLE transfers (id INTEGER PRIMARY KEY, from_id INTEGER, to_id INTEGER, amount INTEGER, booked INTEGER DEFAULT 0);
		CREATE INDEX to_book ON transfers (id) WHERE booked = 0;
		INSERT INTO accounts VALUES (1, 100), (2, 0);
		INSERT INTO transfers (from_id, to_id, amount) VALUES (1, 2, 30), (1, 2, 20), (2, 1, 8)`); err != nil {
		log.Fatal(err)
	}
	return db
}

func ExampleInTxBatch() {
	db := openBank()
	type Transfer struct {
		From   int64 `db:"from_id"`
		To     int64 `db:"to_id"`
		Amount int64 `db:"amount"`
	}
	transfers := task.New(task.Config[Transfer]{
		Name:       "transfers",
		Source:     sqltable.New[Transfer](db, sqltable.Config{Table: "transfers", Pending: "booked = 0", Done: "booked = 1"}),
		UntilEmpty: true,
		HandleBatch: sqltable.InTxBatch(func(ctx context.Context, tx *sql.Tx, items []task.Item[Transfer]) error {
			change := map[int64]int64{}
			for _, it := range items {
				change[it.Value.From] -= it.Value.Amount
				change[it.Value.To] += it.Value.Amount
			}
			for id, amount := range change {
				if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + ? WHERE id = ?", amount, id); err != nil {
					return err
				}
			}
			return nil
		}),
	})
	if err := transfers.Run(context.Background()); err != nil {
		log.Fatal(err)
	}

	var balance int
	err := db.QueryRow("SELECT balance FROM accounts WHERE id = 2").Scan(&balance)
	fmt.Println(balance, err)
	// Output: 42 <nil>
}

func ExampleTable_SQLBatch() {
	ctx, db := context.Background(), openBank()
	table := sqltable.New[sqltable.Row](db, sqltable.Config{Table: "transfers", Pending: "booked = 0", Done: "booked = 1"})
	book := table.SQLBatch(
		"UPDATE accounts SET balance = balance - :amount WHERE id = :from_id",
		"UPDATE accounts SET balance = balance + :amount WHERE id = :to_id",
	)
	found, err := table.Check(ctx, "transfers")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("caveat: %q\n", found.BatchCaveat)

	transfers := task.New(task.Config[sqltable.Row]{Name: "transfers", Source: table, HandleBatch: book, UntilEmpty: true})
	if err := transfers.Run(ctx); err != nil {
		log.Fatal(err)
	}
	var balance int
	err = db.QueryRow("SELECT balance FROM accounts WHERE id = 2").Scan(&balance)
	fmt.Println(balance, err)
	// Output:
	// caveat: ""
	// 42 <nil>
}
