package task

import (
	"time"

	"github.com/lastcall/lastcall/task/internal/health"
	"github.com/lastcall/lastcall/task/internal/pace"
)

// lane is what the task knows of one partition. A source with no partitions has a single lane.
type lane struct {
	name        string
	destination health.Destination
	pacer       pace.Pacer
	// queued counts its items in the queue, and running its calls.
	queued, running int

	// slowCalls counts its slow calls in a row, and lastSlow is when the latest was seen.
	slowCalls int
	lastSlow  time.Time
	// impaired says that it is slow or down, and is counted as such by [lanes].
	impaired bool
	// probedRepeat says that a probe had to take an item that had failed before.
	probedRepeat bool
}

const (
	// A call is slow if it takes over verySlowCall. While other calls take under quickCall, two in a row over slowCall are too.
	verySlowCall = time.Second
	slowCall     = 250 * time.Millisecond
	quickCall    = 50 * time.Millisecond
	// slownessLasts is how long a lane with no calls is remembered as slow, and how long a quick call counts as recent.
	slownessLasts = 10 * time.Minute
)

func (l *lane) slow() bool { return l.slowCalls >= 2 }

// timed counts a call that took so long, or has so far. Calls that overlap count as one, since one hiccup slows them all.
func (l *lane) timed(now time.Time, took time.Duration, othersAreQuick bool) {
	switch {
	case took > verySlowCall:
		l.slowCalls, l.lastSlow = 2, now
	case took <= slowCall || !othersAreQuick:
		l.slowCalls = 0
	case l.slowCalls == 0 || !now.Add(-took).Before(l.lastSlow):
		l.slowCalls, l.lastSlow = min(l.slowCalls+1, 2), now
	}
}

// wait returns how long the lane's next call must wait for its rate or its destination, or zero.
func (l *lane) wait(now time.Time) time.Duration {
	return max(l.pacer.Wait(now), l.destination.Wait(now))
}

func (l *lane) hasWork() bool { return l.queued > 0 || l.running > 0 }

// forgettable reports whether a new lane would do as well.
func (l *lane) forgettable(now time.Time) bool {
	wasSlow := l.slowCalls > 0 && now.Sub(l.lastSlow) < slownessLasts
	return !l.hasWork() && !wasSlow && l.wait(now) == 0 && l.destination.Forgettable(now)
}
