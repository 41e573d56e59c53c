package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/lastcall/lastcall"
)

const (
	maxWorkers   = 100_000
	maxBatchSize = 10_000
)

// Config describes a task. Name, Source and one of the two handlers are required.
type Config[T any] struct {
	// Name identifies the task. Durable sources keep its state under this name, so keep it stable.
	Name   string
	Source Source[T]

	// Handle works on one item. It runs on up to Workers goroutines at once.
	Handle func(context.Context, Item[T]) error
	// HandleBatch works on up to BatchSize items; it never waits for a batch to fill. A [BatchError]
	// gives an outcome per item. Any other error applies to all, except that no item dies of a
	// shared error before it has been tried in a batch of its own.
	HandleBatch func(context.Context, []Item[T]) error

	// Workers is the number of handlers that may run at once. The default is 1.
	Workers int
	// BatchSize is for HandleBatch. The default is 100.
	BatchSize int
	// Timeout bounds one call of the handler; running out costs an attempt. By default there is none.
	Timeout time.Duration
	// Attempts is how often an item may fail before it is dead. The default is 20; for [Poll], whose
	// cycle waits for the retries, it is 3; for [Every], 1.
	Attempts int
	// Backoff is the wait between attempts.
	Backoff Backoff
	// Rate bounds the items started per second in this process. By default there is no bound.
	Rate float64
	// PollInterval is the longest pause between two looks at an idle source. The default is 100 ms.
	PollInterval time.Duration
	// UntilEmpty makes the task a job that ends when nothing is running, waiting to retry or
	// pending, dead items aside. Dead items that are left make the run a failure.
	UntilEmpty bool
}

// Backoff is a wait that starts at Min and doubles with each failure up to Max, plus up to a
// quarter of jitter within Max. The defaults are 1 s and 10 minutes.
type Backoff struct {
	Min, Max time.Duration
}

func (b Backoff) after(attempt int) time.Duration {
	d := float64(b.Min) * math.Pow(2, float64(attempt-1)) * (1 + rand.Float64()/4)
	if d >= float64(b.Max) {
		return b.Max
	}
	return time.Duration(d)
}

func (c Config[T]) validate() error {
	var faults []error
	check := func(bad bool, field, format string, args ...any) {
		if bad {
			faults = append(faults, &lastcall.ConfigError{Field: field, Problem: fmt.Sprintf(format, args...)})
		}
	}
	const negative = "%v is negative; leave it out for the default"
	check(c.Name == "", "Name", "a task needs a name")
	check(c.Source == nil, "Source", "a task needs a source, such as sqltable.New or task.Poll")
	check((c.Handle == nil) == (c.HandleBatch == nil), "Handle", "give exactly one of Handle and HandleBatch")
	check(c.Workers < 0 || c.Workers > maxWorkers, "Workers", "%d is not between 1 and %d", c.Workers, maxWorkers)
	check(c.BatchSize < 0 || c.BatchSize > maxBatchSize, "BatchSize", "%d is not between 1 and %d", c.BatchSize, maxBatchSize)
	check(c.BatchSize > 1 && c.HandleBatch == nil, "BatchSize", "it needs HandleBatch in place of Handle")
	check(c.Timeout < 0, "Timeout", negative, c.Timeout)
	check(c.Attempts < 0, "Attempts", negative, c.Attempts)
	check(c.Backoff.Min < 0, "Backoff.Min", negative, c.Backoff.Min)
	check(c.Backoff.Max < 0, "Backoff.Max", negative, c.Backoff.Max)
	check(c.Backoff.Max > 0 && c.Backoff.Max < c.Backoff.Min, "Backoff.Max", "%v is less than the minimum of %v", c.Backoff.Max, c.Backoff.Min)
	check(!(c.Rate >= 0), "Rate", "%v is not a positive number of items per second", c.Rate)
	check(c.PollInterval < 0, "PollInterval", negative, c.PollInterval)
	return errors.Join(faults...)
}

func (c Config[T]) withDefaults() Config[T] {
	attempts := 20
	if s, ok := c.Source.(interface{ defaultAttempts() int }); ok {
		attempts = s.defaultAttempts()
	}
	c.Attempts = cmp.Or(c.Attempts, attempts)
	c.Workers = cmp.Or(c.Workers, 1)
	c.BatchSize = cmp.Or(c.BatchSize, 100)
	if c.HandleBatch == nil {
		c.BatchSize = 1
	}
	c.Backoff.Min = cmp.Or(c.Backoff.Min, min(time.Second, cmp.Or(c.Backoff.Max, time.Second)))
	c.Backoff.Max = cmp.Or(c.Backoff.Max, max(10*time.Minute, c.Backoff.Min))
	c.PollInterval = cmp.Or(c.PollInterval, 100*time.Millisecond)
	return c
}
