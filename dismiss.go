package lastcall

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// dismiss stops units while the app goes on. It first lets work that has a time limit of its own run to its end, the
// longest first, so that the other units do not stand idle meanwhile. What is left then gets the schedule of a stop.
//
// A real stop takes over the units that have no schedule yet. Its own can only be later, so it lets the others' stand.
func (a *App) dismiss(st *stage, units []*unit) {
	if len(units) == 0 {
		return
	}
	notice := time.NewTimer(firstNotice)
	defer notice.Stop()
	for _, group := range longestWorkFirst(units) {
		if !a.askToLeave(group) {
			return
		}
		a.awaitWork(group, notice)
	}

	a.mu.Lock()
	if scope.Closed(a.stopping) {
		a.mu.Unlock()
		return
	}
	now := time.Now()
	schedule := a.schedule(slices.Index(a.stages, st), now, now)
	for _, u := range units {
		u.scope.SetSchedule(schedule)
	}
	a.mu.Unlock()
	for _, u := range units {
		u.endRun()
	}
	a.await(units, schedule, notice, nil)
}

// longestWorkFirst groups the units that have the same limit on their work.
func longestWorkFirst(units []*unit) (groups [][]*unit) {
	sorted := slices.SortedStableFunc(slices.Values(units), func(a, b *unit) int { return cmp.Compare(b.traits.WorkLimit, a.traits.WorkLimit) })
	for i, u := range sorted {
		if i == 0 || u.traits.WorkLimit != sorted[i-1].traits.WorkLimit {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], u)
	}
	return groups
}

// askToLeave tells units to take no more work. It reports false if the app's stop has come first.
func (a *App) askToLeave(units []*unit) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if scope.Closed(a.stopping) {
		return false
	}
	for _, u := range units {
		u.leaving = true
		u.scope.SetReplaced(true)
		u.markStop()
		if u.live() {
			u.state = StateStopping
		}
	}
	return true
}

// awaitWork waits until a group has returned, the limit on its work has passed, or the app stops.
func (a *App) awaitWork(group []*unit, notice *time.Timer) {
	limit := group[0].traits.WorkLimit
	end, over := time.Now().Add(limit), time.After(limit)
	for waiting := a.live(group); len(waiting) > 0; {
		select {
		case <-waiting[0].returned:
			waiting = waiting[1:]
		case <-notice.C:
			a.logWaiting(group, scope.Schedule{End: end})
			notice.Reset(noticeEvery)
		case <-over:
			return
		case <-a.stopping:
			return
		}
	}
}

// releaseLocked tells how a unit that was dismissed has ended.
func (a *App) releaseLocked(u *unit, dismissedAt time.Time, stacks scope.Stacks) {
	u.conclude(dismissedAt, time.Now(), stacks)
	if err := u.shortfall(); err != nil {
		u.report.Error = errors.Join(u.err, err).Error()
	}
	u.report.log(a.log)
	if a.reloading != nil {
		a.reloading.Drained = append(a.reloading.Drained, *u.report)
	}
}
