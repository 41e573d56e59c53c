package task

import (
	"errors"
	"runtime/pprof"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

const (
	maxSettle   = 2000
	maxSettlers = 4
	// maxLinger bounds how long results gather while more are on their way.
	maxLinger = 40 * time.Millisecond
	// slowSettle is the age at which a call of Settle no longer holds up the next: it may be waiting for one locked row.
	slowSettle = 250 * time.Millisecond
)

// settler is one goroutine that records results. One runs while there are results; more join only a slow one.
type settler[T any] struct {
	jobs  []*job[T]
	began time.Time
}

// submit queues a result for the source. Task.mu is held.
func (e *engine[T]) submit(j *job[T], result Result) {
	if e.closed {
		return
	}
	var zero T
	j.Item.Value, j.Lease = zero, nil
	j.result = result
	j.result.Receipt = j.Receipt
	e.results = append(e.results, j)
	e.unsettled++
	if len(e.settlers) == 0 {
		e.addSettler()
	}
}

func (e *engine[T]) addSettler() {
	s := &settler[T]{began: time.Now()}
	e.settlers[s] = struct{}{}
	go e.settleLoop(s)
}

// relieveSettlers adds a settler if results wait behind slow ones. Task.mu is held.
func (e *engine[T]) relieveSettlers(now time.Time) {
	if len(e.results) == 0 || len(e.settlers) >= maxSettlers || e.settleOutage != nil || e.closed {
		return
	}
	for s := range e.settlers {
		if now.Sub(s.began) < slowSettle {
			return
		}
	}
	e.addSettler()
}

func (e *engine[T]) settleLoop(s *settler[T]) {
	pprof.SetGoroutineLabels(e.settling) // not those of the worker that started it
	for {
		time.Sleep(e.linger())
		e.mu.Lock()
		n := min(len(e.results), maxSettle)
		if n == 0 || e.closed {
			delete(e.settlers, s)
			e.mu.Unlock()
			return
		}
		s.jobs, s.began = e.results[:n:n], time.Now()
		e.results = append([]*job[T](nil), e.results[n:]...)
		results := make([]Result, n)
		for i, j := range s.jobs {
			results[i] = j.result
		}
		e.mu.Unlock()

		refused, err := e.settle(results)
		if !e.recordSettled(s, refused, err) {
			return
		}
	}
}

// linger says how long to let results gather: while the queue keeps the workers busy, waiting costs nothing and saves transactions.
func (e *engine[T]) linger() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queue) == 0 || len(e.results) == 0 || len(e.results) >= maxSettle/2 || e.queue[0].volatile {
		return 0
	}
	busyFor := time.Duration(float64(len(e.queue)) * e.meter.perItem / float64(e.cfg.Workers))
	return min(max(busyFor/2, time.Millisecond), maxLinger)
}

// settle calls the source until it answers, or until there is no more time.
func (e *engine[T]) settle(results []Result) (BatchError, error) {
	for outages := 1; ; outages++ {
		err := scope.Catch(func() error { return e.session.Settle(e.settling, results) })
		if refused, ok := errors.AsType[BatchError](err); ok || err == nil {
			return refused, nil
		}
		if isPermanent(err) || e.settling.Err() != nil {
			return nil, err
		}
		e.mu.Lock()
		news := e.settleOutage == nil
		e.settleOutage = err
		e.mu.Unlock()
		if news {
			e.scope.Logger.Warn("results cannot be recorded; trying until they can", scope.WithPanicStack(err, "items", len(results), "error", err)...)
		}
		pause := outageBackoff.after(outages)
		if e.stopping() {
			pause = min(pause, 4*outageBackoff.Min)
		}
		select {
		case <-time.After(pause):
		case <-e.settling.Done():
			return nil, err
		}
	}
}

// recordSettled counts what the source recorded, and reports whether the settler should go on.
func (e *engine[T]) recordSettled(s *settler[T], refused BatchError, err error) bool {
	again, later := map[int]Result{}, map[int]time.Duration{}
	for i, cause := range refused {
		if retry, ok := errors.AsType[retryError](cause); ok {
			later[i] = retry.after
		} else if i >= 0 && i < len(s.jobs) && cause != nil && !errors.Is(cause, ErrSuperseded) && s.jobs[i].result.Outcome == Done {
			j := s.jobs[i]
			again[i] = e.judge(j, cause, false)
			e.failures.note(j.Item.Key, j.Item.Attempt, again[i])
		}
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || (err != nil && !isPermanent(err)) {
		return false // finishSettling names the jobs
	}
	if err != nil {
		e.failLocked(err)
	}
	e.settleOutage = nil
	for i, j := range s.jobs {
		if delay, ok := later[i]; ok {
			e.postpone(j, delay)
			continue
		}
		e.unsettled--
		if result, ok := again[i]; ok {
			e.submit(j, result)
			continue
		}
		switch {
		case j.result.Outcome == Abandoned:
			continue
		case err != nil:
			e.account(j, scope.Lost)
		case refused[i] != nil || j.result.Outcome == HandedBack:
			e.count(Result{Outcome: HandedBack})
			e.account(j, scope.HandedBack)
		case j.result.Outcome == Dead && j.hurried:
			e.count(j.result)
			e.account(j, scope.Lost)
		case j.result.Outcome == Retry:
			e.count(j.result)
			e.account(j, scope.HandedBack)
		default:
			e.count(j.result)
			e.account(j, scope.Finished)
		}
		e.forget(j)
	}
	s.jobs = nil
	signal(e.room)
	signal(e.wake) // a settled item may free the next of its group or cycle
	signal(e.progress)
	return true
}

// postpone sets a result aside, so that it holds up neither other results nor claiming. Task.mu is held.
func (e *engine[T]) postpone(j *job[T], delay time.Duration) {
	e.freeShare(j)
	e.postponed[j] = time.AfterFunc(delay, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.postponed, j)
		e.unsettled--
		e.submit(j, j.result)
	})
}

func (e *engine[T]) forget(j *job[T]) {
	e.held--
	e.freeShare(j)
}

// freeShare stops counting a job among the retries and the suspects, whose number is limited.
func (e *engine[T]) freeShare(j *job[T]) {
	if j.retry {
		e.heldRetries--
	}
	if j.alone {
		e.heldAlone--
	}
	j.retry, j.alone = false, false
}

func (e *engine[T]) count(result Result) {
	switch result.Outcome {
	case Done:
		e.stats.Done++
	case Retry:
		e.stats.Retried++
		e.stats.LastError = result.Err.Error()
	case Dead:
		e.stats.Dead++
		e.stats.LastError = result.Err.Error()
	case HandedBack, Abandoned:
		e.stats.HandedBack++
	}
}
