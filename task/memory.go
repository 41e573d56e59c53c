package task

import (
	"sync"
	"time"
)

// memory keeps jobs in this process until a delay is over. Its methods need the task's lock.
type memory[T any] struct {
	mu *sync.Mutex
	// due takes a job whose delay is over. It is called with the lock.
	due func(*job[T])

	timers map[*job[T]]*time.Timer
}

func (m *memory[T]) len() int { return len(m.timers) }

func (m *memory[T]) keep(j *job[T], delay time.Duration) {
	if m.timers == nil {
		m.timers = map[*job[T]]*time.Timer{}
	}
	m.timers[j] = time.AfterFunc(delay, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if _, kept := m.timers[j]; kept {
			delete(m.timers, j)
			m.due(j)
		}
	})
}

// takeAll returns every job early. Due is not called for them.
func (m *memory[T]) takeAll() (jobs []*job[T]) {
	for j, timer := range m.timers {
		timer.Stop()
		jobs = append(jobs, j)
	}
	clear(m.timers)
	return jobs
}
