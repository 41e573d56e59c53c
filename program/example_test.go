package program_test

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/program"
)

// A Spring Boot application, stopped through its actuator.
func Example() {
	app := lastcall.New(lastcall.Config{Budget: 40 * time.Second, StartTimeout: 2 * time.Minute})
	app.Add(program.New(program.Config{
		Name:    "shop",
		Command: []string{"java", "-jar", "shop.jar"},
		Log:     "logs/shop.log",
		Restart: program.OnFailure,
		Ready:   program.Ready{URL: "http://127.0.0.1:8080/actuator/health"},
		Stop:    program.Stop{URL: "http://127.0.0.1:8080/actuator/shutdown", Timeout: 30 * time.Second},
	}))
	host.Main(app)
}

// A program that is meant to finish is a Job.
func Example_job() {
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(lastcall.Job(program.New(program.Config{
		Command: []string{"go", "env", "GOARCH"},
		Env:     map[string]string{"GOARCH": "arm64"},
	})))
	fmt.Println(app.Run(context.Background()), app.Report().Reason)
	// Output:
	// arm64
	// <nil> all jobs finished
}
