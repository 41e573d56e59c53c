package conn

import (
	"sync"
	"time"
)

// running has the calls that are under way. It is safe for concurrent use.
type running struct {
	mu    sync.Mutex
	began map[*time.Time]struct{}
}

// add notes a call, until done is called.
func (r *running) add(began time.Time) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.began == nil {
		r.began = map[*time.Time]struct{}{}
	}
	r.began[&began] = struct{}{}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.began, &began)
	}
}

func (r *running) longest() (longest time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for began := range r.began {
		longest = max(longest, time.Since(*began))
	}
	return longest
}
