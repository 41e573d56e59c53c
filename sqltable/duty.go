package sqltable

import "time"

// plausibleCost is the most that one slow run is believed to cost: it may only have waited for a lock.
const plausibleCost = 100 * time.Millisecond

// duty spaces out a recurring query so that it takes a bounded share of the time, however large the table.
type duty struct {
	ended        time.Time
	took, before time.Duration // the last run, and the one before it
}

func (d *duty) record(took time.Duration) { d.ended, d.took, d.before = time.Now(), took, d.took }

func (d *duty) cost() time.Duration { return min(d.took, max(d.before, plausibleCost)) }

// due reports whether the pause since the last run has lasted factor times its cost, and at least least.
func (d *duty) due(factor int, least time.Duration) bool {
	return time.Since(d.ended) >= max(time.Duration(factor)*d.cost(), least)
}
