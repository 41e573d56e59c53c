package task

import (
	"sync"
	"time"
)

// alarm calls a function at the earliest time that it was set for. The function, like the methods, runs under the task's lock.
type alarm struct {
	mu   *sync.Mutex
	ring func()

	timer *time.Timer
	at    time.Time // It is zero unless the alarm is set.
}

func (a *alarm) set(at time.Time) {
	if !a.at.IsZero() && !at.Before(a.at) {
		return
	}
	a.stop()
	a.at = at
	a.timer = time.AfterFunc(time.Until(at), func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.at.Equal(at) {
			a.at = time.Time{}
			a.ring()
		}
	})
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.at = time.Time{}
}
