package httpdrain

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/internal/listen"
)

// state is what a connection is doing. Unlike http.ConnState, it counts a
// request from its first byte and follows a connection after a hijack.
//
//	idle ──first byte──▶ busy ──response sent──▶ idle ──quiet──▶ closed
//	                      └──▶ hijacked ──Close──▶ closed
type state uint8

const (
	idle state = iota
	busy
	hijacked
	closed
)

// conn is an accepted connection, beneath TLS if the server adds that.
type conn struct {
	net.Conn
	tracker *tracker
	outer   net.Conn // what net/http holds: this conn, or TLS over it
	lane    string   // labels its handlers' goroutines

	mu        sync.Mutex // guards the fields below
	state     state
	since     time.Time       // of the last change of state, or the last handshake bytes
	spoke     bool            // a byte has been read
	handshake context.Context // ends with the TLS handshake; nil before the ClientHello
	http2     bool
	goneAway  bool       // an HTTP/2 response has announced the close
	requests  []*request // unfinished, oldest first
}

// Read notes the first byte of a request.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 0 {
		return n, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.spoke {
		c.spoke = true
		c.http2 = bytes.HasPrefix(p[:n], []byte("PRI "))
	}
	switch {
	case c.state == closed:
		// Too late to answer, so the request must not run.
		return 0, &net.OpError{Op: "read", Net: c.LocalAddr().Network(), Err: net.ErrClosed}
	case c.state != idle:
	case c.http2:
		// Pings and settings are no requests; net/http reports the streams.
	case c.tracker.tls && (c.handshake == nil || c.handshake.Err() == nil):
		c.since = now()
	case !c.tracker.tls && len(bytes.TrimLeft(p[:n], "\r\n")) == 0:
		// Some clients send a blank line after a body (RFC 9112, section 2.2).
	default:
		c.state, c.since = busy, now()
	}
	return n, err
}

// Close closes the connection, which ends a hijacked one's request.
func (c *conn) Close() error {
	err := c.Conn.Close()
	c.observe(http.StateClosed)
	return err
}

// observe follows net/http's view of the connection.
func (c *conn) observe(s http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case s == http.StateClosed:
		c.state = closed
	case c.state == closed, s == http.StateNew:
		return
	case s == http.StateHijacked:
		c.state = hijacked
	case s == http.StateIdle:
		c.state, c.since = idle, now()
	case s == http.StateActive:
		if c.state == idle {
			c.state, c.since = busy, now()
		}
		if secure, ok := c.outer.(*tls.Conn); ok && c.handshake != handshakeRead {
			c.handshake = handshakeRead
			c.http2 = secure.ConnectionState().NegotiatedProtocol == "h2"
		}
		return
	}
	c.retire()
}

// handshakeRead replaces a handshake's context once its result has been read.
var handshakeRead = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// now is time.Now at half the cost: it reads only the monotonic clock.
func now() time.Time { return epoch.Add(time.Since(epoch)) }

var epoch = time.Now()

// begin records a request whose handler is about to run. An HTTP/1 request is as
// old as its first byte.
func (c *conn) begin(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.began = c.since; c.http2 {
		r.began = now()
	}
	c.requests = append(c.requests, r)
}

// end records that r's handler has returned.
func (c *conn) end(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.returned = true
	if c.state == hijacked && c.served() != c {
		c.state = closed // its Close cannot be seen
	}
	c.retire()
}

// retire counts the requests that are over, and lets go of a closed connection
// that has none left. An HTTP/1 request outlasts its handler until the response
// is flushed or the hijacked connection closed. c.mu is held.
func (c *conn) retire() {
	if c.http2 || c.state == idle || c.state == closed {
		open := c.requests[:0]
		for _, r := range c.requests {
			if r.returned {
				c.tracker.count(r)
			} else {
				open = append(open, r)
			}
		}
		clear(c.requests[len(open):])
		c.requests = open
	}
	if c.state == closed && len(c.requests) == 0 {
		c.tracker.forget(c)
	}
}

// sweep closes the connection if it is HTTP/1 and has been idle for quiet. It
// reports whether the connection is settled: http.Server.Shutdown can no longer
// cost it a request.
func (c *conn) sweep(quiet time.Duration) (settled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isQuiet := time.Since(c.since) >= quiet
	switch {
	case c.state == hijacked, c.state == closed:
		return true
	case c.http2:
		return c.goneAway || isQuiet
	case c.state == idle && isQuiet && !listen.Unread(c.Conn):
		c.state = closed
		if secure, ok := c.outer.(*tls.Conn); ok {
			go secure.Close() // its alert can block, for at most five seconds
		} else {
			_ = c.Conn.Close()
		}
		return true
	}
	return false
}

// NetConn returns the connection that the listener accepted, as tls.Conn's does.
func (c *conn) NetConn() net.Conn { return c.Conn }

// ReadFrom keeps net/http's use of sendfile.
func (c *conn) ReadFrom(r io.Reader) (int64, error) { return io.Copy(c.Conn, r) }

// CloseWrite keeps half-closes working for net/http and for proxies.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// SyscallConn keeps socket options within reach.
func (c *conn) SyscallConn() (syscall.RawConn, error) {
	if socket, ok := c.Conn.(syscall.Conn); ok {
		return socket.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}
