package task

import (
	"time"

	"github.com/lastcall/lastcall/task/internal/pace"
)

// shortageLasts is how long after its latest sign a shortage is taken to be over.
const shortageLasts = 3 * time.Second

// admission says when the task's next call may start, and how many may run at once.
type admission struct {
	workers int
	rate    float64

	pacer  pace.Pacer
	window pace.Window

	// shortage is what this process last ran short of. It is nil once a call has got through.
	shortage                    error
	shortageSince, lastShortage time.Time
}

// usableWorkers is below the configured number for a while after a shortage.
func (a *admission) usableWorkers() int { return a.window.Of(a.workers) }

// wait returns how long the next call must wait, or zero.
func (a *admission) wait(now time.Time) time.Duration {
	wait := a.pacer.Wait(now)
	if a.shortage != nil && a.usableWorkers() == 1 { // Fewer workers cannot help, so time has to.
		wait = max(wait, a.lastShortage.Add(handBackDelay).Sub(now))
	}
	return wait
}

// started counts a call.
func (a *admission) started(now time.Time, items int) {
	if a.rate > 0 {
		a.pacer.Spend(now, items, a.rate)
	}
}

// ended counts a call that met the given shortage, or none, while so many others were running.
func (a *admission) ended(now time.Time, shortage error, others int) {
	if shortage == nil {
		a.shortage = nil
		a.window.Grow()
		return
	}
	if !a.isShort(now) {
		a.shortageSince = now
	}
	a.shortage, a.lastShortage = shortage, now
	a.window.Shrink(others)
}

func (a *admission) isShort(now time.Time) bool {
	return a.shortage != nil && now.Sub(a.lastShortage) < shortageLasts
}

func (a *admission) trouble(now time.Time) Stall {
	if !a.isShort(now) {
		return Stall{}
	}
	return Stall{Cause: StallHandlers, Since: a.shortageSince, Detail: a.shortage.Error()}
}
