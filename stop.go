package lastcall

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

const (
	firstNotice = time.Second // a stop slower than this says what it waits for
	noticeEvery = 3 * time.Second
	// leastTurn is what a phase gets when the process was frozen past its whole window.
	leastTurn = 20 * time.Millisecond
)

// cutItem is open work that the stop cancelled or left behind.
type cutItem struct {
	scope.Open
	at    time.Time
	stack string
}

// drain carries out the stop: the lame duck, then each phase in reverse.
func (a *App) drain() {
	a.mu.Lock()
	lameDuck := a.state == StateLameDuck
	a.mu.Unlock()
	if lameDuck {
		a.log.Post(slog.LevelInfo, "lame duck: not ready, still serving", "for", a.cfg.LameDuck)
		select {
		case <-time.After(time.Until(a.stopAt.Add(a.cfg.LameDuck))):
		case <-a.aborting:
		}
	}
	a.mu.Lock()
	a.state = StateDraining
	a.mu.Unlock()

	notice := time.NewTimer(firstNotice)
	defer notice.Stop()
	aborting := a.aborting
	for i, st := range slices.Backward(a.stages) {
		aborting = a.await(st.units, a.beginStage(i), notice, aborting)
		a.endStage(st)
	}
}

// await waits for units that were asked to return, and cancels their work when the schedule says so.
// If aborting is closed it cancels the work of the whole app. It returns aborting, or nil once that is done.
func (a *App) await(units []*unit, schedule scope.Schedule, notice *time.Timer, aborting chan struct{}) chan struct{} {
	cancel := time.After(time.Until(schedule.CancelAt))
	end := time.After(max(time.Until(schedule.End), leastTurn))
	for waiting := a.live(units); len(waiting) > 0; {
		select {
		case <-waiting[0].returned:
			waiting = waiting[1:]
		case <-aborting:
			aborting = nil
			a.cancelWork(slices.DeleteFunc(slices.Collect(a.units()), func(u *unit) bool { return u.traits.Hook }))
		case <-cancel:
			a.cancelWork(units)
		case <-notice.C:
			a.logWaiting(units, schedule)
			notice.Reset(noticeEvery)
		case <-end:
			waiting = nil
		}
	}
	return aborting
}

// beginStage ends the contexts of a phase's services.
func (a *App) beginStage(i int) scope.Schedule {
	st, now := a.stages[i], time.Now()
	schedule := a.schedule(i, a.stopAt, now)
	var latecomers []*unit
	a.mu.Lock()
	st.stopAt = now
	for _, u := range st.units {
		if u.live() {
			u.state = StateStopping
		} else if u.state == StateNew && u.traits.Always {
			latecomers = append(latecomers, u)
		}
	}
	a.mu.Unlock()
	for _, u := range st.units {
		if _, earlier := u.scope.Schedule(); !earlier { // Replace may have given it one
			u.scope.SetSchedule(schedule)
		}
		u.endRun()
	}
	for _, u := range latecomers {
		a.launch(u)
	}
	return schedule
}

func (a *App) live(units []*unit) []*unit {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return !u.live() })
}

// cancelWork notes what the units are doing, and then cancels it.
func (a *App) cancelWork(units []*unit) {
	stacks, now := scope.CaptureStacks(), time.Now()
	a.mu.Lock()
	for _, u := range units {
		if !u.live() || u.scope.Work.Err() != nil {
			continue
		}
		u.cancelled = cutItems(u.scope.Ledger.Tally().Running, stacks, now)
		if u.overran = len(u.cancelled) > 0 || u.state == StateStopping; u.overran {
			u.stack = stacks.Service(u.label)
			a.log.Post(slog.LevelWarn, "cancelling work", "service", u.name, "items", len(u.cancelled))
		}
	}
	a.mu.Unlock()
	for _, u := range units {
		u.endWork()
	}
}

func cutItems(open []scope.Open, stacks scope.Stacks, now time.Time) []cutItem {
	items := make([]cutItem, len(open))
	for i, o := range open {
		items[i] = cutItem{o, now, stacks.Lane(o.Lane)}
	}
	return items
}

// endStage abandons what has not returned and fixes the phase's part of the report.
func (a *App) endStage(st *stage) {
	stacks, now := a.stacksIfBusy(st.units), time.Now()
	a.mu.Lock()
	st.stoppedAt = now
	for _, u := range st.units {
		u.conclude(st.stopAt, now, stacks)
		if err := cmp.Or(u.shortfall(), u.scope.LeftUndone()); err != nil && !slices.ContainsFunc(a.faults, isConfigFault) {
			a.faults = append(a.faults, fmt.Errorf("%s: %w", u.name, err))
		}
	}
	a.mu.Unlock()
	for _, u := range st.units {
		u.endWork()
		u.endCleanup()
	}
}

// stacksIfBusy reads the stacks only if they have something to show of units.
func (a *App) stacksIfBusy(units []*unit) scope.Stacks {
	if len(a.live(units)) > 0 || slices.ContainsFunc(units, hasOpenWork) {
		return scope.CaptureStacks()
	}
	return scope.Stacks{}
}

// conclude abandons the unit if it has not returned, and writes its report. It needs App.mu.
func (u *unit) conclude(askedAt, now time.Time, stacks scope.Stacks) {
	tally := u.scope.Ledger.Tally()
	if u.live() {
		u.state, u.returnedAt = StateAbandoned, now
	}
	if u.state == StateAbandoned || len(tally.Running) > 0 && u.state != StateFailed {
		u.stack = stacks.Service(u.label)
	}
	u.report = u.summarize(askedAt, tally, cutItems(tally.Running, stacks, now))
}

func hasOpenWork(u *unit) bool { return len(u.scope.Ledger.Tally().Running) > 0 }

func isConfigFault(err error) bool { return errors.Is(err, ErrConfig) }

// shortfall says what a stopped unit left undone, if anything.
func (u *unit) shortfall() error {
	switch {
	case u.traits.Job && u.state != StateFinished && u.state != StateFailed:
		return errors.New("the job was interrupted before it finished")
	case u.state == StateAbandoned:
		return fmt.Errorf("%w: it did not return in time and was abandoned", ErrCutOff)
	case u.report.Lost > 0 && !errors.Is(u.err, ErrCutOff): // unless it has said so itself
		return fmt.Errorf("%w: %d lost", ErrCutOff, u.report.Lost)
	}
	return nil
}

// logWaiting says who is holding the stop up.
func (a *App) logWaiting(units []*unit, schedule scope.Schedule) {
	const shown = 3
	for _, u := range a.live(units) {
		attrs := []any{"service", u.name, "time_left", round(time.Until(schedule.End))}
		if running := runningItems(u.scope.Ledger.Tally().Running); len(running) > 0 {
			var oldest []string
			for _, item := range running[:min(shown, len(running))] {
				oldest = append(oldest, fmt.Sprintf("%s (%v)", item.ID, item.Age))
			}
			attrs = append(attrs, "items", len(running), "oldest", strings.Join(oldest, ", "))
		}
		a.log.Post(slog.LevelInfo, "waiting for", attrs...)
	}
}
