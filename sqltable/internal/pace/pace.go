// Package pace spaces out a recurring query, so that it takes a bounded share of the time however large the table is.
package pace

import "time"

// plausibleCost is the most that one slow run is believed to cost: it may only have waited for a lock.
const plausibleCost = 100 * time.Millisecond

// Query is the recent history of one recurring query. The zero Query is due.
type Query struct {
	// Ended is when the last run ended, and Took how long it was.
	Ended time.Time
	Took  time.Duration
	// tookBefore is the length of the run before that.
	tookBefore time.Duration
	ran        bool
}

// Record notes a run that has just ended.
func (q *Query) Record(took time.Duration) {
	*q = Query{Ended: time.Now(), Took: took, tookBefore: q.Took, ran: true}
}

// Ran reports whether a run was recorded.
func (q *Query) Ran() bool { return q.ran }

// SlowerThan reports whether the last two runs both took longer than d.
func (q *Query) SlowerThan(d time.Duration) bool { return min(q.Took, q.tookBefore) > d }

// Due reports whether the pause since the last run has lasted factor times its cost, and no less than least.
func (q *Query) Due(factor int, least time.Duration) bool {
	cost := min(q.Took, max(q.tookBefore, plausibleCost))
	return time.Since(q.Ended) >= max(time.Duration(factor)*cost, least)
}
