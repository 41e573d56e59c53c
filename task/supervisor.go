package task

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/stall"
)

const superviseEvery = 500 * time.Millisecond

// supervisor notices what no event announces: handlers that hang, work that has turned slow, and stalls.
type supervisor[T any] struct {
	mu         *sync.Mutex
	logger     *slog.Logger
	failures   *failureLog
	claimer    *claimer[T]
	dispatcher *dispatcher[T]
	// watcher is the session, or nil if it is not one.
	watcher stall.Watcher
	stalls  stallWatch

	stall *Stall // The task's lock guards it.
}

func (s *supervisor[T]) run(ctx context.Context) {
	for {
		select {
		case <-time.After(scope.UntilBeat(superviseEvery)):
			now := time.Now()
			s.tend(now)
			s.lookForStall(now)
			s.failures.flush()
			s.dispatcher.recorder.notifier.logDropped()
		case <-ctx.Done():
			return
		}
	}
}

func (s *supervisor[T]) tend(now time.Time) {
	d := s.dispatcher
	s.mu.Lock()
	d.recorder.relieve(now)
	d.workers.eachRunning(func(l *lane, began time.Time) { d.scheduler.lanes.stillRunning(l, now, now.Sub(began)) })
	d.scheduler.lanes.sweep(now)
	d.releaseHoard(now)
	stuck := d.workers.newlyStuck(now)
	s.mu.Unlock()
	d.bells.room.ring()

	if len(stuck) == 0 {
		return
	}
	stacks := scope.CaptureStacks()
	for _, open := range stuck {
		s.logger.Warn("handler is stuck: it ignores its cancelled context",
			"item", open.ID, "age", now.Sub(open.Began).Round(time.Millisecond).String(), "stack", stacks.Lane(open.Lane))
	}
}

func (s *supervisor[T]) lookForStall(now time.Time) {
	var sign stall.Sign
	if s.watcher != nil {
		sign = s.watcher.Trouble()
	}
	s.mu.Lock()
	lastOutcome := s.dispatcher.recorder.lastOutcome
	var troubles []Stall
	if now.Sub(lastOutcome) >= stallAfter {
		troubles = s.troubles(now, sign)
	}
	s.mu.Unlock()

	found := s.stalls.look(now, lastOutcome, troubles...)
	s.mu.Lock()
	s.stall = found
	s.mu.Unlock()
}

// troubles asks each part for its trouble, those that know most about the cause first. It needs the task's lock.
func (s *supervisor[T]) troubles(now time.Time, sign stall.Sign) []Stall {
	d := s.dispatcher
	paused := d.stats.Paused
	// A lock or a dead item holds up nothing that a paused task would do.
	if paused && (sign.Cause == stall.Lock || sign.Cause == stall.Group) {
		sign = stall.Sign{}
	}
	recording, claiming := d.recorder.trouble(), s.claimer.trouble()
	troubles := []Stall{troubleOf(sign, now, recording, claiming), recording, claiming, d.workers.trouble(now), d.scheduler.admission.trouble(now)}
	if paused {
		return troubles
	}
	troubles = append(troubles, d.scheduler.lanes.trouble(now))
	// A watcher says itself whether the results that it postpones are all that is left.
	if s.watcher == nil && d.idle() && d.scheduler.admission.wait(now) == 0 {
		troubles = append(troubles, d.recorder.postponement.trouble(time.Time{}, ""))
	}
	return troubles
}

// troubleOf returns the source's sign. It explains the source's failed calls, so it dates from the first of them.
func troubleOf(sign stall.Sign, now time.Time, calls ...Stall) Stall {
	trouble := Stall{Cause: StallCause(sign.Cause), Since: cmp.Or(sign.Since, now), Detail: sign.Detail}
	for _, call := range calls {
		if call.Cause != "" && call.Since.Before(trouble.Since) {
			trouble.Since = call.Since
		}
	}
	return trouble
}

// fillStats adds the figures that last only as long as the run. It needs the task's lock.
func (s *supervisor[T]) fillStats(stats *Stats) {
	d := s.dispatcher
	stats.Queued = d.scheduler.queue.len()
	stats.Partitions = d.scheduler.lanes.stats(time.Now())
	stats.InFlight, stats.Stuck = d.workers.count()
	stats.Throttled = d.planner.failing(time.Now(), stats.InFlight > 0)
	if err := cmp.Or(d.recorder.outage.err, s.claimer.outage.err); err != nil {
		stats.Outage = err.Error()
	}
	if s.stall != nil {
		stats.Stall = new(*s.stall)
	}
}
