// Package pace measures and limits how fast a task works. Its types are plain values that are told the time.
// None is safe for concurrent use.
package pace

import "time"

// Horizon is how far ahead, in handling time, a task claims. It hides the round trip to the
// source, and is short enough to leave slow work to other processes.
const Horizon = 100 * time.Millisecond

// MaxAhead bounds the items that a task holds beyond the running ones.
const MaxAhead = 4000

// Meter measures how fast items are handled.
type Meter struct {
	perItem           float64 // a moving average, in nanoseconds
	since             time.Time
	current, previous int // the items handled in this horizon and the one before
}

func (m *Meter) roll(now time.Time) {
	if age := now.Sub(m.since); age > 2*Horizon {
		m.since, m.current, m.previous = now, 0, 0
	} else if age > Horizon {
		m.since, m.current, m.previous = now, 0, m.current
	}
}

// Observe counts one call of the handler.
func (m *Meter) Observe(now time.Time, took time.Duration, items int) {
	m.roll(now)
	m.current += items
	sample := max(float64(took)/float64(items), 1)
	if m.perItem == 0 {
		m.perItem = sample
	}
	m.perItem += (sample - m.perItem) / 16
}

// Ahead is how many items to hold beyond the running ones: what the workers could handle within the horizon.
// It is at most three times what they lately did handle, so that one quick call does not claim thousands.
func (m *Meter) Ahead(now time.Time, workers int) int {
	if m.perItem == 0 {
		return 0
	}
	m.roll(now)
	capacity := float64(Horizon) * float64(workers) / m.perItem
	return int(min(capacity, float64(3*(m.current+m.previous)), MaxAhead))
}

// TimeFor estimates how long the workers need for so many items.
func (m *Meter) TimeFor(items, workers int) time.Duration {
	return time.Duration(float64(items) * m.perItem / float64(workers))
}
