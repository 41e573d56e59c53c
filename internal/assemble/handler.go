package assemble

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/task"
)

type handler[T any] = func(context.Context, task.Item[T]) error

type batchHandler[T any] = func(context.Context, []task.Item[T]) error

// then makes cfg run next, or nextBatch, for the items that its handler delivered. The
// timeout then covers delivery alone: a wait for the database must not fail an
// item that the receiver already has.
func then[T any](cfg *task.Config[T], next handler[T], nextBatch batchHandler[T]) {
	timeout, one, many := cfg.Timeout, cfg.Handle, cfg.HandleBatch
	cfg.Timeout = 0
	if one != nil {
		cfg.Handle = func(ctx context.Context, item task.Item[T]) error {
			if err := within(ctx, timeout, func(ctx context.Context) error { return one(ctx, item) }); err != nil {
				return err
			}
			return next(ctx, item)
		}
		return
	}
	cfg.HandleBatch = func(ctx context.Context, items []task.Item[T]) error {
		err := within(ctx, timeout, func(ctx context.Context) error { return many(ctx, items) })
		failed, perItem := errors.AsType[task.BatchError](err)
		if err != nil && !perItem {
			return err
		}
		return withRest(ctx, items, failed, nextBatch)
	}
}

func within(ctx context.Context, timeout time.Duration, deliver func(context.Context) error) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v: %w", timeout, context.DeadlineExceeded))
		defer cancel()
	}
	return deliver(ctx)
}

// withRest handles the items that have not already failed, and adds to the failures.
func withRest[T any](ctx context.Context, items []task.Item[T], failed task.BatchError, handle batchHandler[T]) error {
	var rest []task.Item[T]
	var places []int
	for i, item := range items {
		if failed[i] == nil {
			rest, places = append(rest, item), append(places, i)
		}
	}
	err := handle(ctx, rest)
	if len(rest) == len(items) {
		return err
	}
	perItem, named := errors.AsType[task.BatchError](err)
	for n, i := range places {
		if cause := perItem[n]; cause != nil {
			failed[i] = cause
		} else if !named && err != nil {
			failed[i] = err
		}
	}
	return failed
}

// oneByOne makes a handler that gives each item of a batch a call of its own.
func oneByOne[T any](handle handler[T]) batchHandler[T] {
	return func(ctx context.Context, items []task.Item[T]) error {
		failed := task.BatchError{}
		for i, item := range items {
			if err := handle(ctx, item); err != nil {
				failed[i] = err
			}
		}
		if len(failed) == 0 {
			return nil
		}
		return failed
	}
}

// deliverTo gives cfg the handler of d that suits its batch size.
func deliverTo[T any](cfg *task.Config[T], d *destination.Destination[T]) {
	if cfg.BatchSize > 0 {
		cfg.HandleBatch = d.HandleBatch
	} else {
		cfg.Handle = d.Handle
	}
}
