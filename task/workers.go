package task

import (
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task/internal/gate"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

// busyLimit is how long all workers may be busy with the same calls before that is a stall.
const busyLimit = 10 * time.Minute

// workers are the goroutines that call the handler. They start as they are needed.
// Their methods need the task's lock, except those that run on a worker.
type workers[T any] struct {
	mu      *sync.Mutex
	size    int
	handler handler[T]
	times   *timetable.Timetable
	gate    *gate.Gate
	ledger  *scope.Ledger
	// take adds its jobs to a call that begins now, if one may start. It is called with the lock.
	take func(*call[T])
	// started follows each take that gave jobs, once the worker counts as busy. It is called with the lock.
	started func()
	// decide gives the jobs of a call their results. It is called without the lock.
	decide func(*call[T])
	// finish takes the jobs of a decided call. It is called with the lock.
	finish func(*call[T])

	idle   sync.Cond
	all    []*worker[T]
	busy   int
	closed bool
}

type worker[T any] struct {
	ctx    context.Context
	lane   string
	leases leaseWatch[T]

	// These change only under the task's lock, except what the end of a call sets: only the worker may read that.
	call      call[T]
	callCtx   context.Context // It is nil between calls.
	cancelled bool            // The latest look for stuck handlers saw callCtx ended.
	stuck     bool
	// A worker is abandoned when its call outlasts its cancellation, after a stop or after the task's own failure.
	abandoned, abandonedByFailure bool
}

// rouse gets one more worker to look for work.
func (ws *workers[T]) rouse() {
	switch {
	case ws.closed:
	case ws.busy < len(ws.all):
		ws.idle.Signal()
	case len(ws.all) < ws.size:
		if ws.idle.L == nil {
			ws.idle.L = ws.mu
		}
		w := new(worker[T])
		w.ctx, w.lane = scope.Lane(ws.times.Work)
		ws.all = append(ws.all, w)
		go ws.work(w)
	}
}

// work is the life of one worker. The end of one call and the start of the next share one turn at the lock.
func (ws *workers[T]) work(w *worker[T]) {
	pprof.SetGoroutineLabels(w.ctx)
	for {
		ws.mu.Lock()
		if w.callCtx != nil {
			ws.end(w)
		}
		for !ws.closed && !ws.begin(w) {
			ws.idle.Wait()
		}
		if ws.closed {
			ws.mu.Unlock()
			w.leases.close()
			return
		}
		ctx, release := w.leases.watch(w.ctx, w.call.jobs), func() {}
		if ws.handler.timeout == 0 { // A timeout already gives the handler a context that ends with its call.
			ctx, release = context.WithCancel(ctx)
		}
		w.callCtx = ctx
		ws.mu.Unlock()
		ws.handle(ctx, w, release)
	}
}

func (ws *workers[T]) begin(w *worker[T]) bool {
	now := time.Now()
	w.call = call[T]{jobs: w.call.jobs, began: now}
	if ws.take(&w.call); len(w.call.jobs) == 0 {
		return false
	}
	for _, j := range w.call.jobs {
		if j.entry == nil {
			j.entry = ws.ledger.Begin(scope.Open{ID: j.Item.Key, Began: now, Lane: w.lane})
		}
	}
	ws.busy++
	ws.started()
	return true
}

func (ws *workers[T]) end(w *worker[T]) {
	ws.busy--
	switch {
	case !w.abandoned:
		ws.finish(&w.call)
	case w.abandonedByFailure:
		// The task may have been restarted since. Its source offers the items again, so a later stop must not report them.
		for _, j := range w.call.jobs {
			if j.volatile {
				j.entry.End(scope.Lost)
			} else {
				j.entry.End(scope.HandedBack)
			}
		}
	}
	clear(w.call.jobs)
	w.call.jobs = w.call.jobs[:0]
	w.callCtx, w.cancelled, w.stuck = nil, false, false
}

// handle makes the worker's call and has it decided. If the handler ends the goroutine, another takes its place.
func (ws *workers[T]) handle(ctx context.Context, w *worker[T], release func()) {
	c := &w.call
	began, called, exited := c.began, false, false
	c.err = context.Canceled
	defer func() {
		c.ended = time.Now()
		c.took = c.ended.Sub(began)
		for _, j := range c.jobs {
			c.took = max(c.took-j.waitedForSource(), 0)
		}
		if c.err != nil {
			c.lostLease = w.leases.lost()
			c.interrupted = !called || c.lostLease != nil || ctx.Err() != nil || ws.times.Work.Err() != nil
		}
		release()
		ws.decide(c)
		if exited {
			go ws.work(w)
		}
	}()

	if first := c.jobs[0]; !first.alone {
		// A stop hands back what has not begun, but a volatile item has to be finished.
		giveUp := ws.times.Claiming.Done()
		if first.volatile {
			giveUp = ctx.Done()
		}
		entered, waited := ws.gate.Enter(giveUp)
		if !entered {
			return
		}
		defer ws.gate.Leave()
		if waited {
			began = time.Now()
		}
	}
	if w.leases.lost() != nil {
		return
	}
	called, exited, c.err = true, true, scope.ErrGoexit
	c.err = ws.handler.call(ctx, c.jobs)
	exited = false
}

// newlyStuck returns the calls whose context had already ended at the previous look, each only once.
func (ws *workers[T]) newlyStuck(now time.Time) (stuck []scope.Open) {
	for _, w := range ws.all {
		if w.callCtx == nil || w.stuck {
			continue
		}
		if w.cancelled {
			w.stuck = true
			stuck = append(stuck, scope.Open{ID: w.call.jobs[0].Item.Key, Began: w.call.began, Lane: w.lane})
		}
		timedOut := ws.handler.timeout > 0 && now.Sub(w.call.began) > ws.handler.timeout
		w.cancelled = timedOut || w.callCtx.Err() != nil
	}
	return stuck
}

// eachRunning calls visit with the lane and the start of each running call.
func (ws *workers[T]) eachRunning(visit func(l *lane, began time.Time)) {
	for _, w := range ws.all {
		if w.callCtx != nil {
			visit(w.call.lane, w.call.began)
		}
	}
}

// count returns the items in handlers, and the handlers that are stuck.
func (ws *workers[T]) count() (inFlight, stuck int) {
	for _, w := range ws.all {
		inFlight += len(w.call.jobs)
		if w.stuck {
			stuck++
		}
	}
	return inFlight, stuck
}

// trouble reports when every worker is stuck, or when all are busy and none has finished for busyLimit.
func (ws *workers[T]) trouble(now time.Time) Stall {
	if ws.busy < ws.size {
		return Stall{}
	}
	running := slices.DeleteFunc(slices.Clone(ws.all), func(w *worker[T]) bool { return w.callCtx == nil })
	latest := &slices.MaxFunc(running, func(a, b *worker[T]) int { return a.call.began.Compare(b.call.began) }).call
	trouble := Stall{Cause: StallHandlers, Since: latest.began}
	switch _, stuck := ws.count(); {
	case stuck == ws.busy:
		trouble.Detail = fmt.Sprintf("every handler ignores its cancelled context, such as that of item %s", latest.jobs[0].Item.Key)
	case now.Sub(latest.began) >= busyLimit:
		trouble.Detail = fmt.Sprintf("every worker is busy and none has finished for ten minutes; the latest began item %s", latest.jobs[0].Item.Key)
	default:
		return Stall{}
	}
	return trouble
}

// abandon gives up on the running calls and returns their jobs, which the workers may still touch.
// Whatever those calls return later is ignored.
func (ws *workers[T]) abandon() (running []*job[T]) {
	for _, w := range ws.all {
		w.abandoned, w.abandonedByFailure = true, !ws.times.StopAsked()
		running = append(running, w.call.jobs...)
	}
	return running
}

// close makes each worker exit as soon as it is idle.
func (ws *workers[T]) close() {
	ws.closed = true
	ws.idle.Broadcast()
}
