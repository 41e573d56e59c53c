package session

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/firing"
	"github.com/lastcall/lastcall/task"
)

const (
	// schedulePoll is the longest wait between two looks for a firing that is to be tried again.
	schedulePoll = time.Second
	// longestRest is how long this machine's clock is trusted to say that nothing is due.
	longestRest = 30 * time.Second
	// yieldDelay is the least time for which a firing gives way to another.
	yieldDelay = 100 * time.Millisecond
)

// scheduled is a session on a table of firings. It adds them as they come due, and lets one run at a time.
type scheduled[T any] struct {
	*Session[T]
	timer firing.Timer
	value func(time.Time) T

	// freeSince is when the session began, or last ended a firing.
	freeSince atomic.Pointer[time.Time]
	// Only Claim uses these. contended says that the latest firing to be claimed had to give way.
	restUntil time.Time
	contended bool

	mu sync.Mutex
	// yielding holds the firings that gave way, until they have been handed back.
	yielding []task.Result
}

func newScheduled[T any](s *Session[T], timer firing.Timer, value func(time.Time) T) *scheduled[T] {
	wrapped := &scheduled[T]{Session: s, timer: timer, value: value}
	wrapped.freeSince.Store(new(time.Now()))
	return wrapped
}

// Claim fires the schedule if it is due, and then claims at most one firing.
func (s *scheduled[T]) Claim(ctx context.Context, demand task.Demand) (claimed task.Claimed[T], err error) {
	if err := errors.Join(s.handBack(ctx), s.PauseUnknown()); err != nil {
		return claimed, err
	}
	if time.Now().After(s.restUntil) {
		if err := s.tick(ctx); err != nil {
			return claimed, err
		}
		demand.Polling = false
	}
	claimed, err = s.claimAlone(ctx, demand)
	if rest := time.Until(s.restUntil); rest > 0 {
		claimed.Wait = min(rest, schedulePoll)
	} else {
		claimed.Drained = false
	}
	return claimed, err
}

func (s *scheduled[T]) tick(ctx context.Context) error {
	began := time.Now()
	rest, err := s.timer.Tick(ctx, began.Sub(*s.freeSince.Load()))
	s.restUntil = began.Add(min(rest, longestRest))
	if err != nil && s.timer.DB.Classify(err) == dialect.Misfit {
		tables := s.timer.Tables
		_ = tables.Ensure(ctx, s.Pool()) // one was dropped, and the next tick tells whether this has helped
	}
	return s.reloader.after(ctx, err)
}

// claimAlone keeps firings from overlapping where the timer cannot: when dead ones have been revived.
// Each process looks for other leases after its own is visible, so of two that claim at once, at least one gives way.
func (s *scheduled[T]) claimAlone(ctx context.Context, demand task.Demand) (claimed task.Claimed[T], err error) {
	if s.contended {
		// A claim for nothing still frees the lease of a process that has died.
		if _, err := s.Session.Claim(ctx, task.Demand{}); err != nil {
			return claimed, err
		}
		if s.contended, err = s.timer.OtherRuns(ctx, ""); s.contended || err != nil {
			return claimed, err
		}
	}
	demand.Max, demand.Fresh, demand.Retries = 1, min(demand.Fresh, 1), min(demand.Retries, 1)
	claimed, err = s.Session.Claim(ctx, demand)
	if len(claimed.Deliveries) == 0 {
		return claimed, err
	}
	d := &claimed.Deliveries[0]
	if at, err := firing.TimeOf(d.Item.Key); err == nil {
		d.Item.Value = s.value(at)
	} else {
		d.Err = errors.New("lastcall did not write this firing, whose key is no time")
	}
	if err == nil {
		if s.contended, err = s.timer.OtherRuns(ctx, d.Item.Key); !s.contended && err == nil {
			return claimed, nil
		}
	}
	s.mu.Lock()
	s.yielding = append(s.yielding, task.Result{Receipt: d.Receipt, Outcome: task.HandedBack, Delay: yieldDelay + rand.N(yieldDelay)})
	s.mu.Unlock()
	return task.Claimed[T]{}, errors.Join(err, s.handBack(ctx))
}

// handBack is repeated until it works, since the lease of a firing that gave way holds up all the others.
func (s *scheduled[T]) handBack(ctx context.Context) error {
	s.mu.Lock()
	results := s.yielding
	s.yielding = nil
	s.mu.Unlock()
	if len(results) == 0 {
		return nil
	}
	err := s.Session.Settle(ctx, results)
	if refusals, ok := errors.AsType[task.BatchError](err); err == nil || ok && errors.Is(refusals[0], task.ErrSuperseded) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.yielding = append(s.yielding, results...)
	return err
}

// Settle is [Session.Settle].
func (s *scheduled[T]) Settle(ctx context.Context, results []task.Result) error {
	s.freeSince.Store(new(time.Now()))
	return s.Session.Settle(ctx, results)
}

// Probe is [Session.Probe].
func (s *scheduled[T]) Probe(ctx context.Context) error {
	return errors.Join(s.handBack(ctx), s.Session.Probe(ctx))
}

// Close is [Session.Close].
func (s *scheduled[T]) Close(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = s.handBack(brief) // or else its lease lapses
	return s.Session.Close(ctx)
}

// Backlog adds the next and the last firing.
func (s *scheduled[T]) Backlog(ctx context.Context) (task.Backlog, error) {
	backlog, err := s.Session.Backlog(ctx)
	if err != nil {
		return backlog, err
	}
	p, err := s.timer.Position(ctx)
	backlog.Schedule = scheduleStatus(s.timer.Rule, p)
	return backlog, err
}

func scheduleStatus(rule firing.Rule, p firing.Position) *task.ScheduleStatus {
	e := rule.Expression
	return &task.ScheduleStatus{Cron: e.Text, Timezone: e.Zone.String(), Next: e.Next(p.Ahead()), Last: p.Fired}
}
