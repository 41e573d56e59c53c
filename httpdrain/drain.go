package httpdrain

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/listen"
	"github.com/lastcall/lastcall/internal/scope"
)

// lastWord is the most that a cancelled request gets to send its answer.
const lastWord = 500 * time.Millisecond

// run is one call of Server.Run.
type run struct {
	cfg      Config
	srv      *http.Server // the copy that serves
	listener *listen.Listener
	tracker  *tracker
	scope    *scope.Scope
	stopping chan struct{} // lastcall.Stopping, in handlers
}

// serve accepts until ctx ends or the listener fails, and drains in both cases.
func (r *run) serve(ctx context.Context, ready func()) error {
	base := context.Background()
	if r.srv.BaseContext != nil {
		base = r.srv.BaseContext(r.listener.Listener)
	}
	base, cancelRequests := context.WithCancelCause(base)
	defer cancelRequests(nil)
	r.srv.BaseContext = func(net.Listener) context.Context {
		ready() // net/http has accepted the configuration
		return scope.WithStopping(scope.Graft(ctx, base), r.stopping)
	}
	r.tracker.attach(r.srv)
	r.scope.Ledger.Watch(r.tracker.tally)

	var serveErr error
	served := make(chan struct{})
	go func() {
		defer close(served)
		serveErr = scope.Catch(func() error { // the user's connection hooks run here
			if r.tracker.tls {
				return r.srv.ServeTLS(r.tracker, "", "")
			}
			return r.srv.Serve(r.tracker)
		})
	}()

	var failure error
	work := r.scope.Work
	select {
	case <-ctx.Done():
	case <-served:
		failure = fmt.Errorf("serving %v: %w", r.listener.Addr(), serveErr)
		_ = r.listener.Close()
		var cancel context.CancelFunc
		work, cancel = context.WithTimeout(work, r.cfg.Quiet+listen.AfterFailure)
		defer cancel()
	}
	if !r.drain(work, served) {
		r.tracker.beginCutOff()
		cancelRequests(lastcall.ErrCutOff)
		r.cutOff()
	}
	// Move the count to the ledger, which outlives this run.
	r.scope.Ledger.Add(scope.Finished, int(r.tracker.finished.Swap(0)))
	return failure
}

// drain reports whether every connection ended before work did.
func (r *run) drain(work context.Context, served <-chan struct{}) bool {
	r.tracker.draining.Store(true)
	close(r.stopping)
	_ = r.cfg.Server.Shutdown(work) // it serves nothing, so this only starts its hooks

	r.listener.Drain(work)
	select {
	case <-served: // every accepted connection is now tracked
	case <-work.Done():
		return false
	}
	if !listen.Poll(work, func() bool { return r.tracker.sweep(r.cfg.Quiet) }) {
		return false
	}
	r.goAway()
	return listen.Poll(work, r.tracker.empty)
}

// goAway tells HTTP/2 clients to leave, without waiting. From then on net/http
// discards any HTTP/1 request that it reads.
func (r *run) goAway() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = r.srv.Shutdown(ended)
}

// cutOff gives the cancelled requests a moment to answer, and closes what is left.
func (r *run) cutOff() {
	wait := lastWord
	if schedule, ok := r.scope.Schedule(); ok {
		wait = min(wait, time.Until(schedule.End)/2)
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	r.goAway()
	listen.Poll(ctx, func() bool {
		r.tracker.sweep(0)
		return r.tracker.empty()
	})
	for _, c := range r.tracker.all() {
		_ = c.Close()
	}
	// Handlers that were blocked on their connection return now.
	ctx, cancel = context.WithTimeout(context.Background(), wait/2)
	defer cancel()
	listen.Poll(ctx, r.tracker.empty)
}
