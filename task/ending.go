package task

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

// ending takes a run from the halt of its claiming to Run's error. The timetable says when each wait is over.
type ending[T any] struct {
	mu         *sync.Mutex
	times      *timetable.Timetable
	scope      *scope.Scope
	session    Session[T]
	failures   *failureLog
	claimer    *claimer[T]
	dispatcher *dispatcher[T]
	untilEmpty bool
	// finisher is nil unless the task finishes its backlog.
	finisher *finisher
}

func (e *ending[T]) run() error {
	if e.finisher != nil {
		e.finisher.haltInTime()
	}
	<-e.times.Claiming.Done()
	e.finishWork()
	e.finishRecording()
	e.failures.flush()
	left := e.leftPending()
	e.finishNotifying()
	err := e.conclude()
	// A failure of the task says more than what it left, and must keep its exit code.
	if failure := e.times.Failure(); left != nil && (failure == nil || errors.Is(failure, lastcall.ErrCutOff)) {
		return errors.Join(failure, left)
	}
	return err
}

// leftPending returns the error of a task that was to finish its backlog at this stop and has not.
func (e *ending[T]) leftPending() error {
	if e.finisher == nil || !e.times.StopAsked() {
		return nil
	}
	if e.scope.Replaced() {
		e.scope.LeaveUndone(fmt.Errorf("%w: a reload had already stopped the task, so items may be left pending", lastcall.ErrCutOff))
		return nil
	}
	e.mu.Lock()
	drained := e.claimer.drained
	e.mu.Unlock()
	return e.finisher.leftPending(e.session, drained)
}

func (e *ending[T]) finishNotifying() {
	if n := e.dispatcher.recorder.notifier; n != nil {
		ctx, cancel := e.times.UntilAbandoned()
		defer cancel()
		n.close(ctx)
	}
}

// finishWork hands back what has not begun, waits for what has, and abandons what outlasts its cancellation.
func (e *ending[T]) finishWork() {
	idle := func() bool { return e.claimer.exited && e.dispatcher.idle() }
	e.locked(e.dispatcher.windDown)
	if e.await(e.times.Work, idle) {
		return
	}
	e.locked(e.dispatcher.windDown)
	grace, cancel := e.times.UntilAbandoned()
	defer cancel()
	if !e.await(grace, idle) {
		e.locked(e.dispatcher.abandon)
	}
}

// finishRecording waits for the results to be recorded, and fails the task if some could not be.
func (e *ending[T]) finishRecording() {
	d := e.dispatcher
	e.times.WorkIsOver()
	e.await(e.times.Recording, func() bool { return d.recorder.unrecorded == 0 })

	e.mu.Lock()
	defer e.mu.Unlock()
	d.workers.close()
	d.nextStart.stop()
	switch lost := d.recorder.close(); {
	case lost > 0 && d.recorder.outage.err != nil:
		e.times.Fail(fmt.Errorf("%w: the outcome of %d items could not be recorded, so they will run again: %w", lastcall.ErrCutOff, lost, d.recorder.outage.err))
	case lost > 0:
		e.times.Fail(fmt.Errorf("%w: the outcome of %d items was not recorded in time, so they may run again", lastcall.ErrCutOff, lost))
	case !e.claimer.exited:
		e.times.Fail(fmt.Errorf("%w: the source was still fetching", lastcall.ErrCutOff))
	}
}

// conclude closes the session and returns Run's error.
func (e *ending[T]) conclude() error {
	ctx := e.times.Recording
	e.mu.Lock()
	drained, dead := e.claimer.drained, e.dispatcher.tally.died
	e.mu.Unlock()
	if inspector, ok := e.session.(Inspector); ok && drained {
		if backlog, err := inspector.Backlog(ctx); err == nil {
			dead = max(dead, backlog.Dead) // A source may retire dead items from its backlog.
		}
	}
	if err := sound(e.session.Close(ctx)); isPermanent(err) {
		e.times.Fail(err)
	} else if err != nil {
		e.scope.Logger.Warn("closing the source failed", "error", err)
	}

	switch failure := e.times.Failure(); {
	case failure != nil || !e.untilEmpty:
		return failure
	case !drained:
		return context.Canceled
	case dead == 0:
		return nil
	}
	err := fmt.Errorf("finished with %d dead", dead)
	if scope.Lookup(ctx) == nil {
		return err
	}
	e.scope.Fail(err) // Returning it would stop the app's other jobs.
	return nil
}

// await waits for a condition, which it tests under the lock. It reports false if ctx ended first.
func (e *ending[T]) await(ctx context.Context, condition func() bool) bool {
	for {
		e.mu.Lock()
		met := condition()
		e.mu.Unlock()
		if met {
			return true
		}
		select {
		case <-e.dispatcher.bells.progress:
		case <-ctx.Done():
			return false
		}
	}
}

func (e *ending[T]) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}
