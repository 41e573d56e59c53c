package task

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

var errTimedOut = errors.New("the handler timed out")

// worker is one goroutine that calls the handler. Workers start as they are needed.
type worker[T any] struct {
	ctx  context.Context
	lane string

	// See leased.
	leases    []context.Context
	leasedCtx context.Context
	unlease   func()

	// Guarded by Task.mu.
	jobs      []*job[T]
	began     time.Time
	call      context.Context // of the handler now running
	cancelled bool            // the supervisor has seen call end
	stuck     bool
	abandoned bool
}

// rouse gets one more worker to look at the queue. Each rouses the next. Task.mu is held.
func (e *engine[T]) rouse() {
	switch {
	case len(e.queue) == 0 || e.closed:
	case e.busy < len(e.workers):
		e.takeable.Signal()
	case len(e.workers) < e.cfg.Workers:
		w := &worker[T]{unlease: func() {}}
		w.ctx, w.lane = scope.Lane(e.work)
		e.workers = append(e.workers, w)
		go e.workLoop(w)
	}
}

func (e *engine[T]) workLoop(w *worker[T]) {
	pprof.SetGoroutineLabels(w.ctx)
	for {
		e.mu.Lock()
		for !e.closed && !e.take(w) {
			e.takeable.Wait()
		}
		if e.closed {
			e.mu.Unlock()
			w.unlease()
			return
		}
		ctx, release := context.WithCancel(w.leased())
		w.call = ctx
		e.mu.Unlock()
		e.handle(ctx, w, release)
	}
}

// take moves the next batch from the queue to w, if there is one and the rate allows. Task.mu is held.
func (e *engine[T]) take(w *worker[T]) bool {
	if len(e.queue) > 0 && e.stopping() && (!e.queue[0].volatile || e.work.Err() != nil) {
		e.handBackQueue()
	}
	if len(e.queue) == 0 {
		return false
	}
	now := time.Now()
	if now.Before(e.pacer.next) {
		if e.pacer.timer == nil {
			e.pacer.timer = time.AfterFunc(e.pacer.next.Sub(now), func() {
				e.mu.Lock()
				defer e.mu.Unlock()
				e.pacer.timer = nil
				e.rouse()
			})
		}
		return false
	}

	n := 1
	for !e.queue[0].single && n < min(e.cfg.BatchSize, len(e.queue)) && !e.queue[n].single {
		n++
	}
	w.jobs, w.began = append(w.jobs[:0], e.queue[:n]...), now
	clear(e.queue[:n])
	e.queue = e.queue[n:]
	for _, j := range w.jobs {
		e.queuedBytes -= j.Size
		if j.entry == nil {
			j.entry = e.scope.Ledger.Begin(scope.Open{ID: j.Item.Key, Began: now, Lane: w.lane})
		}
	}
	if e.cfg.Rate > 0 {
		e.pacer.spend(now, n, e.cfg.Rate)
		signal(e.room)
	}
	e.busy++
	e.rouse()
	return true
}

// leased returns a context that ends with the lease of any of the worker's jobs. Jobs that
// follow each other mostly share one lease, so the context is kept until the leases change.
func (w *worker[T]) leased() context.Context {
	same := len(w.leases) == 1
	for _, j := range w.jobs {
		same = same && j.Lease == w.leases[0]
	}
	if same {
		return w.leasedCtx
	}
	w.unlease()
	ctx, cancel := context.WithCancelCause(w.ctx)
	var stops []func() bool
	w.leases = w.leases[:0]
	for _, j := range w.jobs {
		if lease := j.Lease; len(w.leases) == 0 || lease != w.leases[len(w.leases)-1] {
			if w.leases = append(w.leases, lease); lease != nil {
				stops = append(stops, context.AfterFunc(lease, func() { cancel(context.Cause(lease)) }))
			}
		}
	}
	w.leasedCtx, w.unlease = ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel(nil)
	}
	return ctx
}

// lostLease returns why the lease of one of the worker's jobs ended, or nil.
func (w *worker[T]) lostLease() error {
	for _, lease := range w.leases {
		if lease != nil && lease.Err() != nil {
			return context.Cause(lease)
		}
	}
	return nil
}

// handle calls the handler for the worker's jobs and passes on their results.
func (e *engine[T]) handle(ctx context.Context, w *worker[T], release func()) {
	jobs := w.jobs // only this goroutine writes it
	err, began, returned, called := scope.ErrGoexit, w.began, false, false
	defer func() {
		// The leases are asked directly: after a freeze their end may not have reached ctx yet.
		interrupted := !called || ctx.Err() != nil || e.work.Err() != nil || err != nil && w.lostLease() != nil
		release()
		e.finish(w, err, interrupted, began)
		if !returned {
			go e.workLoop(w)
		}
	}()

	if !jobs[0].alone {
		giveUp := e.halted.Done()
		if jobs[0].volatile {
			giveUp = ctx.Done()
		}
		entered, waited := processGate.enter(giveUp)
		if !entered {
			err, returned = context.Canceled, true
			return
		}
		defer processGate.leave()
		if waited {
			began = time.Now()
		}
	}
	if w.lostLease() != nil {
		err, returned = context.Canceled, true
		return
	}

	call := ctx
	if e.cfg.Timeout > 0 {
		var cancel context.CancelFunc
		call, cancel = context.WithTimeoutCause(ctx, e.cfg.Timeout, errTimedOut)
		defer cancel()
	}
	called = true
	err = scope.Catch(func() error {
		if e.cfg.Handle != nil {
			return e.cfg.Handle(call, jobs[0].Item)
		}
		items := make([]Item[T], len(jobs))
		for i, j := range jobs {
			items[i] = j.Item
		}
		return e.cfg.HandleBatch(call, items)
	})
	if err != nil && errors.Is(context.Cause(call), errTimedOut) {
		err = fmt.Errorf("timed out after %v: %w", e.cfg.Timeout, err)
	}
	returned = true
}
