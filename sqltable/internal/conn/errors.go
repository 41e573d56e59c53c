package conn

import "errors"

var (
	// ErrLost joins the error of a call whose connection was found dead. A commit may have happened.
	ErrLost = errors.New("the connection to the database was lost")
	// ErrTimedOut is the error of a call that ran out of time. A commit may have happened.
	ErrTimedOut = errors.New("no answer")
	// ErrNotBegun matches an error from logging in or beginning. Whatever its code, no row caused it.
	ErrNotBegun = errors.New("the work had not begun")
	// ErrWritesKept joins the error of a call with user code whose rollback left some of its writes.
	ErrWritesKept = errors.New("the rollback was incomplete")
	// ErrPoolBusy is the error of a call that got no connection because the process uses them all.
	ErrPoolBusy = errors.New("every connection of the pool is in use")
)

// notBegunError matches ErrNotBegun, and reads as its cause alone.
type notBegunError struct{ error }

func (e notBegunError) Unwrap() []error { return []error{e.error, ErrNotBegun} }
