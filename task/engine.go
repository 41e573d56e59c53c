package task

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
)

const (
	// failureGrace is how long the handlers of a failed task may finish while no stop bounds them.
	failureGrace = 5 * time.Second
	// cancelGrace is the longest wait for cancelled handlers to return.
	cancelGrace = 2 * time.Second
	// settleGrace bounds the last recording of results while no stop does.
	settleGrace = 25 * time.Second
)

// job is a delivery on its way through the engine:
//
//	claimed ──▶ queue ──▶ worker ──▶ results ──▶ settled
//	              ▲─── waiting ◀─┘ (volatile retries only)
type job[T any] struct {
	Delivery[T]
	claimed  time.Time
	volatile bool
	retry    bool // it had failed before it was claimed
	single   bool // it must have a batch to itself
	alone    bool // it runs while the gate is shut
	hurried  bool // the stop cut its backoff short
	entry    *scope.Entry
	result   Result
}

// engine is one run of a task: a claimer, workers and settlers around one queue.
type engine[T any] struct {
	*Task
	cfg      Config[T]
	scope    *scope.Scope
	session  Session[T]
	failures *failureLog

	work       context.Context // of handlers
	cancelWork context.CancelFunc
	settling   context.Context // of Settle and Close
	endSettle  context.CancelFunc
	halted     context.Context // ends when claiming must stop
	halt       context.CancelFunc

	room     chan struct{} // tells the claimer that the demand may have grown
	progress chan struct{} // tells the stop that it may be over

	// Guarded by Task.mu.
	takeable     sync.Cond
	queue        []*job[T]
	queuedBytes  int
	waiting      map[*job[T]]*time.Timer
	workers      []*worker[T]
	busy         int // workers that hold jobs
	held         int // jobs claimed and not settled
	heldRetries  int
	heldAlone    int
	results      []*job[T]
	settlers     map[*settler[T]]struct{}
	postponed    map[*job[T]]*time.Timer
	unsettled    int // results, those with settlers, and postponed ones
	claiming     bool
	closed       bool // workers exit; results that come later are ignored
	drained      bool
	failure      error
	claimOutage  error
	settleOutage error
	meter        meter
	retryMeter   meter
	pacer        pacer
	fresh        breaker
	retries      breaker
	retryWasLast bool
	newestUntil  time.Time
}

func (e *engine[T]) currentSession() closer { return e.session }

func run[T any](ctx context.Context, t *Task, cfg Config[T]) error {
	e := &engine[T]{
		Task:      t,
		cfg:       cfg,
		scope:     scope.From(ctx),
		room:      make(chan struct{}, 1),
		progress:  make(chan struct{}, 1),
		waiting:   map[*job[T]]*time.Timer{},
		postponed: map[*job[T]]*time.Timer{},
		settlers:  map[*settler[T]]struct{}{},
		claiming:  true,
	}
	e.takeable.L = &t.mu
	e.failures = &failureLog{logger: e.scope.Logger}
	e.halted, e.halt = context.WithCancel(ctx)
	e.work, e.cancelWork = context.WithCancel(lastcall.Finishing(ctx))
	e.settling, e.endSettle = context.WithCancel(scope.Graft(ctx, e.scope.Cleanup))
	var watchers sync.WaitGroup
	defer func() {
		e.halt()
		e.cancelWork()
		e.endSettle()
		watchers.Wait()
	}()
	watchers.Go(func() { e.followStop(ctx) })

	var err error
	if e.session, err = cfg.Source.Open(e.halted, OpenOptions{Task: cfg.Name, Logger: e.scope.Logger}); err != nil {
		if e.halted.Err() != nil && !errors.Is(err, lastcall.ErrConfig) {
			return context.Canceled
		}
		return err
	}
	t.mu.Lock()
	t.engine = e
	t.mu.Unlock()
	lastcall.Ready(ctx)

	watchers.Go(e.supervise)
	go e.claimLoop()
	<-e.halted.Done()
	e.finishWork()
	e.finishSettling()
	return e.conclude()
}

// followStop halts claiming when the stop is asked for, and ends the recording of results
// just before the phase does, so that the task can still name what it could not record.
func (e *engine[T]) followStop(ctx context.Context) {
	select {
	case <-e.scope.Stopping:
		e.halt()
	case <-e.halted.Done():
	}
	select {
	case <-ctx.Done():
	case <-e.settling.Done():
		return
	}
	if s, ok := e.scope.Schedule(); ok {
		select {
		case <-time.After(time.Until(s.End) - s.End.Sub(s.CancelAt)/8):
			e.endSettle()
		case <-e.settling.Done():
		}
	}
}

// stopping reports whether claiming has ended. It does not wait for followStop to notice the stop.
func (e *engine[T]) stopping() bool { return e.halted.Err() != nil || scope.Closed(e.scope.Stopping) }

