package blame

import (
	"sync"
	"time"
)

const (
	// minBatchTime is the least time that a batch gets, however short the lease is.
	minBatchTime = 3 * time.Second
	// After a failure the size stays down for holdFactor times as long as the failure took, so that trying again wastes little.
	holdFactor = 10
	maxHold    = 30 * time.Second
)

// Size remembers how many rows a statement can take at once. It is safe for concurrent use.
type Size struct {
	max      int
	baseTime time.Duration

	mu sync.Mutex
	n  int
	// heldUntil is when n may grow again.
	heldUntil time.Time
	// oneRow is what the last batch of one row took. Some statements are slow however few rows they have.
	oneRow time.Duration
}

// NewSize returns a Size of up to most rows. A batch gets a third of the lease, so that its rows are still ours if it fails.
func NewSize(most int, lease time.Duration) *Size {
	return &Size{max: most, n: most, baseTime: max(lease/3, minBatchTime)}
}

func (s *Size) rows() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.n
}

// limit returns the time that a batch gets. One row gets what it needs, because slowness is not an error.
func (s *Size) limit(n int) time.Duration {
	if n == 1 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.batchTime()
}

func (s *Size) batchTime() time.Duration { return max(s.baseTime, 4*s.oneRow) }

// passed doubles the size if twice the batch would still be in time.
func (s *Size) passed(n int, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n == 1 {
		s.oneRow = took
	}
	if n >= s.n && 3*took < s.batchTime() && !time.Now().Before(s.heldUntil) {
		s.n = min(2*n, s.max)
	}
}

// failed halves the size. After running out of time it starts from one row, since halving would run out again and again.
func (s *Size) failed(n int, took time.Duration, timedOut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if timedOut {
		s.n, s.heldUntil = 1, time.Time{}
	} else {
		s.n, s.heldUntil = n/2, time.Now().Add(min(holdFactor*took, maxHold))
	}
}

func (s *Size) restore(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.n, s.heldUntil = n, time.Time{}
}
