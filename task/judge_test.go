package task

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
)

func TestJudge(t *testing.T) {
	const s = time.Second
	failed := errors.New("failed")
	r := rules{attempts: 5, backoff: Backoff{Min: s, Max: 6 * s}}
	for _, c := range []struct {
		name    string
		facts   facts
		outcome Outcome
		delay   time.Duration
	}{
		{"success", facts{attempt: 1}, Done, 0},
		{"success in spite of the stop", facts{attempt: 1, interrupted: true}, Done, 0},
		{"an error after the source recorded it", facts{err: Permanent(failed), settled: true}, Done, 0},
		{"a first failure", facts{err: failed, attempt: 1}, Retry, s},
		{"the backoff doubles", facts{err: failed, attempt: 3}, Retry, 4 * s},
		{"jitter adds up to a quarter", facts{err: failed, attempt: 3, jitter: 1}, Retry, 5 * s},
		{"the backoff is capped", facts{err: failed, attempt: 4, jitter: 1}, Retry, 6 * s},
		{"a wait of its own", facts{err: RetryAfter(time.Hour, failed), attempt: 1}, Retry, time.Hour},
		{"the last attempt", facts{err: failed, attempt: 5}, Dead, 0},
		{"the last attempt, with a wait of its own", facts{err: RetryAfter(s, nil), attempt: 5}, Dead, 0},
		{"a wrapped permanent error", facts{err: fmt.Errorf("x: %w", Permanent(failed)), attempt: 1}, Dead, 0},
		{"an item that cannot be read", facts{err: HandBack(failed), attempt: 1, unusable: true}, Dead, 0},
		{"a hand-back", facts{err: HandBack(failed), attempt: 5}, HandedBack, handBackDelay},
		{"an interruption", facts{err: Permanent(failed), attempt: 5, interrupted: true}, HandedBack, 0},
		{"a fault in the config", facts{err: Permanent(lastcall.ErrConfig), attempt: 5}, HandedBack, 0},
		{"a shortage in this process", facts{err: Permanent(failed), attempt: 5, shortage: true}, HandedBack, handBackDelay},
		{"an outage", facts{err: failed, attempt: 5, excused: true, wait: 7 * s}, HandedBack, 7 * s},
		{"a permanent error in an outage", facts{err: Permanent(failed), attempt: 1, excused: true}, Dead, 0},
		{"a refusal that counts", facts{err: RateLimited(time.Hour, nil), attempt: 1}, Retry, time.Hour},
		{"a refusal that counts and names no wait", facts{err: RateLimited(0, nil), attempt: 2}, Retry, 2 * s},
		{"a batch's error", facts{err: failed, attempt: 1, shared: true}, Retry, s},
		{"a batch's error at the last attempt", facts{err: failed, attempt: 5, shared: true}, trySingly, 0},
		{"a batch's permanent error", facts{err: Permanent(failed), attempt: 1, shared: true}, trySingly, 0},
	} {
		got := r.judge(c.facts)
		if got.Outcome != c.outcome || got.Delay != c.delay || (got.Err == nil) != (c.outcome == Done) {
			t.Errorf("%s: got %+v, want outcome %d after %v", c.name, got, c.outcome, c.delay)
		}
	}
}

func TestABatchErrorOutOfRangeFailsTheWholeBatch(t *testing.T) {
	for _, index := range []int{-1, 2} {
		if perItem, whole := itemErrors(BatchError{index: errors.New("failed")}, 2); perItem != nil || whole == nil {
			t.Errorf("index %d: %v, %v", index, perItem, whole)
		}
	}
}
