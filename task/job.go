package task

import (
	"cmp"
	"time"

	"github.com/lastcall/lastcall/internal/attempt"
	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/stall"
)

// job is a delivery on its way through a task. One part has it at a time:
//
//	claimer ──▶ queue ──▶ workers ──▶ recorder
//	              ▲─── memory ◀─┘ (items that wait in this process)
type job[T any] struct {
	Delivery[T]
	claimed   time.Time
	partition string
	lane      *lane // It is set each time the job joins the queue.
	volatile  bool
	retry     bool // It had failed before it was claimed.
	counted   bool // The source said which attempt this is.
	single    bool // It must have a batch to itself.
	alone     bool // It is a crash suspect, and runs while the gate is shut.
	// backoffCut says that the stop shortened a wait between its attempts. If it then dies, it counts as lost.
	backoffCut bool
	// excused says that its latest failure was put down to its destination.
	excused bool
	// handBackCause is the error for which its latest call was handed back. The source is not told of it.
	handBackCause error
	entry         *scope.Entry
	result        Result
}

// jobsOf wraps the deliveries of one claim.
func jobsOf[T any](claimed Claimed[T], alone bool, now time.Time) []job[T] {
	jobs := make([]job[T], len(claimed.Deliveries))
	for i, d := range claimed.Deliveries {
		d.Item.receipt = d.Receipt
		d.Err = sound(d.Err)
		attempt := d.Item.Attempt
		d.Item.Attempt = max(attempt, 1)
		jobs[i] = job[T]{Delivery: d, claimed: now, volatile: claimed.Volatile, retry: attempt > 1, counted: attempt > 0, alone: alone}
		if receipt, ok := d.Receipt.(partition.Receipt); ok {
			jobs[i].partition = receipt.Partition()
		}
	}
	return jobs
}

// settledBySource reports whether the source recorded the item as done during the call, as sqltable.InTx does.
func (j *job[T]) settledBySource() bool {
	receipt, ok := j.Receipt.(interface{ Settled() bool })
	return ok && receipt.Settled()
}

// attempted tells a source that keeps a history of the call that gave the job its result.
func (j *job[T]) attempted(took time.Duration) {
	if receipt, ok := j.Receipt.(attempt.Receipt); ok {
		receipt.Attempted(took, j.result.Err)
	}
}

func (j *job[T]) callItem() CallItem {
	return CallItem{ID: j.Item.ID, Key: j.Item.Key, Attempt: j.Item.Attempt}
}

// identity is the same for every delivery of one item. It is empty if the source gives no way to tell.
func (j *job[T]) identity() string { return cmp.Or(j.Item.ID, j.Item.Key) }

// waitedForSource returns how much of its call the job spent waiting for the source, as for a write lock.
func (j *job[T]) waitedForSource() time.Duration {
	if receipt, ok := j.Receipt.(stall.Waiter); ok {
		return receipt.Waited()
	}
	return 0
}
