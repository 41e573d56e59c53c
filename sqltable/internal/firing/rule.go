package firing

import (
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/cron"
)

// Missed is the public sqltable.Missed.
type Missed string

// The values of Missed.
const (
	MissedLast Missed = "last"
	MissedAll  Missed = "all"
	MissedNone Missed = "none"
)

const (
	// maxMissed is how many firings MissedAll makes up for.
	maxMissed = 1000
	// maxLate is how late a firing may be noticed and still not count as missed.
	maxLate = time.Minute
)

// Rule says when a schedule fires.
type Rule struct {
	Expression *cron.Expression
	Missed     Missed
}

// situation is what is known when a time has come due. All its times are by the database's clock.
type situation struct {
	now time.Time
	// through is the time up to which the schedule has been dealt with.
	through time.Time
	// busy says that a firing is running or waiting.
	busy bool
	// freeSince is when this process started, or last ended a firing.
	freeSince time.Time
}

// decide returns the time up to which the schedule is now dealt with, or zero to leave it, and whether that time fires.
func (r Rule) decide(s situation) (through time.Time, fires bool) {
	switch {
	case r.Missed == MissedNone:
		latest := r.Expression.FirstOfLatest(1, s.through, s.now)
		if s.busy || s.now.Sub(latest) > maxLate {
			return latest, false
		}
		if latest.Before(s.freeSince) { // missed here, but a peer may be just about to fire it
			return time.Time{}, false
		}
		return latest, true
	case s.busy:
		return time.Time{}, false
	case r.Missed == MissedAll:
		return r.Expression.FirstOfLatest(maxMissed, s.through, s.now), true
	}
	return r.Expression.FirstOfLatest(1, s.through, s.now), true
}
