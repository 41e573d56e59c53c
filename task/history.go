package task

import (
	"time"

	"github.com/lastcall/lastcall/task/internal/recent"
)

// history counts attempts and keeps delays for a source that may do neither, so that a failing item cannot spin.
type history[T any] struct {
	// sourceCounts says that the source is an [Inspector]. It can give dead items fresh attempts, so its count is the true one.
	sourceCounts bool
	items        recent.Map[pastResults]
}

type pastResults struct {
	failures int
	due      time.Time
}

// recall corrects the attempt of a job that was just claimed, and returns how much too early it came.
func (h *history[T]) recall(j *job[T], now time.Time) (early time.Duration) {
	if !h.keeps(j) {
		return 0
	}
	past, known := h.items.Get(j.identity())
	if !known {
		return 0
	}
	j.Item.Attempt = max(j.Item.Attempt, past.failures+1)
	j.retry = j.Item.Attempt > 1
	return max(past.due.Sub(now), 0)
}

// note remembers a result that is on its way to the source.
func (h *history[T]) note(j *job[T], result Result, now time.Time) {
	switch {
	case !h.keeps(j):
	case result.Outcome == Retry:
		h.items.Set(j.identity(), pastResults{j.Item.Attempt, now.Add(result.Delay)})
	case result.Outcome == HandedBack:
		h.items.Set(j.identity(), pastResults{j.Item.Attempt - 1, now.Add(result.Delay)})
	case result.Outcome == Done, result.Outcome == Dead:
		h.items.Delete(j.identity())
	}
}

func (h *history[T]) keeps(j *job[T]) bool {
	trusted := h.sourceCounts && j.counted
	return !trusted && !j.volatile && j.identity() != ""
}
