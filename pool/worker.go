package pool

import (
	"context"
	"errors"
	"runtime/pprof"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
)

// slot holds one running job. The goroutine that runs the job writes it, under
// Pool.mu but for err, which nobody else reads.
type slot struct {
	job     job // job.fn is nil in an empty slot
	ctx     context.Context
	started time.Duration // by Pool.clock
	lane    string
	err     error
}

type worker struct {
	slot
	wakeup  chan struct{} // nil until its goroutine starts
	env     *env          // what laneCtx was made from
	laneCtx context.Context
}

// recruit picks a worker to wake, if the queue needs one. p.mu is held.
//
// Only one worker is on its way at a time, and it recruits the next if it leaves
// jobs behind. So no job waits while a worker could run it, and yet a burst of
// brief jobs is worked off by the few workers already awake.
func (p *Pool) recruit() *worker {
	if p.waking || p.queue.len == 0 {
		return nil
	}
	var w *worker
	if n := len(p.idle); n > 0 {
		w, p.idle = p.idle[n-1], p.idle[:n-1]
	} else if len(p.workers) < p.cfg.Workers {
		w = new(worker)
		p.workers = append(p.workers, w)
	}
	p.waking = w != nil
	return w
}

func (p *Pool) wake(w *worker) {
	if w.wakeup != nil {
		w.wakeup <- struct{}{}
		return
	}
	w.wakeup = make(chan struct{}, 1)
	go p.work(w)
}

func (p *Pool) work(w *worker) {
	defer func() {
		if w.job.fn != nil { // the job ended this goroutine with runtime.Goexit
			go p.work(w)
		}
	}()
	for p.next(w) {
		p.run(&w.slot)
	}
}

// next accounts for the worker's last job and waits for another, in one turn of
// the lock. It returns false when the pool has terminated.
func (p *Pool) next(w *worker) bool {
	p.mu.Lock()
	var admitted *waiter // never set while the queue is empty
	backToBack := w.job.fn != nil
	if backToBack {
		p.busy--
		admitted = p.finish(&w.slot)
	} else {
		p.waking = false
	}
	for p.queue.len == 0 {
		if p.state == Terminated {
			p.mu.Unlock()
			return false
		}
		p.idle = append(p.idle, w)
		p.mu.Unlock()
		<-w.wakeup
		p.mu.Lock()
		p.waking, backToBack = false, false
	}
	var now time.Duration
	if backToBack {
		now = p.clock.coarse()
	} else {
		now = p.clock.exact() // a quiet pool sets no timer
	}
	if w.env != p.env {
		w.env = p.env
		w.laneCtx, w.lane = scope.Lane(p.env.ctx)
		pprof.SetGoroutineLabels(w.laneCtx)
	}
	p.start(w.laneCtx, &w.slot, p.queue.pop(), now)
	p.busy++
	p.unlock(admitted)
	return true
}

// runInCaller is entered with p.mu held, and releases it.
func (p *Pool) runInCaller(caller context.Context, j job) {
	s := &slot{lane: scope.LaneOf(caller)}
	p.start(p.env.ctx, s, j, p.clock.exact())
	p.callers[s] = struct{}{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		delete(p.callers, s)
		p.unlock(p.finish(s))
	}()
	p.run(s)
}

// start fills the slot. p.mu is held.
func (p *Pool) start(ctx context.Context, s *slot, j job, now time.Duration) {
	if j.promise != nil {
		ctx, j.promise.cancel = p.env.withCancel(ctx)
	}
	s.job, s.ctx, s.started = j, ctx, now
}

// run runs the slot's job and leaves its error there.
func (p *Pool) run(s *slot) {
	returned := false
	defer func() {
		if !returned {
			s.err = scope.ErrGoexit
			if v := recover(); v != nil {
				s.err = (*PanicError)(scope.Recovered(v))
			}
		}
		if s.err != nil && s.job.promise == nil {
			p.reportError(s)
		}
	}()
	s.err = s.job.fn(s.ctx)
	returned = true
}

func (p *Pool) reportError(s *slot) {
	log := lastcall.Logger(s.ctx)
	if p.cfg.OnError != nil {
		if err := scope.Catch(func() error { p.cfg.OnError(s.job.name, s.err); return nil }); err != nil {
			log.Error("OnError failed", "job", s.job.name, "error", err, "stack", scope.PanicStack(err))
		}
		return
	}
	attrs := []any{"job", s.job.name, "error", s.err}
	if scope.Lookup(s.ctx) == nil { // an app's logger already names the service
		attrs = append(attrs, "pool", p.cfg.Name)
	}
	if panicked, ok := errors.AsType[*PanicError](s.err); ok {
		attrs = append(attrs, "stack", string(panicked.Stack))
	}
	log.Error("job failed", attrs...)
}

// finish counts the slot's job, empties the slot and releases its room. p.mu is held.
func (p *Pool) finish(s *slot) (admitted *waiter) {
	if s.err == nil {
		p.done++
	} else {
		p.failed++
		if p.state == Aborting {
			p.cutOff++
			p.env.ledger.Lose(p.describe(s))
		}
	}
	if s.job.promise != nil {
		s.job.promise.resolve(s.err)
	}
	s.job = job{}
	return p.release()
}
