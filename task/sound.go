package task

import (
	"errors"
	"fmt"

	"github.com/lastcall/lastcall/internal/scope"
)

// guard calls users' code. A panic comes back as an error, and the error is safe to use.
func guard(do func() error) error { return sound(scope.Catch(do)) }

// neverReturned is in no error's chain, so a search for it visits all of the chain.
type neverReturned struct{ error }

// sound returns err, unless its own methods panic, as those of a nil pointer do. Then it returns an error that says so.
func sound(err error) error {
	if err == nil {
		return nil
	}
	broken := scope.Catch(func() error {
		_, _, _ = err.Error(), errors.Is(err, neverReturned{}), has[neverReturned](err)
		return nil
	})
	if broken != nil {
		return fmt.Errorf("the returned error, a %T, is or wraps a nil pointer or is otherwise broken; for success return a plain nil: %w", err, broken)
	}
	return err
}
