package lastcall

import (
	"context"
	"errors"
	"reflect"
	"slices"
)

var (
	// ErrConfig marks a fault in a configuration. The error of [App.Run] wraps it for exit code 2.
	ErrConfig = errors.New("bad configuration")

	// ErrCutOff marks work that was cut off or abandoned. The error of [App.Run] wraps it for
	// exit code 3, that is, only when nothing also failed. A service may return it, wrapped,
	// to say that it stopped only by force.
	ErrCutOff = errors.New("work was cut off")
)

// ConfigError is a fault in one field of a config struct. It matches [ErrConfig].
type ConfigError struct {
	// Field is the Go name of the field, such as "Budget" or "Backoff.Min".
	Field string
	// Problem says what is wrong and how to mend it.
	Problem string
}

func (e *ConfigError) Error() string { return e.Field + ": " + e.Problem }

// Is reports whether target is [ErrConfig].
func (e *ConfigError) Is(target error) bool { return target == ErrConfig }

// verdict turns what went wrong in a run into its exit code and its error.
func verdict(faults []error) (int, error) {
	code := 0
	for _, err := range faults {
		switch {
		case errors.Is(err, ErrConfig):
			code = 2
		case !errors.Is(err, ErrCutOff) && code != 2:
			code = 1
		case code == 0:
			code = 3
		}
	}
	joined := make([]error, len(faults))
	for i, err := range faults {
		if code != 3 && errors.Is(err, ErrCutOff) && !errors.Is(err, ErrConfig) {
			err = errors.New(err.Error()) // a failure outranks it, so errors.Is must not find it
		}
		joined[i] = err
	}
	return code, errors.Join(joined...)
}

var joinType = reflect.TypeOf(errors.Join(context.Canceled))

// onlyCancelled reports whether err tells of a cancellation and nothing else. The parts of an
// [errors.Join] are separate errors, as in Join(ctx.Err(), w.Flush()); several %w describe one.
func onlyCancelled(err error) bool {
	for e := err; e != nil; e = errors.Unwrap(e) {
		if joined, ok := e.(interface{ Unwrap() []error }); ok && reflect.TypeOf(e) == joinType {
			return !slices.ContainsFunc(joined.Unwrap(), func(part error) bool { return !onlyCancelled(part) })
		}
	}
	return errors.Is(err, context.Canceled)
}
