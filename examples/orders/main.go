// Orders is a whole service on pgx. An HTTP API inserts orders. One task books each order
// in a transaction, exactly once. Another waits until its payment has settled, and ships it.
// A row that dies raises an alert. The tests need no database.
//
//	DATABASE_URL=postgres://localhost/shop go run ./examples/orders
//	curl -d '{"item": "teapot", "cents": 2500}' http://127.0.0.1:8080/orders
//	curl -X PUT -d '{"state": "settled"}' http://127.0.0.1:8080/orders/1/payment
//
// Send "declined" in place of "settled" to see the alert.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address of the API")
	flag.Parse()

	pool, err := pgxpool.New(context.Background(), os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	db := store{pool}

	booking := task.New(task.Config[order]{
		Name:     "booking",
		Source:   pgxtable.New[order](pool, sqltable.Config{Table: "orders", Pending: "NOT booked", Done: "booked = true"}),
		Workers:  2,
		Handle:   pgxtable.InTx(book),
		OnResult: alertOnDeath(page),
	})
	toShip := pgxtable.New[order](pool, sqltable.Config{Table: "orders", Pending: "booked AND NOT shipped", Done: "shipped = true"})
	shipping := task.New(shipper{payment: db.payment, ship: ship, alert: page}.config(toShip))

	server := &http.Server{Addr: *addr, Handler: api{db, booking}.routes(), ReadHeaderTimeout: 10 * time.Second}

	// Phases start from the top and stop from the bottom, so the pool closes last.
	app := lastcall.New(lastcall.Config{})
	app.Add(lastcall.Defer("pool", pool.Close))
	app.Add(lastcall.OnStart("schema", db.createTables))
	app.Add(booking, shipping)
	app.Add(httpdrain.New(httpdrain.Config{Name: "api", Server: server}))
	host.Main(app)
}

// ship stands in for a call to a warehouse, which would use the delivery id to ignore a repeat.
func ship(ctx context.Context, it task.Item[order]) error {
	lastcall.Logger(ctx).Info("shipped", "goods", it.Value.Item)
	return nil
}

// page stands in for a call to the person on call.
func page(ctx context.Context, message string) {
	lastcall.Logger(ctx).Error("ALERT: " + message)
}
