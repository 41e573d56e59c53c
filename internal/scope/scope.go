// Package scope is what an app hands each service through its context: the
// signals of the stop, the schedule of its phase, and a ledger of its work.
package scope

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/logqueue"
)

// Scope is one service's view of its app. The fields never change.
type Scope struct {
	// Logger never waits long for a log that is blocked.
	Logger *slog.Logger
	Ledger *Ledger
	// Ready reports that the service can serve. Repeated calls do nothing.
	Ready func()
	// Fail makes the app's run a failure without stopping it.
	Fail func(error)
	// Note adds a line to the service's part of the report, without changing the outcome.
	Note func(string)
	// PhaseReady is closed once every service of this phase is ready.
	PhaseReady <-chan struct{}
	// Started is closed once every phase is ready.
	Started <-chan struct{}
	// Stopping is closed when the stop is asked for, or the service is replaced.
	Stopping <-chan struct{}
	// Work ends when the phase cancels its work, or at an abort.
	Work context.Context
	// Cleanup ends when the phase does. An abort leaves it alive.
	Cleanup context.Context

	schedule atomic.Pointer[Schedule]
	replaced atomic.Bool
	undone   atomic.Pointer[error]
}

// Schedule is the timetable of one phase's stop.
type Schedule struct {
	// CancelAt is when Work ends, unless an abort ends it sooner.
	CancelAt time.Time
	// End is when a service that has not returned is abandoned.
	End time.Time
}

// Schedule is known from just before the service's context ends. Outside an app there is none.
func (s *Scope) Schedule() (Schedule, bool) {
	if p := s.schedule.Load(); p != nil {
		return *p, true
	}
	return Schedule{}, false
}

// SetSchedule is called by the app when the phase begins to stop.
func (s *Scope) SetSchedule(schedule Schedule) { s.schedule.Store(&schedule) }

// Replaced reports whether the service is being stopped while its app goes on. It is true from before
// Stopping is closed, and false again if the app is then asked to stop.
func (s *Scope) Replaced() bool { return s.replaced.Load() }

// SetReplaced is called by the app.
func (s *Scope) SetReplaced(replaced bool) { s.replaced.Store(replaced) }

// LeaveUndone is for a service that skips its last work because it is being replaced.
// If the app stops before the replacement is made, err is the run's.
func (s *Scope) LeaveUndone(err error) { s.undone.Store(&err) }

// LeftUndone returns the error given to LeaveUndone, or nil.
func (s *Scope) LeftUndone() error {
	if err := s.undone.Load(); err != nil {
		return *err
	}
	return nil
}

type (
	scopeKey    struct{}
	stoppingKey struct{}
)

// LoggerKey is the key under which a context gives its *slog.Logger. A context may make the logger only when it is asked.
type LoggerKey struct{}

// With returns a context that carries s.
func With(ctx context.Context, s *Scope) context.Context {
	ctx = context.WithValue(ctx, LoggerKey{}, s.Logger)
	return WithStopping(context.WithValue(ctx, scopeKey{}, s), s.Stopping)
}

// Lookup returns the scope of ctx, or nil outside an app.
func Lookup(ctx context.Context) *Scope {
	s, _ := ctx.Value(scopeKey{}).(*Scope)
	return s
}

// From returns the scope of ctx. Outside an app it makes one in which the end
// of ctx is the stop and work is never cancelled.
func From(ctx context.Context) *Scope {
	if s := Lookup(ctx); s != nil {
		return s
	}
	closed := make(chan struct{})
	close(closed)
	logger, _ := logqueue.Wrap(slog.Default())
	return &Scope{
		Logger:     logger,
		Ledger:     new(Ledger),
		Ready:      func() {},
		Fail:       func(error) {},
		Note:       func(string) {},
		PhaseReady: closed,
		Started:    closed,
		Stopping:   Stopping(ctx),
		Work:       context.Background(),
		Cleanup:    context.Background(),
	}
}

// WithStopping returns a context for which Stopping returns ch.
func WithStopping(ctx context.Context, ch <-chan struct{}) context.Context {
	return context.WithValue(ctx, stoppingKey{}, ch)
}

// Stopping returns the channel that tells code under ctx to wrap up.
func Stopping(ctx context.Context) <-chan struct{} {
	if ch, ok := ctx.Value(stoppingKey{}).(<-chan struct{}); ok {
		return ch
	}
	return ctx.Done()
}

// Closed reports whether ch is closed.
func Closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// Graft returns a context with the values of one context and the lifetime of another.
func Graft(values, lifetime context.Context) context.Context {
	return &grafted{Context: lifetime, values: context.WithoutCancel(values)}
}

type grafted struct {
	context.Context
	values context.Context
}

// Value falls back on the lifetime, which is how package context finds its cause
// and attaches children to it without a goroutine.
func (g *grafted) Value(key any) any {
	if v := g.values.Value(key); v != nil {
		return v
	}
	return g.Context.Value(key)
}
