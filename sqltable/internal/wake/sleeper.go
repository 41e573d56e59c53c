package wake

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

const (
	// After burst notifications within one period, writers are better off without them. The task then looks
	// every quickLook, until it has had no work for a period. Below that rate, commits seldom meet.
	burst     = 16
	period    = 250 * time.Millisecond
	quickLook = 2 * time.Millisecond
	// writersLook is the longest pause between looks while a writer keeps the task from sleeping, which can last for hours.
	writersLook = 20 * time.Millisecond
	// slowdown is the factor by which the pause between looks grows.
	slowdown = 4
)

// lock is a table's lock, on the connection that listens.
type lock interface {
	try(context.Context) (dialect.Holder, error)
	release(context.Context) error
}

// sleeper is one task's use of its table's lock, for the life of one connection.
type sleeper struct {
	lock lock
	wake func()
	// worked returns when the task last found rows.
	worked func() time.Time

	// holder is who had the lock at the last try, or zero.
	holder dialect.Holder
	// heard counts the notifications since countedSince.
	heard        int
	countedSince time.Time
	// awakeSince is zero unless the sleeper stays away from the lock.
	awakeSince time.Time
	// due is when look should be called, unless resting is set.
	due     time.Time
	resting bool
	pause   time.Duration
}

// notified is told of a commit.
func (s *sleeper) notified(now time.Time) {
	s.wake()
	if now.Sub(s.countedSince) > period {
		s.heard, s.countedSince = 0, now
	}
	// The looks that follow are for a search that was not yet due, and for a peer that now releases the lock.
	s.due, s.resting, s.pause = now.Add(quickLook), false, quickLook
	if s.heard++; s.heard >= burst {
		s.awakeSince, s.due = now, now
	}
}

// look takes or releases the lock, and then wakes the task, for the commits that were not announced.
func (s *sleeper) look(ctx context.Context, now time.Time) (err error) {
	defer s.wake()
	if !s.awakeSince.IsZero() && min(now.Sub(s.awakeSince), now.Sub(s.worked())) < period {
		s.due = now.Add(quickLook)
		return s.leave(ctx)
	}
	s.awakeSince = time.Time{}
	if was := s.holder; was != dialect.HeldByUs {
		if s.holder, err = s.lock.try(ctx); s.holder != was {
			s.pause = 0
		}
	}
	longest := period // a peer may stop at any time, and says nothing
	if s.holder == dialect.HeldByWriters {
		longest = writersLook
	}
	s.pause = min(max(s.pause*slowdown, quickLook), longest)
	s.due, s.resting = now.Add(s.pause), s.holder == dialect.HeldByUs && s.pause == longest
	return err
}

// leave releases the lock, if the sleeper has it.
func (s *sleeper) leave(ctx context.Context) error {
	was := s.holder
	if s.holder = 0; was != dialect.HeldByUs {
		return nil
	}
	return s.lock.release(ctx)
}
