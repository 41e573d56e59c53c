package httpdrain_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/internal/testenv"
)

// long is a budget or quiet period that no passing test waits for.
const long = 10 * time.Minute

// rig is an app with one running server.
type rig struct {
	t      testing.TB
	app    *lastcall.App
	server *httpdrain.Server
	secure bool
	done   chan struct{}
	err    error
}

var certificate = sync.OnceValue(func() tls.Certificate {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	return s.TLS.Certificates[0]
})

// config serves handler on a free port.
func config(secure bool, handler http.HandlerFunc) httpdrain.Config {
	srv := &http.Server{Addr: "127.0.0.1:0", Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	if secure {
		srv.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate()}}
	}
	return httpdrain.Config{Server: srv, Quiet: 100 * time.Millisecond}
}

func newApp(budget time.Duration) *lastcall.App {
	return lastcall.New(lastcall.Config{Budget: budget, Logger: slog.New(slog.DiscardHandler)})
}

func start(t testing.TB, budget time.Duration, cfg httpdrain.Config) *rig {
	t.Helper()
	r := &rig{t: t, app: newApp(budget), server: httpdrain.New(cfg), secure: cfg.Server.TLSConfig != nil, done: make(chan struct{})}
	r.app.Add(r.server)
	go func() {
		defer close(r.done)
		r.err = r.app.Run(context.Background())
	}()
	t.Cleanup(func() {
		r.app.Abort("the test is over")
		<-r.done
	})
	select {
	case <-r.app.Started():
	case <-r.done:
		t.Fatalf("the app did not start: %v", r.err)
	}
	return r
}

// beginStop returns once the server refuses connections.
func (r *rig) beginStop() {
	r.t.Helper()
	r.app.Stop("test")
	testenv.Eventually(r.t, "the listener to close", func() bool {
		c, err := net.Dial(r.server.Addr().Network(), r.server.Addr().String())
		if err == nil {
			c.Close()
		}
		return err != nil
	})
}

// wait returns the server's report, and fails the test unless the app's error is want.
func (r *rig) wait(want error) lastcall.ServiceReport {
	r.t.Helper()
	await(r.t, "the app to stop", r.done)
	if !errors.Is(r.err, want) {
		r.t.Fatalf("Run returned %v, want %v", r.err, want)
	}
	return r.app.Report().Phases[0].Services[0]
}

// stillDraining fails the test if the app stops within several quiet periods.
func (r *rig) stillDraining() {
	r.t.Helper()
	select {
	case <-r.done:
		r.t.Fatalf("the app stopped without waiting (error %v)", r.err)
	case <-time.After(400 * time.Millisecond):
	}
}

func await(t testing.TB, what string, ch <-chan struct{}) {
	t.Helper()
	select {
	case <-ch:
	case <-time.After(testenv.Patience):
		t.Fatalf("timed out waiting for %s", what)
	}
}

// wire is a client that writes HTTP/1.1 by hand.
type wire struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func (r *rig) dialPlain() net.Conn {
	r.t.Helper()
	c, err := net.Dial(r.server.Addr().Network(), r.server.Addr().String())
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { c.Close() })
	c.SetDeadline(time.Now().Add(testenv.Patience))
	return c
}

func (r *rig) dial() *wire { return r.over(r.dialPlain()) }

func (r *rig) over(c net.Conn) *wire {
	if r.secure {
		c = tls.Client(c, &tls.Config{InsecureSkipVerify: true})
	}
	return &wire{Conn: c, t: r.t, in: bufio.NewReader(c)}
}

const get = "GET / HTTP/1.1\r\nHost: test\r\n\r\n"

func (w *wire) send(text string) *wire {
	w.t.Helper()
	if _, err := io.WriteString(w, text); err != nil {
		w.t.Fatal(err)
	}
	return w
}

// expect reads a whole response, and checks its body and whether it announces a close.
func (w *wire) expect(body string, closing bool) *http.Response {
	w.t.Helper()
	resp, err := http.ReadResponse(w.in, nil)
	if err != nil {
		w.t.Fatalf("no response: %v", err)
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err != nil || string(got) != body || resp.Close != closing {
		w.t.Fatalf("got body %q, close %v, error %v; want %q, close %v", got, resp.Close, err, body, closing)
	}
	return resp
}

func hello(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") }

// plainAndTLS runs test both ways, in parallel.
func plainAndTLS(t *testing.T, test func(t *testing.T, secure bool)) {
	t.Parallel()
	for name, secure := range map[string]bool{"plain": false, "tls": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, secure)
		})
	}
}
