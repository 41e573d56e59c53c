// Package pool runs jobs on a bounded number of goroutines, behind a bounded
// queue, and accounts for every one of them at a stop.
//
// A job that the pool accepted either runs once or is returned by [Pool.Abort],
// however its submission races with the stop. Jobs live in memory: work that
// must survive a crash belongs in a table, with packages task and sqltable.
//
// # Submitting
//
// [Pool.Submit] runs a job and forgets it, [Call] returns a [Future] for its
// result, and [Chunks] spreads a slice over the workers and waits. The context
// passed to these bounds only the wait for room; [Config.WhenFull] says whether
// there is one. A panic in a job becomes a [PanicError].
//
// # Stopping
//
// By itself, a pool is stopped with [Pool.Shutdown], then [Pool.Wait], and
// [Pool.Abort] if that takes too long. Added to a lastcall.App it does the same
// within its phase's share of the budget. Add it before the servers and tasks
// that submit to it, so that it stops after them.
package pool
