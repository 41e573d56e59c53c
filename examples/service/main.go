// Service is a whole back end in one process: an HTTP API, a task on a table, a
// periodic task, a worker pool, a backup on stop, and the database. It makes shop.db
// and shop.backup.db in the current folder.
//
//	go run ./examples/service
//	curl -d '{"item": "teapot"}' http://127.0.0.1:8080/orders
//
// Stop it under load: every order that was answered is in the table and in the
// backup, and has had its receipt.
package main

import (
	"context"
	"database/sql"
	"flag"
	"log"
	"net/http"
	"time"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/pool"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address of the API")
	every := flag.Duration("every", 10*time.Second, "time between counts of the open orders")
	flag.Parse()

	db, err := sql.Open("sqlite", "shop.db?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)")
	if err != nil {
		log.Fatal(err)
	}
	s := &shop{db: db}

	// Shipping must survive a crash, so it is a task on the table. A receipt need not.
	s.receipts = pool.New(pool.Config{Name: "receipts", Workers: 16, Queue: 256})
	s.shipping = task.New(task.Config[order]{
		Name: "shipping",
		Source: sqltable.New[order](db, sqltable.Config{
			Table: "orders", Pending: "shipped = 0", Done: "shipped = 1",
		}),
		Workers: 4,
		Handle:  ship,
	})
	count := task.New(task.Config[time.Time]{Name: "count", Source: task.Every(*every), Handle: s.countOpen})

	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", s.placeOrder)
	server := &http.Server{Addr: *addr, Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	// Phases start from the top and stop from the bottom, so each can use those above it to the end.
	app := lastcall.New(lastcall.Config{Budget: 25 * time.Second})
	app.Add(lastcall.Closer("db", db))
	app.Add(lastcall.OnStart("schema", s.createTables), lastcall.OnStop("backup", s.backup))
	app.Add(s.receipts, s.shipping, count)
	app.Add(httpdrain.New(httpdrain.Config{Name: "api", Server: server}))
	host.Main(app)
}

// pause stands in for a call to another system.
func pause(ctx context.Context) error {
	select {
	case <-time.After(50 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
