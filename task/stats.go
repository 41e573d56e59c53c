package task

import (
	"slices"
	"time"

	"github.com/lastcall/lastcall"
)

// Stats describes a task in this process. Counts run from the start, and rise once the source has recorded the outcome.
type Stats struct {
	Name    string `json:"name"`
	Workers int    `json:"workers"`
	Paused  bool   `json:"paused"`
	// Throttled says that nearly everything fails, so attempts are being slowed.
	Throttled bool `json:"throttled"`

	// InFlight counts the items in handlers, and Queued those claimed ahead.
	InFlight int `json:"in_flight"`
	Queued   int `json:"queued"`
	// Stuck counts the handlers that ignore their cancelled context.
	Stuck int `json:"stuck"`

	Done       int64 `json:"done"`
	Retried    int64 `json:"retried"`
	Dead       int64 `json:"dead"`
	HandedBack int64 `json:"handed_back"`

	// LastError is the latest failure of an item.
	LastError string `json:"last_error,omitempty"`
	// Outage is the source's error while it cannot be reached.
	Outage string `json:"outage,omitempty"`

	// Durations are those of the handler's calls.
	Durations Histogram `json:"durations"`
}

// Histogram is a distribution of durations.
type Histogram struct {
	Count   uint64            `json:"count"`
	Sum     lastcall.Duration `json:"sum_seconds"`
	Buckets []Bucket          `json:"buckets"`
}

// Bucket counts all the durations of a [Histogram] up to a bound, those of smaller buckets included.
type Bucket struct {
	UpTo  lastcall.Duration `json:"up_to_seconds"`
	Count uint64            `json:"count"`
}

func newHistogram() (h Histogram) {
	for _, ms := range []int{1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000} {
		h.Buckets = append(h.Buckets, Bucket{UpTo: lastcall.Duration(time.Duration(ms) * time.Millisecond)})
	}
	return h
}

func (h *Histogram) observe(d time.Duration) {
	h.Count++
	h.Sum += lastcall.Duration(d)
	for i := len(h.Buckets) - 1; i >= 0 && lastcall.Duration(d) <= h.Buckets[i].UpTo; i-- {
		h.Buckets[i].Count++
	}
}

// Stats returns the task's figures without asking the source.
func (t *Task) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := t.stats
	stats.Durations.Buckets = slices.Clone(stats.Durations.Buckets)
	if t.engine != nil {
		t.engine.fillStats(&stats)
	}
	return stats
}

func (e *engine[T]) fillStats(s *Stats) {
	s.Queued = len(e.queue)
	s.Throttled = e.fresh.throttled() || e.retries.throttled()
	for _, w := range e.workers {
		s.InFlight += len(w.jobs)
		if w.stuck {
			s.Stuck++
		}
	}
	if e.settleOutage != nil {
		s.Outage = e.settleOutage.Error()
	} else if e.claimOutage != nil {
		s.Outage = e.claimOutage.Error()
	}
}
