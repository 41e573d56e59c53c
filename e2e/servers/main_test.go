package servers

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/internal/drill"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestMain(m *testing.M) {
	process.Main(m, 4, map[string]func(){
		"lastcall": serveWithLastcall,
		"fallback": serveWithFallback,
		"shutdown": serveWithShutdown,
		"faulty":   serveFaultily,
		"streams":  serveStreams,
	})
}

func needSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals and a shell")
	}
}

// workServer takes 5 ms a request. Its arguments are an address and a scheme.
func workServer() *http.Server {
	srv := &http.Server{
		Addr: os.Args[1], Protocols: new(http.Protocols),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			io.Copy(io.Discard, r.Body)
			time.Sleep(5 * time.Millisecond)
			io.WriteString(w, "done\n")
		}),
	}
	srv.Protocols.SetHTTP1(true)
	srv.Protocols.SetHTTP2(true)
	srv.Protocols.SetUnencryptedHTTP2(true)
	if os.Args[2] == "https" {
		donor := httptest.NewTLSServer(nil)
		donor.Close()
		srv.TLSConfig = &tls.Config{Certificates: donor.TLS.Certificates}
	}
	return srv
}

func serveWithLastcall() {
	app := lastcall.New(lastcall.Config{})
	app.Add(httpdrain.New(httpdrain.Config{Server: workServer()}))
	host.Main(app)
}

// serveWithFallback hides the listener's descriptor, which leaves the drain as it is on Windows.
func serveWithFallback() {
	ln, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	app := lastcall.New(lastcall.Config{})
	app.Add(httpdrain.New(httpdrain.Config{Server: workServer(), Listener: struct{ net.Listener }{ln}}))
	host.Main(app)
}

// serveWithShutdown stops as net/http's documentation recommends.
func serveWithShutdown() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	srv := workServer()
	go srv.ListenAndServe()
	<-ctx.Done()
	if err := srv.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}

// serveFaultily has the fault that its second argument names.
func serveFaultily() {
	fault := os.Args[2]
	os.WriteFile(os.Args[3], fmt.Append(nil, os.Getpid()), 0o600)
	app := lastcall.New(lastcall.Config{})
	srv := workServer()
	switch fault {
	case "exits":
		fmt.Println("no such database \x1b[2J")
		os.Exit(7)
	case "never-listens":
		time.Sleep(time.Hour)
	case "never-answers":
		srv.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Hour) })
	case "never-stops":
		signal.Ignore(syscall.SIGTERM)
	case "no-handler":
	case "stops-by-url":
		mux := http.NewServeMux()
		mux.Handle("POST /work", srv.Handler)
		mux.HandleFunc("POST /stop", func(http.ResponseWriter, *http.Request) { app.Stop("asked") })
		srv.Handler = mux
		app.Add(httpdrain.New(httpdrain.Config{Server: srv}))
		host.Main(app)
	}
	log.Fatal(srv.ListenAndServe())
}

// drillOf returns the options that drill cmd with POSTs to url.
func drillOf(cmd *exec.Cmd, url string) drill.Options {
	opts := drill.Defaults()
	opts.Command, opts.Env, opts.URL = cmd.Args, cmd.Env, url
	opts.Body = []byte(`{"id":1}`)
	return opts
}

func drillRole(t *testing.T, role, scheme string) drill.Options {
	addr := testenv.FreeAddr(t)
	return drillOf(process.Self(t, role, addr, scheme), scheme+"://"+addr+"/work")
}

func runDrill(t *testing.T, opts drill.Options) *drill.Result {
	t.Helper()
	needSignals(t)
	result, err := drill.Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}
