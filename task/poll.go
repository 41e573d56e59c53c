package task

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
)

// Poll makes a source of any function. It works in cycles: fetch, split among the workers,
// wait until every item is done or dead, fetch again. An empty fetch waits up to
// [Config.PollInterval]; an error is an outage, tried again with a backoff.
//
// A stop cancels the context of fetch and finishes everything it returned. Items live only in
// memory: a crash loses them unless fetch would return them again. An item's Key is its
// number in this run.
func Poll[T any](fetch func(context.Context) ([]T, error)) Source[T] { return pollSource[T](fetch) }

type pollSource[T any] func(context.Context) ([]T, error)

func (pollSource[T]) defaultAttempts() int { return 3 }

func (fetch pollSource[T]) Open(context.Context, OpenOptions) (Session[T], error) {
	if fetch == nil {
		return nil, &lastcall.ConfigError{Field: "Source", Problem: "task.Poll needs a function"}
	}
	return &cycles[T]{next: func(ctx context.Context) ([]T, time.Duration, error) {
		values, err := fetch(ctx)
		return values, 0, err
	}}, nil
}

// Every makes a source of ticks: one at the start, then one each d. Ticks never overlap; those
// that fall due while one is running collapse into one. An item's Value is the time of its tick.
func Every(d time.Duration) Source[time.Time] { return tickSource(d) }

type tickSource time.Duration

func (tickSource) defaultAttempts() int { return 1 }

func (s tickSource) Open(context.Context, OpenOptions) (Session[time.Time], error) {
	every := time.Duration(s)
	if every <= 0 {
		return nil, &lastcall.ConfigError{Field: "Source", Problem: fmt.Sprintf("task.Every needs a positive interval, not %v", every)}
	}
	var due time.Time
	return &cycles[time.Time]{next: func(context.Context) ([]time.Time, time.Duration, error) {
		now := time.Now()
		if due.IsZero() {
			due = now
		}
		if now.Before(due) {
			return nil, due.Sub(now), nil
		}
		due = now.Add(every - now.Sub(due)%every)
		return []time.Time{now}, 0, nil
	}}, nil
}

// cycles is a session that asks next for more only when all it gave has been settled.
type cycles[T any] struct {
	// next returns a cycle's values, or how long until there will be some.
	next        func(context.Context) ([]T, time.Duration, error)
	fetched     int
	empty       bool // the last fetch found nothing
	outstanding atomic.Int64
}

func (c *cycles[T]) Claim(ctx context.Context, demand Demand) (Claimed[T], error) {
	if c.outstanding.Load() > 0 {
		return Claimed[T]{Wait: time.Hour}, nil // settling wakes the task
	}
	if demand.Verify && c.empty {
		return Claimed[T]{Drained: true}, nil
	}
	values, wait, err := c.next(ctx)
	claimed := Claimed[T]{Volatile: true, Wait: wait, Drained: len(values) == 0 && wait == 0 && err == nil}
	c.empty = claimed.Drained
	for _, value := range values {
		c.fetched++
		item := Item[T]{Value: value, ID: rand.Text(), Key: strconv.Itoa(c.fetched), Attempt: 1}
		claimed.Deliveries = append(claimed.Deliveries, Delivery[T]{Item: item})
	}
	c.outstanding.Add(int64(len(values)))
	return claimed, err
}

func (c *cycles[T]) Settle(_ context.Context, results []Result) error {
	c.outstanding.Add(-int64(len(results)))
	return nil
}

func (c *cycles[T]) Close(context.Context) error { return nil }
