package task

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Source is where a task's work comes from.
type Source[T any] interface {
	// Open checks the source and begins a session. The context bounds only the call.
	// Any error fails the task; faults in the configuration wrap lastcall.ErrConfig.
	Open(context.Context, OpenOptions) (Session[T], error)
}

// OpenOptions tell a source about its task.
type OpenOptions struct {
	// Task is the task's name.
	Task   string
	Logger *slog.Logger
	// Inspect asks for a session that is used only as an [Inspector]. It must create nothing.
	Inspect bool
}

// Session is one task's use of a source. It keeps the lease of every delivery alive until
// that delivery is settled or the session is closed.
//
// An error from Claim or Settle is an outage: the task waits and calls again, with the same
// results, and claims nothing until Settle succeeds. Wrap it in [Permanent] to fail the task instead.
type Session[T any] interface {
	// Claim leases work. It may block while there is none, and is never called concurrently
	// with itself. Its context ends when the task stops claiming; deliveries that it returns even
	// then, or beside an error, are still settled. For [Config.FinishBacklog] it should not block for long.
	Claim(context.Context, Demand) (Claimed[T], error)

	// Settle records results and ends their leases. It may run beside Claim and beside itself,
	// and must be safe to repeat. If it recorded all but some, it returns a [BatchError] for
	// those: [ErrSuperseded]; [RetryAfter], to get the same result again later; or the reason
	// why a Done could not be recorded, which the task counts as a failed attempt and settles again.
	Settle(context.Context, []Result) error

	// Close ends the session. Leases that are left lapse by themselves. It comes after the last Claim and Settle
	// have returned, with one exception: a call that outlasts its context is not waited for, so Close may run
	// beside it. What such a Claim returns is never settled.
	Close(context.Context) error
}

// Demand is how much work a task can take now. A source that cannot tell first attempts
// from retries need heed only Max and Alone.
type Demand struct {
	// Max bounds the deliveries. It is at least 1.
	Max int
	// Fresh and Retries bound the items that have not failed before and those that have. Due retries go first.
	Fresh, Retries int
	// Bytes bounds the deliveries' total size, except that one is always allowed.
	Bytes int
	// Window is how many items the task holds when it is full.
	Window int
	// Newest asks for half of the fresh items from the newest end, because the oldest keep failing.
	Newest bool
	// Untried asks for an item that was never delivered, ahead of retries and of items that were handed back.
	// With Newest it should be the newest. If there is none, the item that has been due longest will do.
	// The task sets it to probe a destination that seems down, since the items that failed may be at fault.
	Untried bool
	// Alone asks for the item that [Claimed.Suspect] announced, and nothing else.
	Alone bool
	// Polling says that nothing woke the task, so an answer that is a few milliseconds old will do.
	Polling bool
	// Verify asks the source to find out whether it is drained. The task holds nothing when it asks.
	Verify bool
}

// Claimed is the answer to a [Demand].
type Claimed[T any] struct {
	Deliveries []Delivery[T]
	// Volatile deliveries exist only in this process and cannot be handed back. The task
	// retries them itself, finishes them at a stop, and settles them only as Done or Dead.
	// There may be more of them than the demand allows.
	Volatile bool
	// More says that there was nothing yet, but the search is not over: ask again at once.
	More bool
	// Wait says when to ask again if there was nothing. With zero the task polls as it sees fit.
	Wait time.Duration
	// Suspect says that an item which may have crashed its process is due, and must run alone.
	Suspect bool
	// Drained says that nothing is pending, waiting or claimed anywhere, dead items aside.
	Drained bool
}

// Delivery is one leased item.
type Delivery[T any] struct {
	Item Item[T]
	// Receipt is the source's own handle on the lease. It comes back in the [Result]. If it has a
	// method Settled() bool that is true when the handler returns, the item is Done whatever was returned.
	Receipt any
	// Lease, if set, ends when the source can no longer keep the item from others. That cancels the handler.
	// Deliveries may share one. It must be comparable, as the contexts of package context are.
	Lease context.Context
	// Size is roughly the item's size in bytes.
	Size int
	// Err, if set, says why the item cannot be handled. It is settled as Dead without a call.
	Err error
}

