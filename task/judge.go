package task

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lastcall/lastcall"
)

// rules are the part of the config that decides outcomes.
type rules struct {
	attempts int
	backoff  Backoff
}

// facts are all that is known of how one attempt at one item ended.
type facts struct {
	err     error
	attempt int
	// jitter is a random number from 0 to 1.
	jitter float64
	// unusable says that the source could not produce the item, so there was no call.
	unusable bool
	// settled says that the source recorded the item as done during the call.
	settled bool
	// interrupted says that the stop or the loss of the lease cancelled the call, or kept it from starting.
	interrupted bool
	// shortage says that err comes from this process running out of something, such as file descriptors.
	shortage bool
	// shared says that err is that of a whole batch of several items.
	shared bool
	// excused says that the failure is put down to an outage or a rate limit, and wait is how long that holds the item back.
	excused bool
	wait    time.Duration
}

// trySingly is the outcome of an item that would have died of its whole batch's error. It never reaches a source.
const trySingly Outcome = -1

// judge is the one place that decides an item's outcome. The first rule that applies wins.
func (r rules) judge(f facts) Result {
	err := f.err
	if err == nil || f.settled {
		return Result{Outcome: Done}
	}
	dies := isPermanent(err) || f.attempt >= r.attempts
	snooze, snoozed := errors.AsType[snoozeError](err)
	switch {
	case f.unusable:
		return Result{Outcome: Dead, Err: err}
	case snoozed:
		return Result{Outcome: HandedBack, Err: err, Delay: snooze.after}
	case f.interrupted, errors.Is(err, lastcall.ErrConfig):
		return Result{Outcome: HandedBack, Err: err}
	case f.shortage, has[handBackError](err):
		return Result{Outcome: HandedBack, Err: err, Delay: handBackDelay}
	case f.excused && !isPermanent(err):
		return Result{Outcome: HandedBack, Err: err, Delay: f.wait}
	case dies && f.shared:
		return Result{Outcome: trySingly, Err: err}
	case dies:
		return Result{Outcome: Dead, Err: err}
	}
	if limit, ok := errors.AsType[rateLimitError](err); ok && limit.after > 0 {
		return Result{Outcome: Retry, Err: err, Delay: limit.after}
	}
	if retry, ok := errors.AsType[retryError](err); ok {
		return Result{Outcome: Retry, Err: err, Delay: retry.after}
	}
	return Result{Outcome: Retry, Err: err, Delay: r.backoff.delay(f.attempt, f.jitter)}
}

// OutcomeOf returns what an error from a handler asks for: [Done] for nil, [Dead] for [Permanent], [HandedBack] for
// [Snooze], [HandBack], [RateLimited] and lastcall.ErrConfig, and [Retry] for any other. For a [BatchError] it is
// the gravest of its items' outcomes, in the order Dead, Retry, HandedBack, Done.
//
// The task knows more, and may decide otherwise: the last attempt makes a Retry dead, and an outage or a stop
// hands it back. [Config.OnResult] tells what was decided.
func OutcomeOf(err error) Outcome {
	err = sound(err)
	perItem, ok := asBatchError(err)
	if !ok {
		return rules{attempts: math.MaxInt}.judge(facts{err: err, excused: has[rateLimitError](err)}).Outcome
	}
	byGravity := []Outcome{Done, HandedBack, Retry, Dead}
	gravest := 0
	for _, cause := range perItem {
		gravest = max(gravest, slices.Index(byGravity, OutcomeOf(cause)))
	}
	return byGravity[gravest]
}
