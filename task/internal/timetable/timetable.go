// Package timetable holds the moments of a task's end, whether a stop or a failure brings it.
//
//	                 in an app's stop                   with no stop to bound it
//	Claiming ends    when the stop is asked for         at Halt or Fail
//	Work ends        when the phase cancels its work    5 s after Fail
//	handlers are     2 s later, or halfway to the       2 s later
//	  abandoned      phase's end
//	Recording ends   just before the phase does         25 s after the work is over
//
// For a task that finishes its backlog, a stop ends Claiming only together with Work, unless Halt comes first.
// A task that is replaced ends as in a stop, and leaves its backlog.
package timetable

import (
	"context"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
)

const (
	failureGrace   = 5 * time.Second
	cancelGrace    = 2 * time.Second
	recordingGrace = 25 * time.Second
)

// Timetable is the end of one run of a task. It is safe for concurrent use.
type Timetable struct {
	// Claiming is the context of Open and Claim.
	Claiming context.Context
	// Work is the context of handlers.
	Work context.Context
	// Recording is the context of Settle and Close.
	Recording context.Context

	scope *scope.Scope
	inApp bool
	// backlogTurn is closed when the task's own phase stops. It is nil unless the task finishes its backlog.
	backlogTurn                        <-chan struct{}
	endClaiming, endWork, endRecording context.CancelFunc
	timers                             sync.WaitGroup

	mu      sync.Mutex
	failure error
	closed  bool
}

// New follows the stop of the service that ctx belongs to, until Close.
func New(ctx context.Context) *Timetable { return start(ctx, ctx, nil) }

// NewFinishing is New for a task that finishes its backlog.
func NewFinishing(ctx context.Context) *Timetable {
	return start(ctx, lastcall.Finishing(ctx), ctx.Done())
}

func start(ctx, claiming context.Context, backlogTurn <-chan struct{}) *Timetable {
	t := &Timetable{scope: scope.From(ctx), inApp: scope.Lookup(ctx) != nil, backlogTurn: backlogTurn}
	t.Claiming, t.endClaiming = context.WithCancel(claiming)
	t.Work, t.endWork = context.WithCancel(lastcall.Finishing(ctx))
	t.Recording, t.endRecording = context.WithCancel(scope.Graft(ctx, t.scope.Cleanup))
	t.timers.Go(func() { t.follow(ctx) })
	return t
}

// follow ends the recording a little before the phase, so that the task can still name what it could not record.
func (t *Timetable) follow(ctx context.Context) {
	select {
	case <-t.scope.Stopping:
		if t.backlogTurn == nil || t.scope.Replaced() {
			t.Halt()
		}
	case <-t.Claiming.Done():
	}
	<-t.Claiming.Done()
	select {
	case <-ctx.Done():
	case <-t.Recording.Done():
		return
	}
	if s, ok := t.scope.Schedule(); ok {
		margin := s.End.Sub(s.CancelAt) / 8
		t.after(time.Until(s.End)-margin, t.endRecording)
	}
}

// after calls do after d, unless the recording has ended by then.
func (t *Timetable) after(d time.Duration, do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	t.timers.Go(func() {
		select {
		case <-time.After(d):
			do()
		case <-t.Recording.Done():
		}
	})
}

// Halted reports whether claiming has ended. It knows of the stop a moment before Claiming does.
func (t *Timetable) Halted() bool {
	return t.Claiming.Err() != nil || t.backlogTurn == nil && t.StopAsked()
}

// BacklogTurn is closed when the phase of a task that finishes its backlog stops. For any other task it is nil.
func (t *Timetable) BacklogTurn() <-chan struct{} { return t.backlogTurn }

// StopAsked tells a stop from the task's own end.
func (t *Timetable) StopAsked() bool { return scope.Closed(t.scope.Stopping) }

// Halt ends claiming.
func (t *Timetable) Halt() { t.endClaiming() }

// Fail ends the task with err. Only the first call counts.
func (t *Timetable) Fail(err error) {
	t.mu.Lock()
	first := t.failure == nil
	if first {
		t.failure = err
	}
	t.mu.Unlock()
	t.Halt()
	if first {
		t.after(failureGrace, func() {
			if !t.StopAsked() {
				t.endWork()
			}
		})
	}
}

// Failure returns the error given to Fail, or nil.
func (t *Timetable) Failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

// UntilAbandoned is called when Work has ended. Its context ends when handlers are no longer waited for.
func (t *Timetable) UntilAbandoned() (context.Context, context.CancelFunc) {
	grace := cancelGrace
	if s, ok := t.scope.Schedule(); ok {
		grace = min(grace, time.Until(s.End)/2)
	}
	return context.WithTimeout(t.Recording, grace)
}

// WorkIsOver says that only the recording of results is left.
func (t *Timetable) WorkIsOver() {
	t.after(recordingGrace, func() {
		// An app that is stopping will give the phase a schedule, even if its turn has not come yet.
		if bounded := t.inApp && t.StopAsked(); !bounded {
			t.endRecording()
		}
	})
}

// Close ends all three contexts, and waits for the timetable's goroutines.
func (t *Timetable) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.endClaiming()
	t.endWork()
	t.endRecording()
	t.timers.Wait()
}
