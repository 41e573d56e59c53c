// Package task runs perpetual tasks: claim work from a source, hand it to workers, record
// how it went, and at a stop finish what has begun and hand back the rest.
//
// A [Task] is a lastcall.Service. Its [Source] is a table (package sqltable), a stream
// (package jetstream), a function ([Poll]) or a clock ([Every]). Retries, batching, rate
// and the stop are written once, here.
//
// # Outcomes
//
// A handler's return decides an item's fate:
//
//	nil                 done
//	an error, a panic   one attempt is spent; it runs again after a backoff, or is dead
//	RetryAfter(d, err)  the same, with d in place of the backoff
//	Permanent(err)      dead at once
//	HandBack(err)       back to the source, with no attempt spent
//	Snooze(d)           not ready yet: it runs again after d, with no attempt spent
//	Unavailable(err)    the destination is down; within Config.OutageGrace no attempt is spent
//	RateLimited(d, err) it runs again after d with no attempt spent, and the task finds a slower pace
//
// An error returned after the stop cancelled the handler's context, or after the source
// lost the item's lease, is a hand-back. An error that wraps lastcall.ErrConfig hands the
// item back and fails the task.
//
// # The stop
//
// A task stops claiming the moment the stop is asked for, whatever its phase. Handlers
// that have begun keep their context until the phase cancels its work. With Config.FinishBacklog
// it goes on claiming for as long as there is work and time.
//
// # Watching and testing
//
// [Middleware] wraps each call, and Config.OnResult is told of each outcome. Package tasktest
// has a source for testing handlers without a database.
package task
