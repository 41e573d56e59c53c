package task

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

const (
	// firstPoll is the pause after the source first has nothing. It doubles up to PollInterval.
	firstPoll = 4 * time.Millisecond
	// probeEvery is how often a task that wants no work asks how its source is.
	probeEvery = 2 * time.Second
	// A task that is finishing its backlog looks at the source every finishingPoll. If items are left but none has
	// been due for nothingDueAfter, it gives up. That outlasts the task's own short delays, such as a hand-back's.
	finishingPoll   = 50 * time.Millisecond
	nothingDueAfter = 2 * handBackDelay
)

// claimTarget is the rest of the task as the claimer sees it. Its functions take the task's lock themselves.
type claimTarget[T any] struct {
	// demand says how much to claim. If nothing, it may say when to ask again.
	demand func() (Demand, time.Duration)
	// accept takes over what the source gave.
	accept       func(Demand, Claimed[T])
	holdsNothing func() bool
	// hadRoomForAll reports whether the latest claim was free to take from every partition.
	hadRoomForAll func() bool
}

// claimer is the goroutine that asks the source for work.
type claimer[T any] struct {
	mu        *sync.Mutex
	claimFrom func(context.Context, Demand) (Claimed[T], error)
	// probe is nil unless the source is a stall.Watcher.
	probe        func(context.Context) error
	target       claimTarget[T]
	times        *timetable.Timetable
	bells        bells
	logger       *slog.Logger
	pollInterval time.Duration
	untilEmpty   bool
	// isolate runs a crash suspect, which it gets from claim, and reports whether there was one.
	isolate func(claim func(Demand) (items int)) bool

	lastAsked time.Time
	// nothingDueSince is zero unless the latest claims have verified that nothing is due.
	nothingDueSince time.Time

	// The task's lock guards these.
	outage  outage
	asking  time.Time // It is when the running call of the source began, or zero.
	drained bool      // Nothing is left at the source, which ends a task that runs until empty.
	exited  bool
}

