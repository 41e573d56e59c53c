package sqltable_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

func ExampleSchedule() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have its own memory
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		log.Fatal(err)
	}
	sendInvoices := func(context.Context, time.Time) error { return nil }

	invoices := task.New(task.Config[sqltable.Firing]{
		Name: "invoices",
		Source: sqltable.New[sqltable.Firing](db, sqltable.Config{
			Schedule: &sqltable.Schedule{Cron: "0 3 * * *", Location: paris, Missed: sqltable.MissedAll},
		}),
		Handle: func(ctx context.Context, it task.Item[sqltable.Firing]) error {
			return sendInvoices(ctx, it.Value.ScheduledAt)
		},
	})

	// Add the task to an app to run it. Its backlog tells when it fires.
	backlog, err := invoices.Backlog(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("next at", backlog.Schedule.Next.In(paris).Format(time.Kitchen))
	// Output: next at 3:00AM
}

// A pause is kept in the database, so it binds every process, even one that starts later.
func Example_fleet() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have its own memory
	ctx := context.Background()
	report := task.New(task.Config[sqltable.Firing]{
		Name:   "report",
		Source: sqltable.New[sqltable.Firing](db, sqltable.Config{Schedule: &sqltable.Schedule{Cron: "@daily"}}),
		Handle: func(context.Context, task.Item[sqltable.Firing]) error { return nil },
	})
	if err := report.PauseFleet(ctx, "the figures are wrong"); err != nil {
		log.Fatal(err)
	}

	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(report)
	go app.Run(ctx) //nolint:errcheck // nothing in it can fail
	defer app.Stop("done")
	<-app.Started()
	fmt.Println(report.Stats().Paused, task.ListFleet(ctx, report).Tasks[0].Pause.Reason)
	fmt.Println(report.ResumeFleet(ctx), report.Stats().Paused)
	// Output:
	// true the figures are wrong
	// <nil> false
}
