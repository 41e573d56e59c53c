package task

import (
	"context"
	"errors"
	"log/slog"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task/internal/pace"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

const (
	maxSettle   = 2000
	maxSettlers = 4
	// maxLinger bounds how long results gather while more are on their way.
	maxLinger = 40 * time.Millisecond
	// They gather for at least lingerStep, and for quick work up to maxLingerSteps times that.
	lingerStep     = time.Millisecond
	maxLingerSteps = 10
	// slowSettle is the age at which a call of Settle no longer holds up the next: it may be waiting for one locked row.
	slowSettle = 250 * time.Millisecond
)

// recorder takes results to the source in batches, and keeps them through its outages.
// Its methods need the task's lock, except those that run on a settler.
type recorder[T any] struct {
	mu     *sync.Mutex
	settle func(context.Context, []Result) error
	times  *timetable.Timetable
	tally  *tally[T]
	bells  bells
	logger *slog.Logger
	// notifier is nil unless the config has OnResult.
	notifier *notifier[T]
	// queuedWork says for how long the workers have work without another claim. It is called with the lock.
	queuedWork func() time.Duration
	// rejudge decides a job that the source refused to record as done. It is called without the lock.
	rejudge func(*job[T], error) Result

	waiting   []*job[T]
	settlers  []*settler[T]
	postponed memory[T]
	// unrecorded counts the jobs in all three.
	unrecorded int
	outage     outage
	// postponement is the run of results that the source asked to get again later.
	postponement outage
	// lastOutcome is when the source last recorded an item as done, failed or dead.
	lastOutcome time.Time
	closed      bool
}

// settler is one goroutine that calls Settle. One runs while there are results; more join only a slow one.
type settler[T any] struct {
	jobs  []*job[T]
	began time.Time
}

func (r *recorder[T]) submit(j *job[T], result Result) {
	if r.closed {
		return
	}
	j.Lease = nil // The result may wait long, so it keeps only what it needs.
	if r.notifier == nil {
		var zero T
		j.Item.Value = zero
	}
	j.result = result
	j.result.Receipt = j.Receipt
	r.waiting = append(r.waiting, j)
	r.unrecorded++
	if len(r.settlers) == 0 {
		r.addSettler()
	}
}

// backlog counts the results that should hold up claiming. Postponed ones do so only beyond a bound.
func (r *recorder[T]) backlog() int { return r.unrecorded - min(r.postponed.len(), pace.MaxAhead) }

// relieve adds a settler if results wait behind slow ones.
func (r *recorder[T]) relieve(now time.Time) {
	quick := func(s *settler[T]) bool { return now.Sub(s.began) < slowSettle }
	if len(r.waiting) > 0 && len(r.settlers) < maxSettlers && r.outage.err == nil && !slices.ContainsFunc(r.settlers, quick) {
		r.addSettler()
	}
}

// trouble describes the source's outage, or else the oldest call that it has not answered.
func (r *recorder[T]) trouble() Stall {
	var oldest time.Time
	for _, s := range r.settlers {
		if len(s.jobs) > 0 && (oldest.IsZero() || s.began.Before(oldest)) {
			oldest = s.began
		}
	}
	return r.outage.trouble(oldest, "record results")
}

// close gives up, and returns how many results were not recorded. They count as lost.
func (r *recorder[T]) close() (lost int) {
	r.closed = true
	left := slices.Concat(r.waiting, r.postponed.takeAll())
	r.waiting = nil
	for _, s := range r.settlers {
		left = append(left, s.jobs...)
	}
	for _, j := range left {
		if j.result.Outcome != Abandoned {
			r.tally.lose(j)
			lost++
		}
	}
	return lost
}

func (r *recorder[T]) addSettler() {
	s := &settler[T]{began: time.Now()}
	r.settlers = append(r.settlers, s)
	go r.run(s)
}

// run is the life of one settler.
func (r *recorder[T]) run(s *settler[T]) {
	pprof.SetGoroutineLabels(r.times.Recording) // It must not pass for the worker that started it.
	for {
		r.linger()
		results := r.nextBatch(s)
		if len(results) == 0 {
			return
		}
		refused, err := r.settleUntilAnswered(results)
		if err != nil && !isPermanent(err) {
			return // Time is up. The jobs stay with the settler, for close to name.
		}
		r.conclude(s, refused, err)
	}
}

// linger lets results gather. While the queue keeps the workers busy, waiting costs nothing and saves transactions.
func (r *recorder[T]) linger() {
	for range maxLingerSteps {
		pause, again := r.nextPause()
		if time.Sleep(pause); !again {
			return
		}
	}
}

// nextPause says how long to linger, and whether to ask again then. Work that is too quick to be timed is
// waited for in steps, so that what was claimed together is recorded together.
func (r *recorder[T]) nextPause() (pause time.Duration, again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch work, waiting := r.queuedWork(), len(r.waiting); {
	case work == 0 || waiting == 0 || waiting >= maxSettle:
		return 0, false
	case work/2 < lingerStep:
		return lingerStep, true
	case waiting >= maxSettle/2:
		return 0, false
	default:
		return min(work/2, maxLinger), false
	}
}

// nextBatch gives the settler its next jobs. If there are none, the settler is gone.
func (r *recorder[T]) nextBatch(s *settler[T]) []Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := min(len(r.waiting), maxSettle)
	if n == 0 {
		r.settlers = slices.DeleteFunc(r.settlers, func(other *settler[T]) bool { return other == s })
		return nil
	}
	s.jobs, s.began = r.waiting[:n:n], time.Now()
	r.waiting = slices.Clone(r.waiting[n:])
	results := make([]Result, n)
	for i, j := range s.jobs {
		results[i] = j.result
	}
	return results
}