// run claims until the task halts. It begins once start is closed.
func (c *claimer[T]) run(start <-chan struct{}) {
	returned := false
	defer func() {
		if !returned {
			c.times.Fail(scope.ErrGoexit)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.exited = true
		c.bells.progress.ring()
	}()
	select {
	case <-start:
		c.loop()
	case <-c.times.BacklogTurn():
		if scope.Closed(start) {
			c.loop()
		}
		c.times.Halt()
	case <-c.times.Claiming.Done():
	}
	returned = true
}

func (c *claimer[T]) loop() {
	c.lastAsked = time.Now()
	poll, failures := firstPoll, 0
	foundNothing, polled, finishing := false, false, false
	for !c.times.Halted() {
		if !finishing && scope.Closed(c.times.BacklogTurn()) {
			finishing, foundNothing = true, false // Rows may have come since the latest claim.
		}
		endsWhenDrained := c.untilEmpty || finishing
		demand, retryIn := c.target.demand()
		demand.Verify = endsWhenDrained && foundNothing && c.target.holdsNothing()
		demand.Polling, polled = polled && !demand.Verify, false
		if demand.Max == 0 {
			c.rest(retryIn)
			continue
		}

		claimed, err := c.claim(demand)
		foundNothing = err == nil && len(claimed.Deliveries) == 0
		nothingDue := finishing && c.staysIdle(demand, claimed, foundNothing)
		if err != nil {
			failures++
			c.pause(sourceBackoff.after(failures), nil, nil)
			continue
		}
		failures = 0
		ranSuspect := claimed.Suspect && c.isolate(c.claimSuspect)
		switch {
		case ranSuspect || !foundNothing:
			poll = firstPoll
		case claimed.Drained && demand.Verify:
			c.finish()
		case claimed.More:
		case claimed.Drained && endsWhenDrained && c.target.holdsNothing(): // The next claim verifies it.
		case nothingDue:
			c.times.Halt()
		case finishing:
			c.pause(finishingPoll, nil, c.bells.wake)
		case claimed.Wait > 0:
			c.pause(claimed.Wait, nil, c.bells.wake)
		case poll >= c.pollInterval:
			polled = c.pause(scope.UntilBeat(c.pollInterval), nil, c.bells.wake)
		default:
			polled = c.pause(poll, nil, c.bells.wake)
			poll *= 2
		}
	}
}

// staysIdle takes note of a claim, and reports whether nothing has been due for nothingDueAfter.
func (c *claimer[T]) staysIdle(demand Demand, claimed Claimed[T], foundNothing bool) bool {
	if !foundNothing || !demand.Verify || claimed.Suspect || !c.target.hadRoomForAll() {
		c.nothingDueSince = time.Time{}
		return false
	}
	c.nothingDueSince = cmp.Or(c.nothingDueSince, c.lastAsked)
	askedForAll := demand.Fresh > 0 && demand.Retries > 0
	return askedForAll && c.lastAsked.Sub(c.nothingDueSince) >= nothingDueAfter
}

func (c *claimer[T]) finish() {
	c.mu.Lock()
	c.drained = true
	c.mu.Unlock()
	c.times.Halt()
}

// pause waits for d (for ever if zero), for either bell, or for the halt. It reports whether the time ran out.
func (c *claimer[T]) pause(d time.Duration, a, b bell) bool {
	var timeUp <-chan time.Time
	if d > 0 {
		timeUp = time.After(d)
	}
	select {
	case <-timeUp:
		return true
	case <-a:
	case <-b:
	case <-c.times.Claiming.Done():
	}
	return false
}

// rest waits while the task wants no work, for at most d unless that is zero. It keeps an eye on the source meanwhile.
func (c *claimer[T]) rest(d time.Duration) {
	if untilProbe := probeEvery - time.Since(c.lastAsked); untilProbe > 0 {
		c.pause(min(cmp.Or(d, untilProbe), untilProbe), c.bells.room, c.bells.wake)
		return
	}
	if c.probe != nil {
		_ = c.ask(c.probe) // The error has been noted.
		return
	}
	// This source can be asked for nothing but work, so its last error is too old to show.
	c.lastAsked = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage = outage{}
}

// claim asks the source once, and passes on what it gives, even beside an error.
func (c *claimer[T]) claim(demand Demand) (claimed Claimed[T], err error) {
	err = c.ask(func(ctx context.Context) (err error) {
		claimed, err = c.claimFrom(ctx, demand)
		return err
	})
	c.target.accept(demand, claimed)
	return claimed, err
}

func (c *claimer[T]) claimSuspect(demand Demand) (items int) {
	claimed, _ := c.claim(demand) // The error has been noted, and the next claim meets it again.
	return len(claimed.Deliveries)
}

// ask makes one call of the source, and keeps track of its outages.
func (c *claimer[T]) ask(call func(context.Context) error) error {
	c.mu.Lock()
	c.asking = time.Now()
	c.mu.Unlock()
	err := guard(func() error { return call(c.times.Claiming) })
	c.lastAsked = time.Now()
	if isPermanent(err) {
		c.times.Fail(err)
	}

	c.mu.Lock()
	wasDown := c.outage.err != nil
	if !c.times.Halted() { // The halt cancels the call, which says nothing of the source.
		c.outage.note(err, c.asking)
	}
	c.asking = time.Time{}
	isDown := c.outage.err != nil
	c.mu.Unlock()
	if isDown && !wasDown {
		c.logger.Warn("the source is unavailable; waiting for it", scope.WithPanicStack(err, "error", err)...)
	} else if wasDown && !isDown {
		c.logger.Info("the source is back")
	}
	return err
}

// trouble describes the source's outage, or else the call that it has not answered. It needs the task's lock.
func (c *claimer[T]) trouble() Stall {
	if c.exited {
		return Stall{}
	}
	asking := c.asking
	if c.probe == nil { // Any source but a watcher may block in Claim for as long as it has no work.
		asking = time.Time{}
	}
	return c.outage.trouble(asking, "find work")
}
