package task

import (
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

const (
	superviseEvery = 500 * time.Millisecond
	// hoardLimit is how long an item may wait behind busy workers before it goes back for other processes to take.
	hoardLimit = 2 * time.Second
)

// supervise notices what no event announces: handlers that hang, and work that has turned slow.
func (e *engine[T]) supervise() {
	for {
		select {
		case <-time.After(scope.UntilBeat(superviseEvery)):
		case <-e.settling.Done():
			return
		}
		now := time.Now()
		e.mu.Lock()
		e.relieveSettlers(now)
		if len(e.queue) > 0 && e.busy == e.cfg.Workers && !e.queue[0].single && now.Sub(e.queue[0].claimed) > hoardLimit {
			e.meter, e.retryMeter = meter{}, meter{}
			e.handBackQueue()
		}
		stuck := e.newlyStuck(now)
		e.mu.Unlock()
		signal(e.room)

		if len(stuck) > 0 {
			stacks := scope.CaptureStacks()
			for _, open := range stuck {
				e.scope.Logger.Warn("handler is stuck: it ignores its cancelled context",
					"item", open.ID, "age", now.Sub(open.Began).Round(time.Millisecond), "stack", stacks.Lane(open.Lane))
			}
		}
		e.failures.flush()
	}
}

// newlyStuck marks the workers whose context had already ended at the previous look.
func (e *engine[T]) newlyStuck(now time.Time) (stuck []scope.Open) {
	for _, w := range e.workers {
		if w.call == nil || w.stuck {
			continue
		}
		if w.cancelled {
			w.stuck = true
			stuck = append(stuck, scope.Open{ID: w.jobs[0].Item.Key, Began: w.began, Lane: w.lane})
		}
		w.cancelled = w.call.Err() != nil || (e.cfg.Timeout > 0 && now.Sub(w.began) > e.cfg.Timeout)
	}
	return stuck
}
