package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// handBackDelay keeps an item that its handler hands back from spinning.
const handBackDelay = 250 * time.Millisecond

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

type retryError struct {
	error
	after time.Duration
}

func (e retryError) Unwrap() error { return e.error }

type handBackError struct{ error }

func (e handBackError) Unwrap() error { return e.error }

type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

type rateLimitError struct {
	error
	after time.Duration
}

func (e rateLimitError) Unwrap() error { return e.error }

type snoozeError struct{ after time.Duration }

func (e snoozeError) Error() string { return fmt.Sprintf("snoozed for %v", e.after) }

// Snooze says that the item is not ready yet. It runs again after d under the same id, with no attempt spent,
// nothing logged, and no bearing on outages. If d is not positive it is a quarter of a second.
// Its outcome is [HandedBack]. Nothing bounds how often an item snoozes.
func Snooze(d time.Duration) error {
	if d <= 0 {
		d = handBackDelay
	}
	return snoozeError{d}
}

// Permanent marks an error that no retry can mend: the item is dead at once. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// RetryAfter marks a failed attempt after which the item waits for d instead of the backoff. The error may be nil.
func RetryAfter(d time.Duration, err error) error {
	return retryError{cmp.Or(err, errors.New("retry requested")), max(d, 0)}
}

// HandBack returns the item to its source without spending an attempt: the trouble was not
// the item's or the receiver's. The error may be nil.
func HandBack(err error) error {
	return handBackError{cmp.Or(err, errors.New("handed back"))}
}

// Unavailable marks an error as the destination's, not the item's. Within [Config.OutageGrace] it costs no
// attempt, unless another item has succeeded since this item's previous call. With no grace it is an ordinary
// failure. Timeouts and failures to connect need no mark. Unavailable(nil) is nil.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return unavailableError{err}
}

// RateLimited says that the destination refused the call because there were too many. The item waits for d,
// or for the backoff if d is zero, and spends no attempt. When several items are refused the task waits too,
// and then finds the pace that the destination takes. The error may be nil.
func RateLimited(d time.Duration, err error) error {
	return rateLimitError{cmp.Or(err, errors.New("rate limited")), max(d, 0)}
}

func isPermanent(err error) bool { return has[permanentError](err) }

func isSnooze(err error) bool { return has[snoozeError](err) }

// has reports whether err or an error that it wraps is an E.
func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// BatchError gives the items of a batch their own outcomes, by index. An item with no entry succeeded.
type BatchError map[int]error

func (e BatchError) Error() string {
	failed := slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(i int) bool { return e[i] == nil })
	if len(failed) == 0 {
		return "no item of the batch failed"
	}
	return fmt.Sprintf("%d of the batch failed; item %d: %v", len(failed), failed[0], e[failed[0]])
}

// asBatchError finds a BatchError that is the whole of err. One joined with another error says nothing of the other items.
func asBatchError(err error) (BatchError, bool) {
	for err != nil {
		switch e := err.(type) { //nolint:errorlint // this is the unwrapping
		case BatchError:
			return e, true
		case interface{ Unwrap() []error }:
			if len(e.Unwrap()) != 1 {
				return nil, false
			}
			err = e.Unwrap()[0]
		default:
			err = errors.Unwrap(err)
		}
	}
	return nil, false
}
