package sqltable_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func ExampleInTx() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have its own memory
	if _, err := db.Exec(`
		CREATE TABLE deposits (id INTEGER PRIMARY KEY, amount INTEGER, booked INTEGER DEFAULT 0);
		CREATE TABLE account AS SELECT 0 AS balance;
		INSERT INTO deposits (amount) VALUES (30), (12)`); err != nil {
		log.Fatal(err)
	}

	type Deposit struct {
		Amount int64 `db:"amount"`
	}
	deposits := task.New(task.Config[Deposit]{
		Name:       "deposits",
		Source:     sqltable.New[Deposit](db, sqltable.Config{Table: "deposits", Pending: "booked = 0", Done: "booked = 1"}),
		UntilEmpty: true,
		Handle: sqltable.InTx(func(ctx context.Context, tx *sql.Tx, it task.Item[Deposit]) error {
			_, err := tx.ExecContext(ctx, "UPDATE account SET balance = balance + ?", it.Value.Amount)
			return err
		}),
	})
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(deposits)
	if err := app.Run(context.Background()); err != nil {
		log.Fatal(err)
	}

	var balance int
	err = db.QueryRow("SELECT balance FROM account").Scan(&balance)
	fmt.Println(balance, err)
	// Output: 42 <nil>
}

// Each customer's rows are a partition. Partitions take turns, and each has its own limits and outages.
func ExampleConfig_partitionBy() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have its own memory
	if _, err := db.Exec(`
		CREATE TABLE events (id INTEGER PRIMARY KEY, customer TEXT, sent INTEGER DEFAULT 0);
		INSERT INTO events (customer) VALUES ('acme'), ('acme'), ('zenith')`); err != nil {
		log.Fatal(err)
	}

	type Event struct {
		Customer string `db:"customer"`
	}
	events := task.New(task.Config[Event]{
		Name:             "events",
		Source:           sqltable.New[Event](db, sqltable.Config{Table: "events", Pending: "sent = 0", Done: "sent = 1", PartitionBy: "customer"}),
		Workers:          8,
		PartitionWorkers: 2,
		PartitionRate:    100,
		UntilEmpty:       true,
		Handle: func(_ context.Context, it task.Item[Event]) error {
			fmt.Println("sent to", it.Value.Customer)
			return nil
		},
	})
	if err := events.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// sent to acme
	// sent to acme
	// sent to zenith
}
