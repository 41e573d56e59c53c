package sqltable

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// patience is how long to wait for a server's answer. After a failover the old connections
// may never answer, but a search of a large table is slow too; so it grows while statements keep running out of it.
type patience struct {
	timeouts atomic.Int32 // in a row
	slowest  atomic.Int64 // the longest wait that did end in an answer
}

func (p *patience) limit(lease time.Duration) time.Duration {
	return max(lease, 3*time.Second, 3*time.Duration(p.slowest.Load())) << min(p.timeouts.Load()/4, 6)
}

// watchdog cancels one statement or transaction that gets no answer.
type watchdog struct {
	*patience
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer // nil for a database in this process
	limit  time.Duration
	began  time.Time
}

type watchdogKey struct{}

var errSilent = errors.New("no answer")

func (s *store) watch(ctx context.Context) (context.Context, *watchdog) {
	dog := &watchdog{patience: &s.patience, limit: s.patience.limit(s.lease), began: time.Now()}
	dog.ctx, dog.cancel = context.WithCancelCause(context.WithValue(ctx, watchdogKey{}, dog))
	if !s.syntax.singleWriter {
		dog.timer = time.AfterFunc(dog.limit, func() { dog.cancel(errSilent) })
	}
	return dog.ctx, dog
}

// unwatched suspends the watchdog of ctx, for user code, until the result is called.
func unwatched(ctx context.Context) (resume func()) {
	dog, _ := ctx.Value(watchdogKey{}).(*watchdog)
	if dog == nil || dog.timer == nil || !dog.timer.Stop() {
		return func() {}
	}
	return func() {
		dog.began = time.Now()
		dog.timer.Reset(dog.limit)
	}
}

// end stops watching, and explains err if the watchdog caused it.
func (dog *watchdog) end(err error) error {
	defer dog.cancel(nil)
	if dog.timer == nil {
		return err
	}
	dog.timer.Stop()
	if err != nil && errors.Is(context.Cause(dog.ctx), errSilent) {
		dog.timeouts.Add(1)
		return fmt.Errorf("%w: %w within %v", errBroken, errSilent, dog.limit)
	}
	if err == nil && dog.timeouts.Swap(0) > 0 {
		dog.slowest.Store(max(dog.slowest.Load(), int64(time.Since(dog.began))))
	}
	return err
}
