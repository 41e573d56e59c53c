package drill

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"time"
)

// http1Conn speaks HTTP/1.1 on a bare connection, because http.Transport hides
// drops by retrying them.
type http1Conn struct {
	target *target
	socket net.Conn
	conn   net.Conn // socket, or TLS over it
	in     *bufio.Reader
	used   bool
	forget func() bool
}

func dialHTTP1(ctx context.Context, t *target) (connection, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", t.addr)
	if err != nil {
		return nil, err
	}
	conn := socket
	if t.url.Scheme == "https" {
		secure := tls.Client(socket, t.tlsConfig())
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		conn = secure
	}
	return &http1Conn{
		target: t, socket: socket, conn: conn, in: bufio.NewReader(conn),
		forget: context.AfterFunc(ctx, func() { _ = socket.Close() }),
	}, nil
}

// usable takes anything to read between requests for a close or its notice. A
// new connection is not checked: TLS session tickets may be waiting on it.
func (c *http1Conn) usable() bool { return !c.used || silent(c.socket) }

func (c *http1Conn) send(context.Context) (a attempt, again bool) {
	a = attempt{outcome: dropped, reused: c.used, start: time.Now()}
	c.used = true
	if n, err := c.conn.Write(c.target.wire); err != nil && n == 0 {
		a.outcome = closed
		return a, false
	}
	// A failed write may still have an answer: servers reject large bodies early.
	if _, err := c.in.Peek(1); err != nil {
		return a, false
	}
	a.partial = true
	for {
		resp, err := http.ReadResponse(c.in, &http.Request{Method: c.target.method})
		if err != nil {
			return a, false
		}
		if resp.StatusCode < http.StatusOK && resp.StatusCode != http.StatusSwitchingProtocols {
			continue
		}
		if _, err := io.Copy(io.Discard, resp.Body); err != nil {
			return a, false
		}
		a.outcome, a.status = answered, resp.StatusCode
		return a, !resp.Close && resp.StatusCode != http.StatusSwitchingProtocols
	}
}

func (c *http1Conn) close() {
	c.forget()
	_ = c.conn.Close()
}
