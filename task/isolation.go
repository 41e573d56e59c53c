package task

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/task/internal/gate"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

const (
	// aloneWait bounds each wait for other work to end before a suspect runs.
	aloneWait = 5 * time.Second
	// aloneLimit bounds how long one suspect keeps the whole process waiting.
	aloneLimit = time.Minute
)

// processGate is shared by all tasks, because a crash takes all of them with it.
var processGate gate.Gate

// isolationTarget is the rest of the task as isolation sees it. Its methods take the task's lock themselves.
type isolationTarget interface {
	holdsNothing() bool
	holdsNoSuspect() bool
	// canStartAtOnce reports whether an item claimed now would be the next to start, with a worker free for it.
	canStartAtOnce() bool
}

// isolation runs an item that is suspected of crashing its process while nothing else runs,
// so that another crash is known to be its fault. It works on the claimer's goroutine.
type isolation struct {
	gate   *gate.Gate
	target isolationTarget
	times  *timetable.Timetable
	// changed rings when the target's answers may have changed.
	changed bell
}

// run claims one suspect behind the shut gate and waits for its result to be recorded. It reports whether there was one.
func (s *isolation) run(claim func(Demand) (items int)) bool {
	s.await(aloneWait, s.target.holdsNothing)
	ctx, cancel := context.WithTimeout(s.times.Claiming, aloneWait)
	defer cancel()
	if !s.gate.Shut(ctx) {
		return false
	}
	defer s.gate.Open()

	if s.times.Halted() || !s.target.canStartAtOnce() {
		return false
	}
	items := claim(Demand{Max: 1, Bytes: maxQueuedBytes, Window: 1, Alone: true})
	s.await(aloneLimit, s.target.holdsNoSuspect)
	return items > 0
}

func (s *isolation) await(limit time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(s.times.Claiming, limit)
	defer cancel()
	for ctx.Err() == nil && !done() {
		select {
		case <-s.changed:
		case <-ctx.Done():
		}
	}
}
