package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

type retryError struct {
	error
	after time.Duration
}

func (e retryError) Unwrap() error { return e.error }

type handBackError struct{ error }

func (e handBackError) Unwrap() error { return e.error }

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

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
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
