package task

import (
	"context"
	"slices"
	"sync"
)

// board is what a Task shares with each of its runs.
type board struct {
	wake bell

	// mu is the task's lock. It guards the fields below and the state of every part of the current run,
	// so that a job passes from one part to the next in one step.
	mu      sync.Mutex
	stats   Stats
	current *controls // It is nil unless a session is open.
}

// changePause calls change with the lock, and then has the run follow the two kinds of pause.
func (b *board) changePause(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.stats.Paused = b.stats.PausedHere || b.stats.FleetPause != nil
	if !b.stats.Paused {
		b.wake.ring()
	} else if b.current != nil {
		b.current.pause()
	}
}

func (b *board) currentStats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := b.stats
	stats.Durations.Buckets = slices.Clone(stats.Durations.Buckets)
	if stats.FleetPause != nil {
		stats.FleetPause = new(*stats.FleetPause)
	}
	if b.current != nil {
		b.current.fillStats(&stats)
	}
	return stats
}

// controls are what a Task needs of its current run. The functions are called with the task's lock.
type controls struct {
	session    closer
	pause      func()
	setWorkers func(int)
	fillStats  func(*Stats)
}

// closer is what every Session has, whatever its item type.
type closer interface{ Close(context.Context) error }
