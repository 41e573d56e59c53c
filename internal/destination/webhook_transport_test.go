package destination

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
)

func writePEM(t *testing.T, path, kind string, der []byte) string {
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// writeClient writes a new self-signed certificate for name, and its key.
func writeClient(t *testing.T, files config.TLS, name string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}}
	cert, err := x509.CreateCertificate(nil, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	writePEM(t, files.Cert, "CERTIFICATE", cert)
	writePEM(t, files.Key, "PRIVATE KEY", key)
}

// startTLS starts server with HTTP/2, and returns the file of its certificate.
func startTLS(t *testing.T, server *httptest.Server) string {
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	return writePEM(t, filepath.Join(t.TempDir(), "ca.pem"), "CERTIFICATE", server.Certificate().Raw)
}

func TestTLSFilesAreReadAgainWhenTheyChange(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	dir := t.TempDir()
	files := config.TLS{CA: startTLS(t, server), Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	writeClient(t, files, "first")

	untrusting := build(t, config.Task{Webhook: &config.Webhook{URL: server.URL}})
	wantError(t, untrusting.Handle(t.Context(), item("d")), "certificate")

	d := build(t, config.Task{Webhook: &config.Webhook{URL: server.URL, TLS: files}})
	seenAs := func() string {
		row := item("d")
		if err := d.Handle(t.Context(), row); err != nil {
			t.Fatal(err)
		}
		return string(row.Value.answer.body)
	}
	writePEM(t, files.Key, "PRIVATE KEY", []byte("half written"))
	time.Sleep(1100 * time.Millisecond)
	if got := seenAs(); got != "first" {
		t.Errorf("with a broken key the client was %q", got)
	}
	writeClient(t, files, "second")
	testenv.Eventually(t, "the new certificate", func() bool { return seenAs() == "second" })
}

// A mutingListener can make the connections that it has accepted so far fall silent.
type mutingListener struct {
	net.Listener
	era atomic.Int64
}

func (l *mutingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return mutedConn{conn, l, l.era.Load()}, err
}

type mutedConn struct {
	net.Conn
	listener *mutingListener
	era      int64
}

func (c mutedConn) Write(p []byte) (int, error) {
	if c.era != c.listener.era.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestASilentHTTP2ConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }))
	listener := &mutingListener{Listener: server.Listener}
	server.Listener = listener
	ca := startTLS(t, server)
	d := build(t, config.Task{Timeout: time.Second, Webhook: &config.Webhook{URL: server.URL, TLS: config.TLS{CA: ca}}})
	delivers := func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		row := item("d")
		return d.Handle(ctx, row) == nil && string(row.Value.answer.body) == "HTTP/2.0"
	}
	testenv.Eventually(t, "a first delivery", delivers)
	listener.era.Add(1)
	testenv.Eventually(t, "a delivery on a new connection", delivers)
}
