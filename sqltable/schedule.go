package sqltable

import "time"

// Schedule makes work at set times, once across all the processes that share the database, and by that database's clock.
//
// Each firing is a row in a table of lastcall's own, so it has one delivery id, is retried, can die, and works with [InTx].
// Its key is its time in UTC, such as 2026-01-02T03:00:00Z. The firings of a task never overlap: one that runs or waits
// for a retry holds back the next, and a dead one does not. A schedule that is new or has changed fires nothing from the past.
type Schedule struct {
	// Cron is five fields as in crontab, six with the seconds first as in Spring, or a name such as @daily.
	Cron string
	// Location is the time zone of Cron. The default is UTC. As in cron, a fixed time that daylight
	// saving skips fires right after the jump, and one that it repeats fires once.
	Location *time.Location
	// Missed is for the times that pass while no process runs, the task is paused, or an earlier firing is not finished.
	// The default is [MissedLast].
	Missed Missed
}

// Missed says which of the firings that a [Schedule] has missed are made up for.
type Missed string

const (
	// MissedLast makes up for the latest.
	MissedLast Missed = "last"
	// MissedAll makes up for the latest 1,000, oldest first.
	MissedAll Missed = "all"
	// MissedNone makes up for none. A process that was running may still fire a time up to a minute late.
	MissedNone Missed = "none"
)
