package httpdrain

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// tracker is the listener that net/http serves. It knows every connection from
// its accept until it is closed and its handlers have returned.
type tracker struct {
	net.Listener
	tls      bool // the server adds TLS above the tracked connections
	draining atomic.Bool
	cutOff   atomic.Bool // the requests' contexts are cancelled
	finished atomic.Int64
	ledger   *scope.Ledger

	mu    sync.Mutex // guards conns; taken after a conn's own lock
	conns map[net.Conn]*conn
}

func (t *tracker) Accept() (net.Conn, error) {
	accepted, err := t.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, tracker: t, since: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conns[c.served()] = c
	return c.served(), nil
}

// served returns what Accept gives to net/http. A connection that arrives with
// TLS goes unwrapped, or it would lose HTTP/2 and Request.TLS.
func (c *conn) served() net.Conn {
	if _, secure := c.Conn.(interface{ ConnectionState() tls.ConnectionState }); secure {
		return c.Conn
	}
	return c
}

// find returns the tracked connection behind one that net/http holds, or nil.
func (t *tracker) find(outer net.Conn) *conn {
	switch outer := outer.(type) {
	case *conn:
		return outer
	case *tls.Conn:
		if c, ok := outer.NetConn().(*conn); ok {
			return c
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.conns[outer]
}

func (t *tracker) forget(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.conns, c.served())
}

func (t *tracker) all() []*conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.conns))
}

// sweep closes the connections that have been quiet, and reports whether all
// are settled.
func (t *tracker) sweep(quiet time.Duration) bool {
	settled := true
	for _, c := range t.all() {
		settled = c.sweep(quiet) && settled
	}
	return settled
}

func (t *tracker) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.conns) == 0
}

// connKey finds a request's *conn in its context.
type connKey struct{}

// attach puts the tracker around the hooks and the handler of srv.
func (t *tracker) attach(srv *http.Server) {
	connContext, connState := srv.ConnContext, srv.ConnState
	srv.ConnContext = func(ctx context.Context, outer net.Conn) context.Context {
		c := t.find(outer)
		c.outer = outer
		if connContext != nil {
			ctx = connContext(ctx, bare(outer))
		}
		ctx, c.lane = scope.Lane(ctx)
		return context.WithValue(ctx, connKey{}, c)
	}
	srv.ConnState = func(outer net.Conn, s http.ConnState) {
		if connState != nil {
			connState(bare(outer), s)
		}
		if c := t.find(outer); c != nil {
			c.observe(s)
		}
	}
	srv.Handler = track(srv.Handler)
	if t.tls {
		watchHandshakes(srv.TLSConfig)
	}
}

// bare gives hooks the listener's own connection, whose type they may assert.
func bare(outer net.Conn) net.Conn {
	if c, ok := outer.(*conn); ok {
		return c.Conn
	}
	return outer
}

// watchHandshakes lets each connection tell a request's bytes from those of its
// handshake, whose context ends when it concludes.
func watchHandshakes(config *tls.Config) {
	next := config.GetConfigForClient
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if c, ok := hello.Conn.(*conn); ok {
			c.mu.Lock()
			c.handshake = hello.Context()
			c.mu.Unlock()
		}
		if next == nil {
			return nil, nil // keep the server's config
		}
		return next(hello)
	}
}

// track records each request on its connection while next serves it.
func track(next http.Handler) http.Handler {
	if next == nil {
		next = http.DefaultServeMux
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		req := &request{ResponseWriter: w, conn: c, method: r.Method, path: r.URL.Path}
		pprof.SetGoroutineLabels(r.Context())
		c.begin(req)
		defer c.end(req)
		if _, http1 := w.(http.Hijacker); http1 {
			next.ServeHTTP(http1Writer{req}, r)
		} else {
			next.ServeHTTP(http2Writer{req}, r)
		}
		req.announce() // for a handler that wrote nothing
	})
}
