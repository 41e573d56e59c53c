package pool

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

// Pool runs jobs on a bounded number of goroutines. Its methods are safe to
// call concurrently, and from its own jobs.
type Pool struct {
	traits
	cfg        Config
	invalid    error // the faults in cfg
	limit      int   // on jobs queued or on a worker
	terminated chan struct{}
	lifetime   context.Context // of every job
	cancel     context.CancelCauseFunc
	// stopEarlyJobs tells the jobs that started before Run that the app is stopping.
	stopEarlyJobs context.CancelFunc
	waiters       sync.Pool // of *waiter, so that blocking allocates nothing

	// One lock orders every submission against the stop. That is why an
	// accepted job is always either started or returned.
	mu      mutex
	state   State
	queue   ring[job]
	clock   clock
	busy    int  // workers that hold a job
	waking  bool // a worker is on its way to the queue
	idle    []*worker
	blocked ring[*waiter]
	env     *env
	workers []*worker
	callers map[*slot]struct{} // jobs running under RunInCaller
	unrun   []Job              // taken off the queue, until Abort returns them

	done, failed, dropped, rejected int64
	cutOff                          int64 // failed jobs that the ledger has as lost
}

// Job is an accepted job that never started.
type Job struct {
	Name string
	Func func(context.Context) error
}

type job struct {
	name    string
	fn      func(context.Context) error
	promise *promise // nil when nobody waits for the result
}

// waiter is a caller blocked on a full pool. Whoever takes it off
// Pool.blocked sends it exactly one verdict.
type waiter struct {
	job     job
	verdict chan error
}

// New returns a pool in the Running state. Workers start as jobs need them and
// stay until the pool terminates. Faults in cfg come back from Run and from
// every attempt to submit.
func New(cfg Config) *Pool {
	p := &Pool{
		cfg:        cfg.withDefaults(),
		invalid:    cfg.validate(),
		clock:      clock{epoch: time.Now()},
		terminated: make(chan struct{}),
		callers:    make(map[*slot]struct{}),
	}
	p.limit = p.cfg.Workers + min(p.cfg.Queue, math.MaxInt-max(p.cfg.Workers, 0))
	p.lifetime, p.cancel = context.WithCancelCause(context.Background())
	p.env, p.stopEarlyJobs = earlyEnv(p.lifetime)
	// Always: a hook may have submitted jobs before a start that then failed.
	p.traits = trait.New(trait.Values{Always: true, Validate: func() error { return p.invalid }})
	return p
}

// Submit offers a job to the pool. If it returns nil, fn either runs once or is
// returned by Abort. Otherwise fn never runs, and the error wraps ErrFull,
// ErrClosed, ctx's error or lastcall.ErrConfig.
//
// ctx bounds only the wait for room. The job gets the pool's own context, which
// ends when the pool is aborted, so it may outlive the request that submitted
// it. name identifies the job in logs and in the report; it need not be unique.
func (p *Pool) Submit(ctx context.Context, name string, fn func(context.Context) error) error {
	if fn == nil {
		return errNilJob
	}
	return p.submit(ctx, job{name: name, fn: fn})
}

