package task

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/fault"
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
	// HandleBatch works on up to BatchSize items. A [BatchError]
	// gives an outcome per item. Any other error applies to all, except that no item dies of a
	// shared error before it has been tried in a batch of its own.
	HandleBatch func(context.Context, []Item[T]) error

	// Middleware wraps each call of the handler. The first is the outermost.
	Middleware []Middleware
	// Traceparent returns the W3C trace context that an item's producer stored with it, or "".
	// Middleware, such as that of package oteltask, finds it in [CallItem].
	Traceparent func(T) string
	// OnResult is told of each outcome once the source has recorded it, also of an item that died without a call.
	// For HandedBack, Err is the handler's error, or nil if the item was never started.
	//
	// It is called in order on one goroutine of its own, and holds up nothing: if it falls some 50,000 results
	// behind, results are dropped and the log says so, deaths last. When the task ends it has a second at
	// most to catch up, and then its context ends. After a crash the results it had not seen are not repeated.
	OnResult func(context.Context, Item[T], Result)

	// Workers is the number of handlers that may run at once. The default is 1.
	Workers int
	// BatchSize is for HandleBatch. The default is 100.
	BatchSize int
	// BatchWait is how long a batch may wait to fill. By default it starts with what the source has.
	BatchWait time.Duration
	// Timeout bounds one call of the handler; running out costs an attempt. By default there is none.
	Timeout time.Duration
	// Attempts is how often an item may fail before it is dead. The default is 20; for [Poll], whose
	// cycle waits for the retries, it is 3; for [Every], 1.
	Attempts int
	// Backoff is the wait between attempts.
	Backoff Backoff
	// Rate bounds the items started per second in this process. By default there is no bound.
	Rate float64
	// OutageGrace is how long the destination, the system that the handler calls, may be down before its
	// failures count again. Until then no item spends an attempt on the outage, and one call at a time
	// probes for its end. By default there is no grace. See [Unavailable].
	OutageGrace time.Duration
	// PartitionWorkers and PartitionRate are Workers and Rate for each partition of a source that has
	// partitions, such as a table's customers. The defaults are half of Workers, and no bound.
	PartitionWorkers int
	PartitionRate    float64
	// PollInterval is the longest pause between two looks at an idle source. The default is 100 ms.
	PollInterval time.Duration
	// UntilEmpty makes the task a job that ends when nothing is running, waiting to retry or
	// pending, dead items aside. Dead items that are left make the run a failure.
	UntilEmpty bool
	// FinishBacklog keeps the task claiming through a stop. Once its own phase stops, it goes on until nothing is due,
	// or until a call could no longer finish in time; outside an app there is no such limit. If items are left
	// pending, dead ones aside, Run's error says how many and wraps lastcall.ErrCutOff.
	FinishBacklog bool
}

// Backoff is a wait that starts at Min and doubles with each failure up to Max, plus up to a
// quarter of jitter within Max. The defaults are 1 s and 10 minutes.
type Backoff struct {
	Min, Max time.Duration
}

// sourceBackoff paces calls to a source that is down.
var sourceBackoff = Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}

func (b Backoff) after(failures int) time.Duration { return b.delay(failures, rand.Float64()) }

// delay is the wait after so many failures, given a jitter from 0 to 1.
func (b Backoff) delay(failures int, jitter float64) time.Duration {
	d := float64(b.Min) * math.Pow(2, float64(failures-1)) * (1 + jitter/4)
	if d >= float64(b.Max) {
		return b.Max
	}
	return time.Duration(d)
}

func (c Config[T]) validate() error {
	var faults fault.List
	const negative = "%v is negative; leave it out for the default"
	faults.AddIf(c.Name == "", "Name", "a task needs a name")
	faults.AddIf(c.Source == nil, "Source", "a task needs a source, such as sqltable.New or task.Poll")
	faults.AddIf((c.Handle == nil) == (c.HandleBatch == nil), "Handle", "give exactly one of Handle and HandleBatch")
	faults.AddIf(c.Workers < 0 || c.Workers > maxWorkers, "Workers", "%d is not between 1 and %d", c.Workers, maxWorkers)
	faults.AddIf(c.BatchSize < 0 || c.BatchSize > maxBatchSize, "BatchSize", "%d is not between 1 and %d", c.BatchSize, maxBatchSize)
	faults.AddIf(c.BatchSize > 1 && c.HandleBatch == nil, "BatchSize", "it needs HandleBatch in place of Handle")
	faults.AddIf(c.Timeout < 0, "Timeout", negative, c.Timeout)
	faults.AddIf(c.Attempts < 0, "Attempts", negative, c.Attempts)
	faults.AddIf(c.Backoff.Min < 0, "Backoff.Min", negative, c.Backoff.Min)
	faults.AddIf(c.Backoff.Max < 0, "Backoff.Max", negative, c.Backoff.Max)
	faults.AddIf(c.Backoff.Max > 0 && c.Backoff.Max < c.Backoff.Min, "Backoff.Max", "%v is less than the minimum of %v", c.Backoff.Max, c.Backoff.Min)
	faults.AddIf(!(c.Rate >= 0), "Rate", "%v is not a positive number of items per second", c.Rate)
	faults.AddIf(c.BatchWait < 0, "BatchWait", negative, c.BatchWait)
	faults.AddIf(c.BatchWait > 0 && c.HandleBatch == nil, "BatchWait", "it needs HandleBatch in place of Handle")
	faults.AddIf(c.OutageGrace < 0, "OutageGrace", negative, c.OutageGrace)
	faults.AddIf(c.PartitionWorkers < 0, "PartitionWorkers", negative, c.PartitionWorkers)
	faults.AddIf(!(c.PartitionRate >= 0), "PartitionRate", "%v is not a positive number of items per second", c.PartitionRate)
	faults.AddIf(c.PollInterval < 0, "PollInterval", negative, c.PollInterval)
	for i, m := range c.Middleware {
		faults.AddIf(m == nil, "Middleware", "entry %d is nil; leave it out", i)
	}
	_, ticks := any(c.Source).(tickSource)
	faults.AddIf(c.FinishBacklog && ticks, "FinishBacklog", "a clock has no backlog; leave it out")
	return faults.Err()
}

// needsPartitions returns the faults of a config whose source has turned out to have no partitions.
func (c Config[T]) needsPartitions() error {
	const none = "the source has no partitions; give it some, or leave this out"
	var faults fault.List
	faults.AddIf(c.PartitionWorkers > 0, "PartitionWorkers", none)
	faults.AddIf(c.PartitionRate > 0, "PartitionRate", none)
	return faults.Err()
}

func (c Config[T]) withDefaults() Config[T] {
	attempts := 20
	if s, ok := c.Source.(interface{ defaultAttempts() int }); ok {
		attempts = s.defaultAttempts()
	}
	c.Attempts = cmp.Or(c.Attempts, attempts)
	c.Middleware = slices.Clone(c.Middleware)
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
