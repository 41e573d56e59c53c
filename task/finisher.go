package task

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/recount"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task/internal/pace"
	"github.com/lastcall/lastcall/task/internal/timetable"
)

const (
	// finishMargin is the time left over for a last call beyond what calls have lately taken.
	finishMargin     = 250 * time.Millisecond
	checkMarginEvery = 10 * time.Millisecond
)

// finisher watches the clock for a task that finishes its backlog at a stop, and counts what it leaves.
// It is the claimer that finds out when nothing is due. The methods take the task's lock themselves.
type finisher struct {
	mu       *sync.Mutex
	times    *timetable.Timetable
	scope    *scope.Scope
	stats    *Stats
	callTime *pace.Longest
	wake     bell
}

// haltInTime returns once claiming has ended. It ends it when a new call could no longer finish, or if the task is paused.
func (f *finisher) haltInTime() {
	select {
	case <-f.times.BacklogTurn():
	case <-f.times.Claiming.Done():
		return
	}
	if f.scope.Replaced() {
		f.times.Halt()
		return
	}
	f.scope.Logger.Info("finishing the backlog")
	f.wake.ring()
	schedule, bounded := f.scope.Schedule()
	margin := min(finishMargin, time.Until(schedule.CancelAt)/4)
	for {
		f.mu.Lock()
		paused, callTime := f.stats.Paused, f.callTime.Get(time.Now())
		f.mu.Unlock()
		if paused || bounded && time.Until(schedule.CancelAt) <= callTime*3/2+margin {
			f.times.Halt()
		}
		select {
		case <-time.After(checkMarginEvery):
		case <-f.times.Claiming.Done():
			return
		}
	}
}

// leftPending returns an error unless the source is known to have nothing pending. Drained is what its last claim said.
func (f *finisher) leftPending(session closer, drained bool) error {
	backlog, err := f.count(session)
	switch {
	case err != nil && drained, err == nil && backlog.Pending == 0:
		return nil
	case err != nil:
		return fmt.Errorf("%w: the backlog was not finished, and what is left could not be counted: %s", lastcall.ErrCutOff, err.Error())
	case backlog.Capped:
		return fmt.Errorf("%w: the backlog was not finished: at least %d left pending", lastcall.ErrCutOff, backlog.Pending)
	}
	return fmt.Errorf("%w: the backlog was not finished: %d left pending", lastcall.ErrCutOff, backlog.Pending)
}

func (f *finisher) count(session closer) (backlog Backlog, err error) {
	inspector, ok := session.(Inspector)
	if !ok {
		return backlog, errors.New("the source keeps no count")
	}
	ctx, cancel := f.times.UntilAbandoned()
	defer cancel()
	err = guard(func() (err error) {
		backlog, err = inspector.Backlog(recount.Ask(ctx))
		return err
	})
	return backlog, err
}