// settleUntilAnswered calls the source until it answers, or until there is no more time.
func (r *recorder[T]) settleUntilAnswered(results []Result) (refused BatchError, _ error) {
	ctx := r.times.Recording
	for failures := 1; ; failures++ {
		began := time.Now()
		err := guard(func() error { return r.settle(ctx, results) })
		if refused, ok := errors.AsType[BatchError](err); ok || err == nil {
			return refused, nil
		}
		if isPermanent(err) || ctx.Err() != nil {
			return nil, err
		}
		r.mu.Lock()
		news := r.outage.err == nil
		r.outage.note(err, began)
		r.mu.Unlock()
		if news {
			r.logger.Warn("results cannot be recorded; trying until they can", scope.WithPanicStack(err, "items", len(results), "error", err)...)
		}
		pause := sourceBackoff.after(failures)
		if r.times.Halted() {
			pause = min(pause, 4*sourceBackoff.Min)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// conclude deals with the source's answer: what it refused, or the error that fails the task.
func (r *recorder[T]) conclude(s *settler[T], refused BatchError, failure error) {
	later, again := map[int]retryError{}, map[int]Result{}
	for i, cause := range refused {
		if cause == nil || i < 0 || i >= len(s.jobs) {
			continue
		}
		cause = sound(cause)
		if retry, ok := errors.AsType[retryError](cause); ok {
			later[i] = retry
		} else if s.jobs[i].result.Outcome == Done && !errors.Is(cause, ErrSuperseded) {
			again[i] = r.rejudge(s.jobs[i], cause)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if failure != nil {
		r.times.Fail(failure)
	}
	r.outage = outage{}
	now := time.Now()
	for i, j := range s.jobs {
		if retry, ok := later[i]; ok {
			r.tally.freeShare(j)
			r.postponed.keep(j, retry.after)
			r.postponement.note(retry, now)
			continue
		}
		r.unrecorded--
		switch result, rejudged := again[i]; {
		case rejudged:
			r.submit(j, result)
		case j.result.Outcome == Abandoned: // It stays open in the ledger, since its handler still runs.
		case failure != nil:
			r.tally.lose(j)
		case refused[i] != nil:
			r.tally.superseded(j)
		default:
			r.tally.recorded(j)
			r.notifier.add(j, j.result)
			if j.result.Outcome != HandedBack {
				r.lastOutcome = now
			}
		}
	}
	if r.unrecorded == 0 {
		r.postponement = outage{}
	}
	s.jobs = nil
	r.bells.room.ring()
	r.bells.wake.ring() // A settled item may free the next of its group or cycle.
	r.bells.progress.ring()
}

// resubmit takes a postponed result whose time has come.
func (r *recorder[T]) resubmit(j *job[T]) {
	r.unrecorded--
	r.submit(j, j.result)
}
