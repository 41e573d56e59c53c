// Package fault collects what is wrong with a config, so that all of it is
// reported at once.
package fault

import (
	"errors"
	"fmt"

	"github.com/lastcall/lastcall"
)

// New returns a [*lastcall.ConfigError] about field. The text says what is
// wrong and how to mend it.
func New(field, format string, args ...any) error {
	return &lastcall.ConfigError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// A List collects faults in the order they are found. The zero value is empty.
type List []error

// Add records a fault in field.
func (l *List) Add(field, format string, args ...any) {
	*l = append(*l, New(field, format, args...))
}

// AddIf records a fault in field if bad is true.
func (l *List) AddIf(bad bool, field, format string, args ...any) {
	if bad {
		l.Add(field, format, args...)
	}
}

// Check records err, unless it is nil, as a fault in field. It reports whether
// the field is sound.
func (l *List) Check(field string, err error) bool {
	l.AddIf(err != nil, field, "%v", err)
	return err == nil
}

// Err returns the faults joined, or nil if there are none.
func (l *List) Err() error { return errors.Join(*l...) }

// All returns every [*lastcall.ConfigError] that err holds, however they are
// joined or wrapped.
func All(err error) (found []*lastcall.ConfigError) {
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case *lastcall.ConfigError:
		return []*lastcall.ConfigError{e}
	case interface{ Unwrap() error }:
		return All(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			found = append(found, All(inner)...)
		}
	}
	return found
}
