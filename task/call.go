package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/task/internal/health"
)

// call is one call of the handler, with one item or a batch.
type call[T any] struct {
	jobs   []*job[T]
	began  time.Time
	lane   *lane
	health health.Call

	// The rest is set when the call has ended.
	ended time.Time
	// took is the handler's own time, without waits for the gate or the source.
	took time.Duration
	err  error
	// interrupted says that the stop or the loss of a lease cancelled the call, or kept it from starting.
	interrupted bool
	// lostLease says why a lease ended, if that is what interrupted it.
	lostLease error
	// shortage says what this process ran short of, if that is why the call failed.
	shortage error
}

var errTimedOut = errors.New("the handler timed out")

// handler is the user's function with its timeout, middleware and logger.
type handler[T any] struct {
	one         func(context.Context, Item[T]) error
	batch       func(context.Context, []Item[T]) error
	timeout     time.Duration
	middleware  []Middleware
	traceparent func(T) string
	log         *taskLog
}

// call returns a panic as an error.
func (h *handler[T]) call(ctx context.Context, jobs []*job[T]) error {
	ctx = h.log.context(ctx, jobs[0].callItem(), len(jobs))
	if h.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, h.timeout, errTimedOut)
		defer cancel()
	}
	var err error
	if len(h.middleware) == 0 {
		err = h.bare(ctx, jobs)
	} else {
		err = guard(func() error { return h.wrapped(ctx, jobs) })
	}
	if err != nil && errors.Is(context.Cause(ctx), errTimedOut) {
		return Unavailable(fmt.Errorf("timed out after %v: %w", h.timeout, err))
	}
	return err
}

func (h *handler[T]) wrapped(ctx context.Context, jobs []*job[T]) error {
	described := Call{Task: h.log.task, Items: make([]CallItem, len(jobs))}
	// Middleware may return while the handler still runs, and by then the task reuses its jobs.
	copies := make([]*job[T], len(jobs))
	for i, j := range jobs {
		described.Items[i], copies[i] = j.callItem(), &job[T]{Delivery: Delivery[T]{Item: j.Item}}
		if h.traceparent != nil {
			described.Items[i].Traceparent = h.traceparent(j.Item.Value)
		}
	}
	return through(ctx, h.middleware, described, func(ctx context.Context) error { return h.bare(ctx, copies) })
}

func (h *handler[T]) bare(ctx context.Context, jobs []*job[T]) error {
	return guard(func() error {
		if h.one != nil {
			return h.one(ctx, jobs[0].Item)
		}
		items := make([]Item[T], len(jobs))
		for i, j := range jobs {
			items[i] = j.Item
		}
		return h.batch(ctx, items)
	})
}
