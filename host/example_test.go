package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
)

const budget = 40 * time.Second

func newApp() *lastcall.App {
	app := lastcall.New(lastcall.Config{Budget: budget})
	app.Add(lastcall.Func("idle", func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}))
	return app
}

func ExampleMain() {
	host.Main(newApp())
}

// The report is on disk before a service manager hears that the service has stopped.
func ExampleRun() {
	err := host.Run(func(_ context.Context, serve func(*lastcall.App) error) error {
		app := newApp()
		err := serve(app)
		report, _ := json.Marshal(app.Report())
		return errors.Join(err, os.WriteFile("report.json", report, 0o600))
	})
	if err != nil {
		log.Print(err)
	}
	os.Exit(host.ExitCode(err))
}

// A program that installs itself when it is run as "shop install".
func ExampleInstall() {
	if len(os.Args) > 1 && os.Args[1] == "install" {
		if err := host.Install(host.Unit{Name: "shop", Description: "Shop backend", Budget: budget}); err != nil {
			log.Fatal(err)
		}
		return
	}
	host.Main(newApp())
}

func ExampleUnit_Systemd() {
	text, err := host.Unit{Name: "shop", Executable: "/opt/shop/shop", User: "shop", Budget: budget}.Systemd()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(text)
	// Output:
	// # Written by lastcall. The timeouts follow from a budget of 40s.
	// [Unit]
	// Description=shop
	// Wants=network-online.target
	// After=network-online.target
	//
	// [Service]
	// Type=notify
	// ExecStart=/opt/shop/shop
	// User=shop
	// # Only the main process gets SIGTERM, so that it can stop its children in order.
	// KillMode=mixed
	// # A child that the kernel kills for memory is a failure of that child alone.
	// OOMPolicy=continue
	// TimeoutStopSec=45
	// WatchdogSec=45
	// Restart=on-failure
	// RestartSec=5
	// # 2 is a bad configuration, and 3 a requested stop that failed or cut work off.
	// RestartPreventExitStatus=2 3
	//
	// [Install]
	// WantedBy=multi-user.target
}