func (p *Pool) submit(ctx context.Context, j job) error {
	if p.invalid != nil {
		return p.invalid
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	p.mu.Lock()
	switch {
	case p.state != Running:
		p.rejected++
		p.mu.Unlock()
		return ErrClosed
	case p.queue.len+p.busy < p.limit:
		p.queue.push(j)
		p.unlock(nil)
		return nil
	case p.cfg.WhenFull == Reject:
		p.rejected++
		p.mu.Unlock()
		return ErrFull
	case p.cfg.WhenFull == RunInCaller:
		p.runInCaller(ctx, j)
		return nil
	default:
		return p.awaitRoom(ctx, j)
	}
}

// awaitRoom is entered with p.mu held, and releases it.
func (p *Pool) awaitRoom(ctx context.Context, j job) error {
	w := p.newWaiter(j)
	p.blocked.push(w)
	p.mu.Unlock()
	defer p.recycle(w)

	if ctx.Done() == nil {
		return <-w.verdict
	}
	select {
	case err := <-w.verdict:
		return err
	case <-ctx.Done():
	}
	p.mu.Lock()
	withdrawn := p.blocked.remove(func(other *waiter) bool { return other == w })
	p.mu.Unlock()
	if withdrawn {
		return ctx.Err()
	}
	return <-w.verdict // too late to withdraw: the job may already be running
}

func (p *Pool) newWaiter(j job) *waiter {
	w, ok := p.waiters.Get().(*waiter)
	if !ok {
		w = &waiter{verdict: make(chan error, 1)}
	}
	w.job = j
	return w
}

func (p *Pool) recycle(w *waiter) {
	w.job = job{}
	p.waiters.Put(w)
}

// release gives the room that one job has left to the longest-blocked caller, or
// terminates the pool if that job was its last. p.mu is held. The caller's job is
// then accepted; it is told so later, to keep the scheduler's work outside the lock.
func (p *Pool) release() (admitted *waiter) {
	if p.state != Running {
		p.terminateIfEmpty()
	} else if p.blocked.len > 0 && p.queue.len+p.busy < p.limit {
		admitted = p.blocked.pop()
		p.queue.push(admitted.job)
	}
	return admitted
}

// unlock releases p.mu, and then wakes a worker if the queue needs one, and the admitted caller if any.
func (p *Pool) unlock(admitted *waiter) {
	w := p.recruit()
	p.mu.Unlock()
	if w != nil {
		p.wake(w)
	}
	if admitted != nil {
		admitted.verdict <- nil
	}
}

// Shutdown stops the pool accepting jobs and returns at once. Jobs already
// accepted still run; callers blocked on a full pool get ErrClosed.
func (p *Pool) Shutdown() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance(ShuttingDown)
	p.terminateIfEmpty()
}

// Abort stops the pool accepting jobs, cancels the context of those running and
// returns those that never started, oldest first. It does not wait. Each job is
// returned by one call only, and its future, if it has one, fails with ErrAborted.
//
// When an App runs out of time it aborts the pool itself. A later Abort, from a
// hook in an earlier phase, still returns the jobs, so that they can be saved.
func (p *Pool) Abort() []Job {
	p.abort(scope.HandedBack)
	p.mu.Lock()
	defer p.mu.Unlock()
	jobs := p.unrun
	p.unrun = nil
	return jobs
}

// abort empties the queue, and enters what was in it in the ledger as fate.
func (p *Pool) abort(fate scope.Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance(Aborting)
	for p.queue.len > 0 {
		j := p.queue.pop()
		p.dropped++
		if fate == scope.Lost {
			p.env.ledger.Lose(scope.Open{ID: j.name, Began: time.Now()})
		} else {
			p.env.ledger.Add(fate, 1)
		}
		p.unrun = append(p.unrun, Job{Name: j.name, Func: j.fn})
		if j.promise != nil {
			j.promise.resolve(ErrAborted)
		}
	}
	p.cancel(ErrAborted)
	p.terminateIfEmpty()
}

// Wait blocks until the pool has terminated, which takes a Shutdown or an Abort
// and the end of the last job, or until ctx ends. It stops nothing by itself.
func (p *Pool) Wait(ctx context.Context) error {
	return await(ctx, p.terminated)
}

// await prefers done when both it and ctx have ended.
func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	default:
		return ctx.Err()
	}
}

// advance moves the state forward, never back. p.mu is held.
func (p *Pool) advance(to State) {
	p.state = max(p.state, to)
	for p.blocked.len > 0 {
		p.rejected++
		p.blocked.pop().verdict <- ErrClosed
	}
}

// terminateIfEmpty is called with p.mu held, once the pool has left Running.
func (p *Pool) terminateIfEmpty() {
	if p.state == Terminated || p.queue.len+p.busy+len(p.callers) > 0 {
		return
	}
	p.advance(Terminated)
	p.cancel(ErrClosed)
	for _, w := range p.idle {
		w.wakeup <- struct{}{}
	}
	p.idle = nil
	close(p.terminated)
}