// Item is what a handler gets.
type Item[T any] struct {
	Value T
	// ID is the delivery id. It is the same on every repeat of this piece of work, so a receiver can deduplicate by it.
	ID string
	// Key identifies the item at its source: a row's key, a message's sequence number.
	Key string
	// Attempt counts from 1. Stops and crashes do not raise it. A source that cannot count leaves it zero. The task
	// then counts in memory, by ID or else by Key, and holds an item that comes back before its delay is over.
	Attempt int

	receipt any
}

// Receipt returns the [Delivery.Receipt] the item came with. It is for a source's own helpers, such as sqltable.InTx.
func (it Item[T]) Receipt() any { return it.receipt }

// Outcome is what a source should do with a delivery.
type Outcome int

const (
	// Done marks the item as finished.
	Done Outcome = iota
	// Retry counts an attempt and offers the item again after the delay.
	Retry
	// Dead counts an attempt and offers the item no more.
	Dead
	// HandedBack offers the item again after the delay, and counts nothing.
	HandedBack
	// Abandoned means that the handler is still running. The lease must be left to lapse, and the lapse must count nothing.
	Abandoned
)

// Result is the outcome of one delivery.
type Result struct {
	Receipt any
	Outcome Outcome
	// Err is the reason for Retry and Dead.
	Err error
	// Delay is for Retry and HandedBack.
	Delay time.Duration
}

// ErrSuperseded is a session's word, in a [BatchError] from Settle, for a result that no
// longer applied: the lease had passed to someone else, or the item changed and goes again.
var ErrSuperseded = errors.New("the delivery was superseded")

// Inspector is a [Session] that can show and mend its backlog. Its methods are safe for concurrent use.
type Inspector interface {
	// Backlog must stay cheap however large the source is.
	Backlog(context.Context) (Backlog, error)
	// Dead lists up to limit dead items, latest first.
	Dead(ctx context.Context, limit int) ([]DeadItem, error)
	// RetryDead gives dead items fresh attempts, and returns how many. With no keys it takes all.
	RetryDead(ctx context.Context, keys ...string) (int, error)
	// SkipDead marks dead items as done without handling them, and returns how many. With no keys it takes all.
	SkipDead(ctx context.Context, keys ...string) (int, error)
}

// Backlog is the work at a source, across all processes.
type Backlog struct {
	// Pending counts the items not yet done, those running or waiting included, dead ones aside.
	Pending int64 `json:"pending"`
	// Capped says that counting stopped early, so Pending is a lower bound.
	Capped bool `json:"capped"`
	// Waiting counts the items that wait for a retry.
	Waiting int64 `json:"waiting"`
	Dead    int64 `json:"dead"`
	// Oldest is since when the oldest pending item is known to have waited. It is zero if there is none.
	Oldest time.Time `json:"oldest,omitzero"`
	// Schedule is nil unless the source makes its work at set times.
	Schedule *ScheduleStatus `json:"schedule,omitempty"`
}

// ScheduleStatus is where a source that makes work at set times stands.
type ScheduleStatus struct {
	Cron string `json:"cron"`
	// Timezone is the name of the zone in which Cron is read.
	Timezone string `json:"timezone"`
	// Next is the first time that is still to come.
	Next time.Time `json:"next,omitzero"`
	// Last is the time for which the latest firing was set, whatever came of it. It is zero before the first.
	Last time.Time `json:"last,omitzero"`
}

// DeadItem is an item that is offered no more.
type DeadItem struct {
	Key      string    `json:"key"`
	ID       string    `json:"id"`
	Attempts int       `json:"attempts"`
	Error    string    `json:"error"`
	Died     time.Time `json:"died"`
}
