package task

import (
	"context"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

const (
	firstPoll = 4 * time.Millisecond // polling starts here after work and slows to PollInterval
	// aloneWait bounds each wait for other work to end before a suspect runs.
	aloneWait = 5 * time.Second
	// aloneLimit bounds how long one suspect keeps the whole process waiting.
	aloneLimit = time.Minute
)

// outageBackoff paces calls to a source that is down.
var outageBackoff = Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}

// claimLoop keeps the queue fed until the task halts.
func (e *engine[T]) claimLoop() {
	exit := scope.ErrGoexit
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if exit != nil {
			e.failLocked(exit)
		}
		e.claiming = false
		signal(e.progress)
	}()

	// Nothing is sent until every task of the phase has passed its checks.
	select {
	case <-e.scope.PhaseReady:
	case <-e.halted.Done():
	}
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	poll, outages, empty, polling := firstPoll, 0, false, false
	for !e.stopping() {
		e.mu.Lock()
		demand, retryIn := e.demand(time.Now())
		demand.Verify = e.cfg.UntilEmpty && empty && e.held == 0
		e.mu.Unlock()
		demand.Polling, polling = polling && !demand.Verify, false
		if demand.Max == 0 {
			e.pause(timer, retryIn, e.room, e.wake)
			continue
		}

		claimed, err := e.claim(demand)
		empty = err == nil && len(claimed.Deliveries) == 0
		if err != nil {
			outages++
			e.pause(timer, outageBackoff.after(outages), nil, nil)
			continue
		}
		outages = 0
		switch {
		case claimed.Suspect && e.runAlone(timer), !empty:
			poll = firstPoll
		case claimed.Drained && demand.Verify:
			e.mu.Lock()
			e.drained = true
			e.mu.Unlock()
			e.halt()
		case claimed.More, claimed.Drained && e.cfg.UntilEmpty && e.locked(e.holdsNothing):
		case claimed.Wait > 0:
			e.pause(timer, claimed.Wait, nil, e.wake)
		default:
			wait := poll
			if poll >= e.cfg.PollInterval {
				wait = scope.UntilBeat(e.cfg.PollInterval)
			}
			polling = e.pause(timer, wait, nil, e.wake)
			poll = min(2*poll, e.cfg.PollInterval)
		}
	}
	exit = nil
}

func (e *engine[T]) holdsNothing() bool { return e.held == 0 }

// pause waits for d (for ever if zero), for either channel, or for the halt. It reports whether the time ran out.
func (e *engine[T]) pause(timer *time.Timer, d time.Duration, a, b <-chan struct{}) bool {
	timer.Stop()
	if d > 0 {
		timer.Reset(d)
	}
	select {
	case <-timer.C:
		return true
	case <-a:
	case <-b:
	case <-e.halted.Done():
	}
	return false
}

// claim asks the source once and queues what it gives.
func (e *engine[T]) claim(demand Demand) (claimed Claimed[T], err error) {
	err = scope.Catch(func() (err error) {
		claimed, err = e.session.Claim(e.halted, demand)
		return err
	})
	now := time.Now()
	jobs := make([]job[T], len(claimed.Deliveries))
	for i, d := range claimed.Deliveries {
		d.Item.receipt = d.Receipt
		d.Item.Attempt = max(d.Item.Attempt, 1)
		jobs[i] = job[T]{Delivery: d, claimed: now, volatile: claimed.Volatile, retry: d.Item.Attempt > 1, alone: demand.Alone}
		if d.Err != nil {
			e.failures.note(d.Item.Key, d.Item.Attempt, Result{Outcome: Dead, Err: d.Err})
		}
	}

	e.mu.Lock()
	for i := range jobs {
		e.admit(&jobs[i])
	}
	if e.stopping() || e.stats.Paused {
		e.handBackQueue()
	}
	e.rouse()
	wasDown := e.claimOutage != nil
	if isPermanent(err) {
		e.failLocked(err)
	} else if !e.stopping() {
		e.claimOutage = err
	}
	isDown := e.claimOutage != nil
	e.mu.Unlock()

	if isDown && !wasDown {
		e.scope.Logger.Warn("the source is unavailable; waiting for it", scope.WithPanicStack(err, "error", err)...)
	} else if wasDown && !isDown {
		e.scope.Logger.Info("the source is back")
	}
	return claimed, err
}

func (e *engine[T]) admit(j *job[T]) {
	e.held++
	if j.alone {
		e.heldAlone++
	}
	if e.retryWasLast = j.retry; j.retry {
		e.heldRetries++
		e.retries.spend()
	} else {
		e.fresh.spend()
	}
	if j.Err != nil {
		e.submit(j, Result{Outcome: Dead, Err: j.Err})
		return
	}
	e.enqueue(j)
}

func (e *engine[T]) enqueue(j *job[T]) {
	e.queue = append(e.queue, j)
	e.queuedBytes += j.Size
}

// requeue ends a volatile job's wait.
func (e *engine[T]) requeue(j *job[T]) {
	if timer, ok := e.waiting[j]; ok {
		timer.Stop()
		delete(e.waiting, j)
		e.enqueue(j)
		e.rouse()
	}
}

// handBackQueue returns every queued job to the source. Volatile jobs have nowhere to go:
// they stay until the work is cancelled, and are then lost.
func (e *engine[T]) handBackQueue() {
	e.queue = slices.DeleteFunc(e.queue, func(j *job[T]) bool {
		if j.volatile && e.work.Err() == nil {
			return false
		}
		e.queuedBytes -= j.Size
		e.handBack(j, 0)
		return true
	})
	signal(e.progress)
}

// runAlone runs one item that is suspected of crashing its process while nothing else runs,
// so that another crash is known to be its fault. It reports whether there was one.
func (e *engine[T]) runAlone(timer *time.Timer) bool {
	await := func(limit time.Duration, done func() bool) {
		for end := time.Now().Add(limit); time.Now().Before(end) && !e.stopping() && !e.locked(done); {
			e.pause(timer, max(time.Until(end), 1), e.room, nil)
		}
	}
	await(aloneWait, e.holdsNothing)
	ctx, cancel := context.WithTimeout(e.halted, aloneWait)
	defer cancel()
	if !processGate.shut(ctx) {
		return false
	}
	defer processGate.open()

	if e.locked(func() bool { return e.busy == e.cfg.Workers || len(e.queue) > 0 || e.stats.Paused || e.stopping() }) {
		return false
	}
	claimed, _ := e.claim(Demand{Max: 1, Bytes: maxQueuedBytes, Window: 1, Alone: true}) // claim records the error
	await(aloneLimit, func() bool { return e.heldAlone == 0 })
	return len(claimed.Deliveries) > 0
}
