package grpcdrain

import (
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// tracker is the listener that gRPC serves. It knows every open connection.
type tracker struct {
	net.Listener
	mu    sync.Mutex // guards conns
	conns map[*conn]struct{}
}

// The stages of a connection.
const (
	accepted int32 = iota
	handshaking
	established
)

type conn struct {
	net.Conn
	tracker *tracker
	since   time.Time
	stage   atomic.Int32
}

func (t *tracker) Accept() (net.Conn, error) {
	socket, err := t.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, tracker: t, since: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conns[c] = struct{}{}
	return c, nil
}

func (t *tracker) all() []*conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.conns))
}

// sweep closes the connections whose handshake has lasted for quiet, and reports
// whether there are no younger ones to wait for.
func (t *tracker) sweep(quiet time.Duration) bool {
	settled := true
	for _, c := range t.all() {
		switch stage := c.stage.Load(); {
		case stage == established:
		case time.Since(c.since) < quiet:
			settled = false
		case stage == handshaking:
			_ = c.Close()
		}
	}
	return settled
}

func (t *tracker) closeAll() {
	for _, c := range t.all() {
		_ = c.Close()
	}
}

// SetDeadline follows the handshake, which gRPC brackets with a deadline. If a
// Backend did not, no connection would be taken for a stalled one.
func (c *conn) SetDeadline(deadline time.Time) error {
	if deadline.IsZero() {
		c.stage.Store(established)
	} else {
		c.stage.CompareAndSwap(accepted, handshaking)
	}
	return c.Conn.SetDeadline(deadline)
}

func (c *conn) Close() error {
	c.tracker.mu.Lock()
	delete(c.tracker.conns, c)
	c.tracker.mu.Unlock()
	return c.Conn.Close()
}

// NetConn returns the connection that the listener accepted, as tls.Conn's does.
func (c *conn) NetConn() net.Conn { return c.Conn }

// SyscallConn keeps socket options within reach.
func (c *conn) SyscallConn() (syscall.RawConn, error) {
	if socket, ok := c.Conn.(syscall.Conn); ok {
		return socket.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}
