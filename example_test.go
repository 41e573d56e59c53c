package lastcall_test

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall"
)

func Example() {
	app := lastcall.New(lastcall.Config{Budget: 25 * time.Second, Logger: slog.New(slog.DiscardHandler)})
	app.Add(lastcall.OnStop("backup", func(context.Context) error {
		fmt.Println("backing up")
		return nil
	})).Reserve = 5 * time.Second
	app.Add(lastcall.Func("worker", func(ctx context.Context) error {
		<-ctx.Done()
		fmt.Println("worker is done")
		return nil
	}))

	go func() {
		<-app.Started()
		app.Stop("the example is over")
	}()
	fmt.Println(app.Run(context.Background()))
	// Output:
	// worker is done
	// backing up
	// <nil>
}

func ExampleDefer() {
	closePool := func() { fmt.Println("the pool is closed") } // such as pool.Close

	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(lastcall.Defer("pool", closePool))
	app.Add(lastcall.Job(lastcall.Func("import", func(context.Context) error {
		fmt.Println("using the pool")
		return nil
	})))
	fmt.Println(app.Run(context.Background()))
	// Output:
	// using the pool
	// the pool is closed
	// <nil>
}

// mailer is a service of your own: it finishes the message in hand, and the report knows of it.
type mailer struct{ outbox <-chan string }

func (m mailer) Name() string { return "mailer" }

func (m mailer) Run(ctx context.Context) error {
	lastcall.Ready(ctx)
	for {
		select {
		case <-ctx.Done():
			return nil
		case to := <-m.outbox:
			work := lastcall.Begin(ctx, "mail to "+to)
			if err := send(lastcall.Finishing(ctx), to); err != nil {
				work.End(lastcall.Lost)
			}
			work.End(lastcall.Finished) // only the first End counts
		}
	}
}

func send(ctx context.Context, _ string) error {
	<-lastcall.Stopping(ctx)
	return ctx.Err()
}

func ExampleService() {
	outbox := make(chan string)
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(mailer{outbox})
	go func() {
		outbox <- "ops@example.com"
		app.Stop("deploy")
	}()
	err := app.Run(context.Background())
	fmt.Println(err, app.Report().Finished)
	// Output: <nil> 1
}
