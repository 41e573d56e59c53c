package pool

import "sync"

// mutex stands back for a microsecond or two when it finds the lock taken.
//
// The pool holds its lock for nanoseconds. Under contention a plain sync.Mutex
// soon parks a goroutine, after which most unlocks have to wake one. Standing
// back lets the holder take several turns with the lock in its own cache, and
// at least halves the cost of a job when many goroutines submit. Without it the
// benchmark's pool scenario misses its target.
type mutex struct{ sync.Mutex }

func (m *mutex) Lock() {
	for range 8 {
		if m.TryLock() {
			return
		}
		for range 4096 {
			// Counted, not timed: the clock stands still under testing/synctest.
		}
	}
	m.Mutex.Lock()
}
