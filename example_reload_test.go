package lastcall_test

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/lastcall/lastcall"
)

func newService(name string) lastcall.Service {
	return lastcall.Func(name, func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	})
}

func ExampleApp_OnReload() {
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	push, mail := newService("push"), newService("mail")
	tasks := app.Add(push, mail)
	app.OnReload(func(context.Context) error {
		// Read the new settings here. Keep the value of a service that has not changed.
		return tasks.Replace(push, newService("mail"), newService("sms"))
	})

	go func() {
		report, err := app.Reload(context.Background())
		fmt.Println("added", report.Added, "restarted", report.Restarted, err)
		app.Stop("done")
	}()
	fmt.Println(app.Run(context.Background()))
	// Output:
	// added [sms] restarted [mail] <nil>
	// <nil>
}

func ExamplePhase_Replace() {
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	tenants := app.Add()

	go func() {
		<-app.Started()
		fmt.Println(tenants.Replace(newService("acme")))
		app.Stop("done")
	}()
	_ = app.Run(context.Background())
	fmt.Println(app.Report().Phases[0].Services[0].Name)
	// Output:
	// <nil>
	// acme
}
