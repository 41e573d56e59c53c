package httpdrain_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/httpdrain"
)

func listen(t *testing.T, network string) net.Listener {
	t.Helper()
	addr := "127.0.0.1:0"
	if network == "unix" {
		dir, err := os.MkdirTemp("", "s") // t.TempDir is too long for a socket's path
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { os.RemoveAll(dir) })
		addr = filepath.Join(dir, "s")
	}
	ln, err := net.Listen(network, addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	return ln
}

// opaque hides a listener's descriptor, which leaves the drain as it is on Windows.
type opaque struct{ net.Listener }

func TestQueuedConnectionsAreServed(t *testing.T) {
	t.Parallel()
	for name, network := range map[string]string{"tcp": "tcp", "unix": "unix", "opaque": "tcp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := config(false, hello)
			cfg.Listener, cfg.Quiet = listen(t, network), long/2
			if name == "opaque" {
				cfg.Listener = opaque{cfg.Listener}
			}
			// Hold the accept loop, so that clients wait in the kernel's queue.
			draining := make(chan struct{})
			cfg.Server.RegisterOnShutdown(func() {
				time.Sleep(40 * time.Millisecond)
				close(draining)
			})
			cfg.Server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
				<-draining
				return ctx
			}
			r := start(t, long, cfg)
			var queued []*wire
			for range 8 {
				queued = append(queued, r.dial().send(get))
			}
			r.app.Stop("test")
			for _, c := range queued {
				c.expect("hello", true)
			}
			r.wait(nil)
		})
	}
}

func TestInheritedSocketStillServesTheNextProcess(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not hand sockets on as files")
	}
	t.Parallel()
	for _, network := range []string{"tcp", "unix"} {
		ln := listen(t, network)
		file, err := ln.(interface{ File() (*os.File, error) }).File()
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		cfg := config(false, hello)
		cfg.Listener, cfg.Inherited = ln, true
		first := start(t, long, cfg)
		first.app.Stop("test")
		first.wait(nil)

		between := first.dial().send(get)
		if cfg.Listener, err = net.FileListener(file); err != nil {
			t.Fatal(err)
		}
		start(t, long, cfg)
		between.expect("hello", false)
	}
}

func TestListenerThatAddsTLSKeepsRequestTLS(t *testing.T) {
	t.Parallel()
	cfg := config(false, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.TLS != nil) })
	cfg.Listener = tls.NewListener(listen(t, "tcp"), &tls.Config{Certificates: []tls.Certificate{certificate()}})
	cfg.Quiet = long / 2
	r := start(t, long, cfg)
	r.secure = true
	c := r.dial().send(get)
	c.expect("true", false)
	r.beginStop()
	c.send(get).expect("true", true)
	r.wait(nil)
}

func TestPortInUseFailsTheStartAndUnwinds(t *testing.T) {
	t.Parallel()
	cfg := config(false, hello)
	cfg.Server.Addr = listen(t, "tcp").Addr().String()
	unwound := false
	app := newApp(long)
	app.Add(lastcall.Func("earlier", func(ctx context.Context) error {
		<-ctx.Done()
		unwound = true
		return nil
	}))
	app.Add(httpdrain.New(cfg))
	app.Add(lastcall.OnStart("later", func(context.Context) error { return errors.New("started") }))

	err := app.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), cfg.Server.Addr) || !strings.Contains(err.Error(), "choose another") || strings.Contains(err.Error(), "later") {
		t.Errorf("Run returned %v, want only the address and the fix", err)
	}
	if code := app.Report().ExitCode; code != 1 || !unwound {
		t.Errorf("exit code %d, unwound %v; want 1, true", code, unwound)
	}
}

func TestFailedListenerFailsTheAppButFinishesRequests(t *testing.T) {
	t.Parallel()
	cfg := config(false, func(w http.ResponseWriter, req *http.Request) {
		<-lastcall.Stopping(req.Context())
		hello(w, req)
	})
	cfg.Listener = listen(t, "tcp")
	r := start(t, long, cfg)
	c := r.dial().send(get)
	r.inFlight(1)
	cfg.Listener.Close()
	c.expect("hello", true)
	r.wait(net.ErrClosed)
}
