// Package blame finds out by experiment whose fault a failed statement is. Error codes cannot tell:
// a trigger can raise any of them, and one code can mean a revoked grant or one row that a policy refuses.
//
//  1. A statement that fails for a batch is run for no row, as a control. If that fails too, the database is at fault.
//  2. Otherwise the batch is halved, until the rows that fail are alone ([Bisect]).
//  3. Such a row is set aside and tried again. It is charged only once it has failed three times,
//     both before and after another row passed ([Docket]).
package blame

import (
	"context"
	"errors"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/conn"
)

// maxLoneFailures ends a run in which every item fails, as with a broken trigger.
const maxLoneFailures = 32

// Statement is something that is done for a batch of items.
type Statement[T any] struct {
	// Try runs it. limit is the time that it may take, or 0 if it may take as long as it needs.
	Try func(batch []T, limit time.Duration) error
	// Control runs it for no item, and changes nothing.
	Control func() error
	Size    *Size
}

// Failure is an item for which the statement failed when it was alone.
type Failure[T any] struct {
	Item T
	Err  error
	// Since is when a batch with the item was first refused. It means nothing if the item only ran out of time.
	Since time.Time
}

// Outcome names the items that did not pass.
type Outcome[T any] struct {
	Failed []Failure[T]
	// Untried were left out, because all the items before them failed.
	Untried []T
}

// Bisect runs a statement for all the items, in batches as large as work. It returns an error only if no item is at fault.
func Bisect[T any](ctx context.Context, items []T, st Statement[T]) (out Outcome[T], err error) {
	sizeBefore := st.Size.rows()
	var since time.Time
	// suspect counts the items at the head that were in the batch which failed at since.
	suspect, loneFailures := 0, 0
	for len(items) > 0 && loneFailures < maxLoneFailures {
		n, began := min(len(items), st.Size.rows()), time.Now()
		tryErr := st.Try(items[:n], st.Size.limit(n))
		if tryErr == nil {
			st.Size.passed(n, time.Since(began))
			items, suspect, loneFailures = items[n:], suspect-n, 0
			continue
		}
		took := time.Since(began)
		if ctx.Err() != nil || errors.Is(tryErr, conn.ErrNotBegun) {
			return out, tryErr
		}
		if err := st.Control(); err != nil {
			return out, err
		}
		timedOut := errors.Is(tryErr, conn.ErrTimedOut)
		if suspect <= 0 && !timedOut {
			since, suspect = time.Now(), n
		}
		if n > 1 {
			st.Size.failed(n, took, timedOut)
			continue
		}
		st.Size.restore(sizeBefore) // it was not the size that failed
		out.Failed = append(out.Failed, Failure[T]{Item: items[0], Err: tryErr, Since: since})
		items, suspect, loneFailures = items[1:], suspect-1, loneFailures+1
	}
	out.Untried = items
	return out, nil
}
