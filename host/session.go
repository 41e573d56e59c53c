package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
)

const (
	// margin is what a manager is asked to allow beyond the budget, for the
	// report and the exit itself.
	margin = 5 * time.Second
	// pulse is how often a manager hears of progress.
	pulse = 500 * time.Millisecond
	// lastWriteLimit bounds a last write to something that may never read it.
	lastWriteLimit = 500 * time.Millisecond
)

// A session carries the system's requests to an app that may not exist yet, and
// the app's progress back.
type session struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	served chan struct{} // closed once app is set

	mu      sync.Mutex // guards the fields below
	app     *lastcall.App
	aborted string // the reason, once an abort was asked for
}

func newSession() *session {
	s := &session{served: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func (s *session) serve(app *lastcall.App) error {
	s.mu.Lock()
	if s.app != nil {
		s.mu.Unlock()
		return errors.New("host: serve called twice; a process runs one app")
	}
	s.app = app
	close(s.served)
	s.tellLocked()
	s.mu.Unlock()
	return app.Run(s.ctx)
}

func (s *session) stop(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel(stopRequest(reason))
	s.tellLocked()
}

func (s *session) abort(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.aborted = reason
	s.tellLocked()
}

// tellLocked passes on the requests so far, in order.
func (s *session) tellLocked() {
	if s.app == nil || s.ctx.Err() == nil {
		return
	}
	s.app.Stop(context.Cause(s.ctx).Error())
	if s.aborted != "" {
		s.app.Abort(s.aborted)
	}
}

// A stopRequest is the cause of the session's context: a cancellation with a reason.
type stopRequest string

func (r stopRequest) Error() string      { return string(r) }
func (stopRequest) Is(target error) bool { return target == context.Canceled }

// current returns the app, or nil before serve.
func (s *session) current() *lastcall.App {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.app
}

// stoppedByAdmin reports whether the stop was asked for through the admin routes.
func (s *session) stoppedByAdmin() bool {
	app := s.current()
	return app != nil && strings.HasPrefix(app.Report().Reason, scope.ShutdownRequest)
}

// watch calls report with the app's status at once, at each change of state, and
// at every interval, until done is closed. Before there is an app the state is new.
func (s *session) watch(done <-chan struct{}, interval time.Duration, report func(lastcall.Status)) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var started, stopping <-chan struct{}
	for served := s.served; ; {
		status := lastcall.Status{State: lastcall.StateNew}
		if app := s.current(); app != nil {
			status = app.Status()
		}
		report(status)
		select {
		case <-served:
			served, started, stopping = nil, s.current().Started(), s.current().Stopping()
		case <-started:
			started = nil
		case <-stopping:
			stopping = nil
		case <-tick.C:
		case <-done:
			return
		}
	}
}

// briefly runs f, but gives up waiting for it after lastWriteLimit.
func briefly(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-time.After(lastWriteLimit):
	}
}

// printBriefly writes a line to standard error, which may be a full pipe.
func printBriefly(line string) { briefly(func() { fmt.Fprintln(os.Stderr, line) }) }
