package httpdrain_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestServerKeepsItsHooksAndTimeouts(t *testing.T) {
	t.Parallel()
	type key string
	cfg := config(false, func(w http.ResponseWriter, req *http.Request) {
		err := http.NewResponseController(w).SetWriteDeadline(time.Time{})
		fmt.Fprint(w, req.Context().Value(key("base")), " ", req.Context().Value(key("conn")), " ", err)
	})
	cfg.Server.BaseContext = func(ln net.Listener) context.Context {
		return context.WithValue(context.Background(), key("base"), fmt.Sprintf("%T", ln))
	}
	cfg.Server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, key("conn"), fmt.Sprintf("%T", c))
	}
	var mu sync.Mutex
	var states []http.ConnState
	cfg.Server.ConnState = func(_ net.Conn, s http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		states = append(states, s)
	}
	cfg.Server.IdleTimeout = 50 * time.Millisecond

	c := start(t, long, cfg).dial().send(get)
	c.expect("*net.TCPListener *net.TCPConn <nil>", false)
	if _, err := c.in.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("after IdleTimeout: %v, want EOF", err)
	}
	testenv.Eventually(t, "every ConnState", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprint(states) == "[new active idle closed]"
	})
}

func TestPanickingHandlerDoesNotHoldTheStop(t *testing.T) {
	t.Parallel()
	cfg := config(false, func(http.ResponseWriter, *http.Request) { panic("oops") })
	r := start(t, long, cfg)
	io.ReadAll(r.dial().send(get))
	r.app.Stop("test")
	r.wait(nil)
}

func TestCertificateFiles(t *testing.T) {
	t.Parallel()
	key, err := x509.MarshalPKCS8PrivateKey(certificate().PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate().Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	cfg := config(false, hello)
	cfg.CertFile = filepath.Join(t.TempDir(), "my cert.pem")
	cfg.KeyFile = cfg.CertFile
	if err := httpdrain.New(cfg).Run(t.Context()); !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), "my cert.pem") {
		t.Errorf("a missing file gave %v, want a config fault that names it", err)
	}
	if err := os.WriteFile(cfg.CertFile, both, 0o600); err != nil {
		t.Fatal(err)
	}
	r := start(t, long, cfg)
	r.secure = true
	r.dial().send(get).expect("hello", false)
}

func TestConfigFaultsComeAllAtOnce(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]httpdrain.Config{
		"Server Inherited CertFile Quiet": {Inherited: true, KeyFile: "key.pem", Quiet: -1},
		"Server.Addr":                     {Server: &http.Server{Addr: "8080"}},
	} {
		err := httpdrain.New(cfg).Run(t.Context())
		for field := range strings.FieldsSeq(want) {
			if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), field) {
				t.Errorf("got %v, want a fault in %s", err, field)
			}
		}
	}
}
