package task

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
)

// handBackDelay keeps an item that its handler hands back from spinning.
const handBackDelay = 250 * time.Millisecond

// finish gives each of the worker's jobs its result.
func (e *engine[T]) finish(w *worker[T], err error, interrupted bool, began time.Time) {
	now := time.Now()
	perItem, itemized := asBatchError(err)
	for i, cause := range perItem {
		if cause != nil && (i < 0 || i >= len(w.jobs)) {
			err, itemized = fmt.Errorf("a BatchError names item %d of a batch of %d: %w", i, len(w.jobs), cause), false
		}
	}
	var lostLease error
	if interrupted && !e.stopping() {
		if lostLease = w.lostLease(); lostLease != nil && len(w.leases) > 1 {
			lostLease = fmt.Errorf("for an item of its batch, %w", lostLease)
		}
	}
	var one [1]Result
	results := one[:0]
	var fault error
	for i, j := range w.jobs {
		cause := err
		if itemized {
			cause = perItem[i]
		}
		if errors.Is(cause, lastcall.ErrConfig) {
			fault = cause
		}
		if receipt, ok := j.Receipt.(interface{ Settled() bool }); ok && cause != nil && receipt.Settled() {
			cause = nil
		}
		result := e.judge(j, cause, interrupted)
		if result.Outcome == Dead && !itemized && len(w.jobs) > 1 {
			result.Outcome = trySingly
		}
		results = append(results, result)
		switch {
		case result.Outcome == HandedBack && lostLease != nil:
			e.failures.note(j.Item.Key, j.Item.Attempt, Result{Outcome: HandedBack, Err: lostLease})
		case result.Outcome == Retry, result.Outcome == Dead, result.Outcome == HandedBack && result.Delay > 0 && !e.stopping():
			e.failures.note(j.Item.Key, j.Item.Attempt, result)
		case result.Outcome == Done && e.scope.Logger.Enabled(w.ctx, slog.LevelDebug):
			e.scope.Logger.Debug("item done", "item", j.Item.Key, "took", now.Sub(began).Round(time.Millisecond))
		}
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if fault != nil {
		e.failLocked(fault)
	}
	if !w.abandoned {
		e.stats.Durations.observe(now.Sub(began))
		e.meter.observe(now, now.Sub(began), len(w.jobs))
		if w.jobs[0].retry {
			e.retryMeter.observe(now, now.Sub(began), len(w.jobs))
		}
		for i, j := range w.jobs {
			e.route(j, results[i])
		}
	}
	clear(w.jobs)
	w.jobs, w.call, w.cancelled, w.stuck = w.jobs[:0], nil, false, false
	e.busy--
	if len(e.queue) <= e.cfg.Workers*e.cfg.BatchSize || len(e.queue)%64 == 0 {
		signal(e.room)
	}
	signal(e.progress)
}

// trySingly is the outcome of an item that would have died of its whole batch's error.
const trySingly Outcome = -1

// judge turns a handler's error into a result.
func (e *engine[T]) judge(j *job[T], err error, interrupted bool) Result {
	if err == nil {
		return Result{Outcome: Done}
	}
	_, handBack := errors.AsType[handBackError](err)
	switch {
	case interrupted || errors.Is(err, lastcall.ErrConfig):
		return Result{Outcome: HandedBack, Err: err}
	case handBack:
		return Result{Outcome: HandedBack, Err: err, Delay: handBackDelay}
	case isPermanent(err) || j.Item.Attempt >= e.cfg.Attempts:
		return Result{Outcome: Dead, Err: err}
	}
	if retry, ok := errors.AsType[retryError](err); ok {
		return Result{Outcome: Retry, Err: err, Delay: retry.after}
	}
	return Result{Outcome: Retry, Err: err, Delay: e.cfg.Backoff.after(j.Item.Attempt)}
}

// route sends a handled job on its way. Task.mu is held.
func (e *engine[T]) route(j *job[T], result Result) {
	switch result.Outcome {
	case trySingly:
		j.single = true
		e.enqueue(j)
		if e.stopping() {
			e.handBackQueue()
		}
		e.rouse()
		return
	case HandedBack:
		if j.volatile && errors.Is(result.Err, lastcall.ErrConfig) {
			e.lose(j)
		} else {
			e.handBack(j, result.Delay)
		}
		return
	}

	if j.retry {
		e.retries.observe(result.Outcome != Done)
	} else {
		e.fresh.observe(result.Outcome != Done)
	}
	if j.volatile && result.Outcome == Retry {
		e.count(result)
		j.Item.Attempt++
		e.wait(j, result.Delay)
		return
	}
	e.submit(j, result)
}

// handBack returns a job to its source. A volatile one waits here instead, or is lost. Task.mu is held.
func (e *engine[T]) handBack(j *job[T], delay time.Duration) {
	switch {
	case j.volatile:
		e.wait(j, delay)
	case e.stopping():
		e.submit(j, Result{Outcome: HandedBack})
	default:
		e.submit(j, Result{Outcome: HandedBack, Delay: delay})
	}
}

// wait keeps a volatile job until its next attempt. A stop cannot sit out a long backoff. Task.mu is held.
func (e *engine[T]) wait(j *job[T], delay time.Duration) {
	if e.work.Err() != nil {
		e.lose(j)
		return
	}
	if limit := min(e.cfg.Backoff.Min, time.Second); e.stopping() && delay > limit {
		delay, j.hurried = limit, true
	}
	e.waiting[j] = time.AfterFunc(delay, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.requeue(j)
	})
}

func (e *engine[T]) lose(j *job[T]) {
	e.account(j, scope.Lost)
	e.forget(j)
}
