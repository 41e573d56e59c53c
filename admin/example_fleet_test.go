package admin_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"net"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func ExampleClient_PauseFleet() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have its own memory
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, cfg := context.Background(), admin.Config{Listener: listener}
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(admin.New(app, cfg))
	app.Add(task.New(task.Config[sqltable.Firing]{
		Name:   "report",
		Source: sqltable.New[sqltable.Firing](db, sqltable.Config{Schedule: &sqltable.Schedule{Cron: "@daily"}}),
		Handle: func(context.Context, task.Item[sqltable.Firing]) error { return nil },
	}))
	go app.Run(ctx) //nolint:errcheck // nothing in it can fail
	defer app.Stop("done")
	<-app.Started()

	client := admin.NewClient(cfg)
	if err := client.PauseFleet(ctx, "report", "the figures are wrong"); err != nil {
		log.Fatal(err)
	}
	fleet, err := client.Fleet(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fleet.Tasks[0].Pause.Reason)
	fmt.Println(client.ResumeFleet(ctx, "report"))
	// Output:
	// the figures are wrong
	// <nil>
}
