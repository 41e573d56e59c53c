// Package grpcdrain runs a gRPC server as a lastcall service that finishes its
// calls when it stops, and stops on time when they do not.
//
// It does not import gRPC: a *grpc.Server fits [Backend].
//
// # The drain
//
//  1. [Server.Stopping] closes, so that streams can say goodbye.
//  2. New connections are refused and those already queued are served. One that
//     has not finished its handshake after [Config.Quiet] is closed; it would
//     otherwise hold up GracefulStop and Stop alike for two minutes.
//  3. GracefulStop sends GOAWAY and waits for the calls.
//  4. When the phase runs out of time, Stop cancels them. If Stop hangs too, it is
//     left behind and the connections are closed beneath it.
//
// Call [Server.Track] in interceptors to have the report count calls and name
// those cut off.
package grpcdrain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/listen"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

// Backend is the part of a *grpc.Server that the drain needs.
type Backend interface {
	Serve(net.Listener) error
	GracefulStop()
	Stop()
}

// Config holds a Server's options. It needs Server, and Addr or Listener.
type Config struct {
	// Name identifies the service. The default is "grpc".
	Name string

	// Server has its services registered and is not yet serving.
	Server Backend

	// Addr is the TCP address to listen on. A socket from systemd is used
	// instead if it has this port, or is named as the service is.
	Addr string

	// Listener, if set, is served instead of Addr, and closed by Run.
	Listener net.Listener

	// Inherited says that Listener's socket outlives this process, as in a
	// handover to a successor. The drain then leaves its queue alone. Without it
	// the socket is made to refuse connections for good.
	Inherited bool

	// Quiet is how long the drain lets a connection take over its handshake,
	// counted from its accept. The default is 1 s.
	Quiet time.Duration
}

// Server is a [lastcall.Service] that serves gRPC. Like its Backend it can run
// only once, so it is no use under [lastcall.Restart].
type Server struct {
	traits
	cfg      Config
	stopping chan struct{}
	ctx      atomic.Pointer[context.Context] // Run's
	addr     atomic.Pointer[net.Addr]
	cutOff   atomic.Bool
}

type traits = trait.Set

// hardStopWait is the most that Stop gets, and a cancelled call to return.
const hardStopWait = 500 * time.Millisecond

// New returns a server. It starts nothing; faults in cfg come back from Run.
func New(cfg Config) *Server {
	cfg.Name = cmp.Or(cfg.Name, "grpc")
	cfg.Quiet = cmp.Or(cfg.Quiet, time.Second)
	return &Server{traits: trait.New(trait.Values{Validate: cfg.validate}), cfg: cfg, stopping: make(chan struct{})}
}

// Name returns Config.Name.
func (s *Server) Name() string { return s.cfg.Name }

// Addr returns the address being served, or nil before the server is ready. It
// tells which port ":0" became.
func (s *Server) Addr() net.Addr {
	if addr := s.addr.Load(); addr != nil {
		return *addr
	}
	return nil
}

// Stopping returns a channel that is closed when the drain begins, after the
// lame duck. A stream without an end of its own should return then. It stands
// in for [lastcall.Stopping], because gRPC makes its handlers' contexts itself.
func (s *Server) Stopping() <-chan struct{} { return s.stopping }

// Track counts one call until done is called. An interceptor uses it, on the
// handler's goroutine:
//
//	defer server.Track(info.FullMethod)()
func (s *Server) Track(method string) (done func()) {
	run := s.ctx.Load()
	if run == nil {
		return func() {}
	}
	ctx, _ := scope.Lane(*run)
	pprof.SetGoroutineLabels(ctx)
	work := lastcall.Begin(ctx, method)
	return func() {
		if s.cutOff.Load() {
			work.End(lastcall.Lost)
		} else {
			work.End(lastcall.Finished)
		}
	}
}

// Run serves until ctx ends, then drains. If it had to cancel calls, its error
// wraps [lastcall.ErrCutOff]. Outside an app nothing bounds the drain.
func (s *Server) Run(ctx context.Context) error {
	if s.cfg.Listener != nil {
		defer s.cfg.Listener.Close()
	}
	if err := s.cfg.validate(); err != nil {
		return err
	}
	ln, err := listen.Open(ctx, s.cfg.Name, s.cfg.Addr, s.cfg.Listener, s.cfg.Inherited)
	if err != nil {
		return err
	}
	defer ln.Close()
	if !s.ctx.CompareAndSwap(nil, &ctx) {
		return errors.New("a gRPC server cannot run again once stopped; make a new one")
	}

	conns := &tracker{Listener: ln, conns: map[*conn]struct{}{}}
	var serveErr error
	served := spawn(func() { serveErr = s.cfg.Server.Serve(conns) })
	sc, bound := scope.From(ctx), ln.Addr()
	s.addr.Store(&bound)
	sc.Logger.Info("listening", "addr", bound.String(), "address", bound.String())
	sc.Ready()

	var failure error
	work := sc.Work
	select {
	case <-ctx.Done():
	case <-served:
		failure = fmt.Errorf("serving %v: %w", bound, cmp.Or(serveErr, errors.New("something else stopped the gRPC server")))
		_ = ln.Close()
		var cancel context.CancelFunc
		work, cancel = context.WithTimeout(work, s.cfg.Quiet+listen.AfterFailure)
		defer cancel()
	}

	close(s.stopping)
	ln.Drain(work)
	select {
	case <-served: // every accepted connection is now tracked
	case <-work.Done():
	}
	listen.Poll(work, func() bool { return conns.sweep(s.cfg.Quiet) })
	conns.sweep(0)
	return errors.Join(failure, s.stop(work, sc, conns))
}

// stop calls GracefulStop, and Stop if work ends first.
func (s *Server) stop(work context.Context, sc *scope.Scope, conns *tracker) error {
	graceful := spawn(s.cfg.Server.GracefulStop)
	select {
	case <-graceful:
		return nil
	case <-work.Done():
	}
	wait := hardStopWait
	if schedule, ok := sc.Schedule(); ok {
		wait = min(wait, time.Until(schedule.End)/2)
	}
	// After an abort GracefulStop has had no time yet, and may have nothing to wait for.
	if within(graceful, wait/4) {
		return nil
	}
	s.cutOff.Store(true)
	hard := spawn(s.cfg.Server.Stop)
	defer conns.closeAll()
	if within(graceful, wait) && within(hard, wait/4) {
		return fmt.Errorf("%w: calls still ran at the deadline, and were cancelled", lastcall.ErrCutOff)
	}
	return fmt.Errorf("%w: the gRPC server did not stop even by force, and was left behind", lastcall.ErrCutOff)
}

func (cfg Config) validate() error {
	var faults fault.List
	if cfg.Server == nil {
		faults.Add("Server", "is nil; give a *grpc.Server")
	}
	if cfg.Listener == nil {
		faults.Check("Addr", listen.CheckAddr(cfg.Addr))
		if cfg.Inherited {
			faults.Add("Inherited", "is set without a Listener; pass the inherited one")
		}
	}
	if cfg.Quiet < 0 {
		faults.Add("Quiet", "is %v; use a positive duration, or 0 for 1s", cfg.Quiet)
	}
	return faults.Err()
}

// spawn runs fn on a goroutine that can be left behind. The channel closes when fn returns.
func spawn(fn func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	return done
}

func within(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return scope.Closed(done)
	}
}