// failLocked ends the task with err.
func (e *engine[T]) failLocked(err error) {
	if e.failure == nil {
		e.failure = err
	}
	e.halt()
}

// locked evaluates a condition under the lock.
func (e *engine[T]) locked(condition func() bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return condition()
}

// await is how the stop waits for a condition. It reports false if giveUp came first.
func (e *engine[T]) await(giveUp <-chan struct{}, done func() bool) bool {
	for !e.locked(done) {
		select {
		case <-e.progress:
		case <-giveUp:
			return false
		}
	}
	return true
}

// finishWork hands back what has not begun, waits for what has, and abandons what outlasts its cancellation.
func (e *engine[T]) finishWork() {
	e.mu.Lock()
	e.handBackQueue()
	for j := range e.waiting {
		j.hurried = true
		e.requeue(j)
	}
	failed := e.failure != nil
	e.mu.Unlock()
	if failed {
		defer time.AfterFunc(failureGrace, func() {
			if !scope.Closed(e.scope.Stopping) {
				e.cancelWork()
			}
		}).Stop()
	}

	idle := func() bool { return !e.claiming && e.busy == 0 && len(e.queue) == 0 && len(e.waiting) == 0 }
	if e.await(e.work.Done(), idle) {
		return
	}
	e.mu.Lock()
	for j := range e.waiting {
		e.requeue(j)
	}
	e.handBackQueue()
	e.mu.Unlock()

	grace := cancelGrace
	if s, ok := e.scope.Schedule(); ok {
		grace = min(grace, time.Until(s.End)/2)
	}
	graceCtx, cancel := context.WithTimeout(e.settling, grace)
	defer cancel()
	if e.await(graceCtx.Done(), idle) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, w := range e.workers {
		w.abandoned = true
		for _, j := range w.jobs {
			if !j.volatile { // the worker may yet touch its own job, so the result goes on a copy
				e.submit(&job[T]{Delivery: Delivery[T]{Receipt: j.Receipt}}, Result{Outcome: Abandoned})
			}
		}
	}
}

// finishSettling waits for the results to be recorded, and names those that could not be.
func (e *engine[T]) finishSettling() {
	defer time.AfterFunc(settleGrace, func() {
		if _, bounded := e.scope.Schedule(); !bounded {
			e.endSettle()
		}
	}).Stop()
	e.await(e.settling.Done(), func() bool { return e.unsettled == 0 })

	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.takeable.Broadcast()
	e.pacer.stop()
	unrecorded := e.results
	for s := range e.settlers {
		unrecorded = append(unrecorded, s.jobs...)
	}
	for j, timer := range e.postponed {
		timer.Stop()
		unrecorded = append(unrecorded, j)
	}
	lost := 0
	for _, j := range unrecorded {
		if j.result.Outcome != Abandoned {
			e.account(j, scope.Lost)
			lost++
		}
	}
	switch {
	case e.failure != nil:
	case lost > 0 && e.settleOutage != nil:
		e.failure = fmt.Errorf("%w: the outcome of %d items could not be recorded, so they will run again: %w", lastcall.ErrCutOff, lost, e.settleOutage)
	case lost > 0:
		e.failure = fmt.Errorf("%w: the outcome of %d items was not recorded in time, so they may run again", lastcall.ErrCutOff, lost)
	case e.claiming:
		e.failure = fmt.Errorf("%w: the source was still fetching", lastcall.ErrCutOff)
	}
}

// conclude closes the session and returns Run's error.
func (e *engine[T]) conclude() error {
	e.failures.flush()
	e.mu.Lock()
	failure, drained, dead := e.failure, e.drained, e.stats.Dead
	e.mu.Unlock()
	if inspector, ok := e.session.(Inspector); ok && drained {
		if backlog, err := inspector.Backlog(e.settling); err == nil {
			dead = max(dead, backlog.Dead) // a source may retire dead items from its backlog
		}
	}
	if err := e.session.Close(e.settling); isPermanent(err) && failure == nil {
		failure = err
	} else if err != nil && !isPermanent(err) {
		e.scope.Logger.Warn("closing the source failed", "error", err)
	}

	switch {
	case failure != nil || !e.cfg.UntilEmpty:
		return failure
	case !drained:
		return context.Canceled
	case dead == 0:
		return nil
	}
	err := fmt.Errorf("finished with %d dead", dead)
	if scope.Lookup(e.settling) == nil {
		return err
	}
	e.scope.Fail(err) // returning it would stop the app's other jobs
	return nil
}

// account counts a job in the app's ledger.
func (e *engine[T]) account(j *job[T], outcome scope.Outcome) {
	switch {
	case j.entry != nil:
		j.entry.End(outcome)
	case outcome == scope.Lost:
		e.scope.Ledger.Lose(scope.Open{ID: j.Item.Key, Began: j.claimed})
	default:
		e.scope.Ledger.Add(outcome, 1)
	}
}
