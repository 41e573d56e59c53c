package pool

import (
	"errors"

	"github.com/lastcall/lastcall/internal/scope"
)

var (
	// ErrFull means that a pool with the Reject policy had no room. The job was not accepted.
	ErrFull = errors.New("pool is full")

	// ErrClosed means that the pool had left the Running state. The job was not accepted.
	ErrClosed = errors.New("pool no longer accepts jobs")

	// ErrAborted is the result of a future whose job never started because the
	// pool was aborted, and the cause of the running jobs' cancelled context.
	ErrAborted = errors.New("pool was aborted")

	errNilJob = errors.New("pool: the job's function is nil")
)

// PanicError is the error of a job that panicked.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // where it happened
}

func (e *PanicError) Error() string { return (*scope.PanicError)(e).Error() }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
