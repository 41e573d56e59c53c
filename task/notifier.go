package task

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
)

const (
	// maxNoticeBytes bounds the results that wait for OnResult. Each counts as its item's size plus noticeBytes.
	// Deaths may take twice as much, since they are what people wait to hear of.
	maxNoticeBytes = 64 << 20
	noticeBytes    = 1 << 10
	// catchUpLimit bounds how long the end of a task waits for OnResult.
	catchUpLimit = time.Second
)

// notifier calls [Config.OnResult] on a goroutine that runs while there are results. It has a lock of its own.
type notifier[T any] struct {
	onResult func(context.Context, Item[T], Result)
	log      *taskLog
	ctx      context.Context
	cancel   context.CancelFunc
	caughtUp bell

	mu      sync.Mutex
	waiting []notice[T]
	bytes   int
	dropped int // It counts those that the log has not been told of.
	running bool
}

type notice[T any] struct {
	item   Item[T]
	result Result
	bytes  int
}

func newNotifier[T any](ctx context.Context, onResult func(context.Context, Item[T], Result), log *taskLog) *notifier[T] {
	n := &notifier[T]{onResult: onResult, log: log, caughtUp: newBell()}
	n.ctx, n.cancel = context.WithCancel(ctx)
	return n
}

// add never waits. A nil notifier does nothing.
func (n *notifier[T]) add(j *job[T], result Result) {
	if n == nil {
		return
	}
	limit := maxNoticeBytes
	switch result.Outcome {
	case Dead:
		limit *= 2
	case HandedBack:
		result.Err = j.handBackCause
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.bytes >= limit {
		n.dropped++
		return
	}
	next := notice[T]{j.Item, result, j.Size + noticeBytes}
	n.waiting = append(n.waiting, next)
	n.bytes += next.bytes
	if !n.running {
		n.running = true
		go n.run()
	}
}

// run calls OnResult until nothing waits. If a call ends the goroutine, another takes its place.
func (n *notifier[T]) run() {
	pprof.SetGoroutineLabels(n.ctx) // It must not pass for the worker that started it.
	exited := true
	defer func() {
		if exited {
			go n.run()
		}
	}()
	for next, ok := n.take(); ok; next, ok = n.take() {
		ctx := n.log.context(n.ctx, CallItem{ID: next.item.ID, Key: next.item.Key, Attempt: next.item.Attempt}, 1)
		err := scope.Catch(func() error {
			n.onResult(ctx, next.item, next.result)
			return nil
		})
		if err != nil {
			lastcall.Logger(ctx).Error("OnResult panicked", scope.WithPanicStack(err, "error", err)...)
		}
	}
	exited = false
}

// take returns the oldest notice. If there is none, the goroutine counts as gone.
func (n *notifier[T]) take() (next notice[T], ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting) == 0 {
		n.waiting, n.running = nil, false
		n.caughtUp.ring()
		return next, false
	}
	next, n.waiting[0] = n.waiting[0], notice[T]{}
	n.waiting = n.waiting[1:]
	n.bytes -= next.bytes
	return next, true
}

func (n *notifier[T]) isRunning() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.running
}

// logDropped must be called without the task's lock. A nil notifier does nothing.
func (n *notifier[T]) logDropped() {
	if n == nil {
		return
	}
	n.mu.Lock()
	dropped := n.dropped
	n.dropped = 0
	n.mu.Unlock()
	if dropped > 0 {
		n.log.logger.Warn("OnResult is too slow, and was not told of some results", "items", dropped)
	}
}

// close lets OnResult catch up for a moment, at most until ctx ends. Then it drops what waits, and cancels the running call.
func (n *notifier[T]) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	for n.isRunning() && ctx.Err() == nil {
		select {
		case <-n.caughtUp:
		case <-ctx.Done():
		}
	}

	n.mu.Lock()
	n.dropped += len(n.waiting)
	n.waiting = nil
	unfinished := n.running
	n.mu.Unlock()
	n.cancel()
	n.logDropped()
	if unfinished {
		n.log.logger.Warn("OnResult was still running when the task ended")
	}
}
