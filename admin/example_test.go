package admin_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/host"
)

func ExampleNew() {
	app := lastcall.New(lastcall.Config{})
	app.Add(admin.New(app, admin.Config{
		Listen:   ":7080",
		Shutdown: true,
		Token:    os.Getenv("ADMIN_TOKEN"),
	}))
	host.Main(app)
}

func ExampleNewHandler() {
	app := lastcall.New(lastcall.Config{})
	mux := http.NewServeMux()

	probes, err := admin.NewHandler(app, admin.Config{Expose: []string{"health"}})
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/actuator/", probes)

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/actuator/health/readiness", nil))
	fmt.Println(answer.Code, answer.Body)
	// Output: 503 {"status":"OUT_OF_SERVICE"}
}

func ExampleNewCollector() {
	app := lastcall.New(lastcall.Config{})
	prometheus.MustRegister(admin.NewCollector(app))
}

func ExampleClient_Stop() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, cfg := context.Background(), admin.Config{Listener: listener, Shutdown: true}
	app := lastcall.New(lastcall.Config{})
	app.Add(admin.New(app, cfg))
	go app.Run(ctx) //nolint:errcheck // the report tells how it went

	report, err := admin.NewClient(cfg).Stop(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("exit code", report.ExitCode, "lost", report.Lost)
	// Output: exit code 0 lost 0
}

func ExampleClient_Reload() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, cfg := context.Background(), admin.Config{Listener: listener, Reload: true}
	app := lastcall.New(lastcall.Config{})
	app.Add(admin.New(app, cfg))
	app.OnReload(func(context.Context) error { return &lastcall.ConfigError{Field: "Workers", Problem: "is negative"} })
	go app.Run(ctx) //nolint:errcheck // nothing in it can fail
	defer app.Stop("done")
	<-app.Started()

	_, err = admin.NewClient(cfg).Reload(ctx)
	fmt.Println(err)
	// Output: Workers: is negative
}
