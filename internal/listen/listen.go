// Package listen closes a listener without resetting the connections that the
// kernel has already accepted on its behalf.
//
// A client whose handshake has completed believes it is connected and writes
// its request. Closing the listener then resets it, and the client cannot tell
// whether the request ran.
package listen

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/activation"
)

// AfterFailure is how long a server whose listener has failed waits for its
// requests. No stop has begun then, so no phase bounds the wait.
const AfterFailure = 5 * time.Second

const (
	pollInterval = 5 * time.Millisecond
	// handshakeWait lets handshakes under way complete after new ones are refused.
	handshakeWait = 20 * time.Millisecond
	// lull is how long Accept must have blocked to show that nobody is arriving.
	lull = 30 * time.Millisecond
	// openWait bounds the wait for an empty queue while clients can still join it.
	openWait = 500 * time.Millisecond
	// sharedWait bounds the wait for a gap on a shared port, where it delays clients that a peer could serve.
	sharedWait = 100 * time.Millisecond
)

// Listener is a net.Listener that can be drained.
type Listener struct {
	net.Listener
	inherited bool
	accepting atomic.Pointer[time.Time] // when the pending Accept began, or nil
	closed    atomic.Bool
	holding   atomic.Bool // Accept keeps connections back until the listener closes
	held      []net.Conn  // owned by Accept's goroutine
}

// Open wraps given, or else the socket that systemd passed for the service name
// or for addr, or else listens on the TCP address addr. inherited says that the
// socket of given outlives this process.
func Open(ctx context.Context, name, addr string, given net.Listener, inherited bool) (*Listener, error) {
	if given == nil {
		given, inherited = activation.Listener(name, addr), true
	}
	if given != nil {
		if unix, ok := given.(*net.UnixListener); ok && inherited {
			unix.SetUnlinkOnClose(false)
		}
		return &Listener{Listener: given, inherited: inherited}, nil
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if errors.Is(err, errAddrInUse) {
		return nil, explainPortInUse(addr, err)
	}
	if err != nil {
		return nil, err
	}
	return &Listener{Listener: ln}, nil
}

func explainPortInUse(addr string, err error) error {
	// That socket stays for as long as its unit does, so a restart would fail in the same way.
	if inherited := activation.OnPortOf(addr); inherited != nil {
		return fmt.Errorf("%w: cannot listen on %s, since systemd passed a socket on %s; give the .socket unit and this server the same address",
			lastcall.ErrConfig, addr, inherited)
	}
	return fmt.Errorf("%w: stop what holds that port, or choose another", err)
}

// Accept waits for the next connection. Only one goroutine may call it.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		now := time.Now()
		l.accepting.Store(&now)
		c, err := l.Listener.Accept()
		l.accepting.Store(nil)
		switch {
		case err == nil && l.holding.Load():
			l.held = append(l.held, c)
		case err != nil && len(l.held) > 0:
			c, l.held = l.held[0], l.held[1:]
			return c, nil
		default:
			return c, err
		}
	}
}

// Close closes the listener at once. Only the first call has any effect.
func (l *Listener) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	return l.Listener.Close()
}

// Drain refuses new connections, waits until the server's accept loop has
// emptied the queue or ctx ends, and closes the listener.
//
// An inherited socket is left as it is: its queue belongs to the next process.
func (l *Listener) Drain(ctx context.Context) {
	defer l.Close()
	if l.inherited {
		return
	}
	if sharesPort(l.Listener) {
		l.awaitGap(ctx, sharedWait)
	}
	if !refuseNew(l.Listener) {
		l.awaitGap(ctx, openWait)
		return
	}
	began := time.Now()
	Poll(ctx, func() bool {
		queued, known := hasQueue(l.Listener)
		return l.closed.Load() || time.Since(began) >= handshakeWait && !queued && (known || l.lulled(began))
	})
}

// awaitGap waits, up to limit, for a moment in which no client arrives. Each client that
// is answered may come straight back, so answers are kept back until the listener closes.
func (l *Listener) awaitGap(ctx context.Context, limit time.Duration) {
	began := time.Now()
	l.holding.Store(true)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	Poll(ctx, func() bool {
		queued, _ := hasQueue(l.Listener)
		return l.closed.Load() || !queued && l.lulled(began)
	})
}

// lulled reports whether Accept has blocked for a lull, not counting time before began.
func (l *Listener) lulled(began time.Time) bool {
	since := l.accepting.Load()
	return since != nil && min(time.Since(*since), time.Since(began)) >= lull
}

// Poll reports whether done became true before ctx ended.
func Poll(ctx context.Context, done func() bool) bool {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-tick.C:
		}
	}
	return true
}

// CheckAddr reports why addr cannot be a TCP address to listen on.
func CheckAddr(addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = net.DefaultResolver.LookupPort(context.Background(), "tcp", port)
	}
	if err != nil {
		return fmt.Errorf(`%q is not a host and a port; write it like ":8080" or "127.0.0.1:8080"`, addr)
	}
	return nil
}
