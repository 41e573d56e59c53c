package destination

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/egress"
	"github.com/lastcall/lastcall/internal/tlsfiles"
)

// maxIdleToRows bounds the idle connections to URLs from rows, which may name any number of hosts.
const maxIdleToRows = 1024

// A transport sends requests with the TLS files as they now are. Unlike an
// http.Client it follows no redirect, and puts no URL in its errors.
type transport struct {
	files *tlsfiles.Watcher
	// trust makes a TLS config of the files' content.
	trust func(*tlsfiles.Settings) *tls.Config
	// guard, if it is set, decides which addresses are dialled.
	guard *egress.Guard
	// timeout is the task's limit on one attempt.
	timeout time.Duration

	mu       sync.Mutex // It guards all below.
	settings *tlsfiles.Settings
	pool     *http.Transport
}

// RoundTrip returns an unavailableError for a failure to connect, and for a timeout. A connection
// that breaks later is not one, because the request itself may be what broke it.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	resp, err := t.current(ctx).RoundTrip(req.WithContext(traced))
	switch {
	case err == nil:
		return resp, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, err
	case ctx.Err() != nil || !connected.Load():
		return nil, &unavailableError{err}
	case errors.Is(err, io.EOF):
		return nil, &rewordedError{"the connection closed with no reply", err}
	}
	return nil, err
}

// An unavailableError says that the receiver could not be reached, or did not answer in time.
type unavailableError struct{ error }

func (e *unavailableError) Unwrap() error { return e.error }

// current returns the pool of connections, which is a new one if the TLS files have changed.
func (t *transport) current(ctx context.Context) *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	settings, err := t.files.Current()
	if err != nil {
		lastcall.Logger(ctx).Warn("the tls files have changed and cannot be used, so their earlier content stays in use", "error", err)
	}
	if settings != t.settings {
		if t.pool != nil {
			t.pool.CloseIdleConnections()
		}
		t.settings, t.pool = settings, t.newPool(t.trust(settings))
	}
	return t.pool
}

func (t *transport) newPool(tlsConfig *tls.Config) *http.Transport {
	dialer := net.Dialer{Timeout: 30 * time.Second}
	// All requests share one HTTP/2 connection, so one that has fallen silent would fail every attempt.
	// Pings find that out within about one attempt, unless the timeout is very short.
	pingAfter := min(max(t.timeout/3, time.Second), 10*time.Second)
	pool := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialer.DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: max(pingAfter, 2*time.Second)},
		// The workers bound the connections. The default keeps only two idle.
		MaxIdleConnsPerHost:    1 << 16,
		IdleConnTimeout:        90 * time.Second,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: 256 << 10,
		DisableCompression:     true,
	}
	if t.guard != nil {
		// A proxy would resolve and dial the host itself, out of the guard's sight.
		pool.Proxy = nil
		pool.MaxIdleConns = maxIdleToRows
		pool.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			return t.guard.Dial(ctx, dialer, network, address)
		}
	}
	return pool
}

func (t *transport) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pool != nil {
		t.pool.CloseIdleConnections()
	}
}
