package pgxtable_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

type Order struct {
	ID         int64
	CustomerID [16]byte
	Items      []string
	Cents      int64 `db:"total"`
}

// openShop connects to the empty database that DATABASE_URL names, and gives it two orders.
func openShop(ctx context.Context) *pgxpool.Pool {
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := pool.Exec(ctx, `
		CREATE TABLE orders (id bigserial PRIMARY KEY, customer_id uuid DEFAULT gen_random_uuid(), items text[], total bigint, booked boolean DEFAULT false);
		CREATE TABLE ledger (order_id bigint, cents bigint);
		INSERT INTO orders (items, total) VALUES ('{tea,milk}', 30), ('{bread}', 12)`); err != nil {
		log.Fatal(err)
	}
	return pool
}

func ExampleNew() {
	ctx := context.Background()
	pool := openShop(ctx)
	defer pool.Close()

	app := lastcall.New(lastcall.Config{})
	app.Add(task.New(task.Config[Order]{
		Name:       "orders",
		Source:     pgxtable.New[Order](pool, sqltable.Config{Table: "orders", Pending: "NOT booked", Done: "booked = true"}),
		Workers:    1,
		UntilEmpty: true,
		Handle: func(_ context.Context, it task.Item[Order]) error {
			fmt.Println(it.Value.ID, it.Value.Items)
			return nil
		},
	}))
	if err := app.Run(ctx); err != nil {
		log.Print(err)
	}
}

func ExampleInTx() {
	ctx := context.Background()
	pool := openShop(ctx)
	defer pool.Close()

	orders := task.New(task.Config[Order]{
		Name:   "orders",
		Source: pgxtable.New[Order](pool, sqltable.Config{Table: "orders", Pending: "NOT booked", Done: "booked = true"}),
		Handle: pgxtable.InTx(func(ctx context.Context, tx pgx.Tx, it task.Item[Order]) error {
			_, err := tx.Exec(ctx, "INSERT INTO ledger VALUES ($1, $2)", it.Value.ID, it.Value.Cents)
			return err
		}),
		UntilEmpty: true,
	})
	app := lastcall.New(lastcall.Config{})
	app.Add(orders)
	if err := app.Run(ctx); err != nil {
		log.Print(err)
	}

	var cents int
	err := pool.QueryRow(ctx, "SELECT sum(cents) FROM ledger").Scan(&cents)
	fmt.Println(cents, err)
}

func ExampleInTxBatch() {
	ctx := context.Background()
	pool := openShop(ctx)
	defer pool.Close()

	orders := task.New(task.Config[Order]{
		Name:   "orders",
		Source: pgxtable.New[Order](pool, sqltable.Config{Table: "orders", Pending: "NOT booked", Done: "booked = true"}),
		HandleBatch: pgxtable.InTxBatch(func(ctx context.Context, tx pgx.Tx, items []task.Item[Order]) error {
			var batch pgx.Batch
			for _, it := range items {
				batch.Queue("INSERT INTO ledger VALUES ($1, $2)", it.Value.ID, it.Value.Cents)
			}
			return tx.SendBatch(ctx, &batch).Close()
		}),
		UntilEmpty: true,
	})
	if err := orders.Run(ctx); err != nil {
		log.Print(err)
	}

	var cents int
	err := pool.QueryRow(ctx, "SELECT sum(cents) FROM ledger").Scan(&cents)
	fmt.Println(cents, err)
}

func ExampleTable() {
	ctx := context.Background()
	pool := openShop(ctx)
	defer pool.Close()

	table := pgxtable.New[Order](pool, sqltable.Config{Table: "orders", Pending: "NOT booked", Done: "booked = true"})
	found, err := table.Check(ctx, "orders")
	fmt.Println(found.Columns, found.Backlog.Pending, err)
}

// With Notify, a commit by any client wakes the task. Check says what is missing for that, and DDL returns the trigger.
func Example_notify() {
	ctx := context.Background()
	pool := openShop(ctx)
	defer pool.Close()

	table := pgxtable.New[Order](pool, sqltable.Config{Table: "orders", Pending: "NOT booked", Done: "booked = true", Notify: true})
	canOnlyPoll := func() bool {
		found, err := table.Check(ctx, "orders")
		return err != nil || slices.ContainsFunc(found.AdviceDetails, func(n sqltable.AdviceDetail) bool { return n.Kind == sqltable.AdviceNotify })
	}
	fmt.Println(canOnlyPoll())

	script, err := table.DDL(ctx, "orders") // these belong in a migration
	if err == nil {
		_, err = pool.Exec(ctx, strings.Join(script, ";\n"))
	}
	fmt.Println(canOnlyPoll(), err)
}
