package drill

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
)

// http2Conn is one HTTP/2 connection. An http.ClientConn, unlike a Transport,
// never retries.
type http2Conn struct {
	target *target
	conn   *http.ClientConn
	used   bool
}

var errNoHTTP2 = errors.New("the server did not agree to HTTP/2")

func dialHTTP2(ctx context.Context, t *target) (connection, error) {
	transport := &http.Transport{TLSClientConfig: t.tlsConfig(), Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.TLSClientConfig.VerifyConnection = func(s tls.ConnectionState) error {
		if s.NegotiatedProtocol != "h2" {
			return errNoHTTP2
		}
		return nil
	}
	conn, err := transport.NewClientConn(ctx, t.url.Scheme, t.addr)
	if err != nil {
		return nil, err
	}
	return &http2Conn{target: t, conn: conn}, nil
}

func (c *http2Conn) usable() bool { return c.conn.Err() == nil && c.conn.Available() > 0 }

func (c *http2Conn) send(ctx context.Context) (a attempt, again bool) {
	a = attempt{outcome: dropped, reused: c.used, start: time.Now()}
	c.used = true
	if !c.usable() {
		a.outcome = closed
		return a, false
	}
	var wrote atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { wrote.Store(true) }})
	resp, err := c.conn.RoundTrip(c.target.request(ctx))
	if err != nil {
		switch {
		case !wrote.Load():
			a.outcome = closed
		case unprocessed(err):
			a.outcome = declined
		}
		return a, false
	}
	defer resp.Body.Close()
	a.partial = true
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return a, false
	}
	a.outcome, a.status = answered, resp.StatusCode
	return a, true
}

// unprocessed reports whether the server said that it did not run the request:
// its stream lay beyond a GOAWAY's last, or was refused (RFC 9113, section 8.7).
// net/http exports neither error. If their text changes they count as drops.
func unprocessed(err error) bool {
	return strings.Contains(err.Error(), "graceful shutdown GOAWAY") || strings.Contains(err.Error(), "REFUSED_STREAM")
}

func (c *http2Conn) close() { _ = c.conn.Close() }
