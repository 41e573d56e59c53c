package lastcall

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// outermostReserve is enough for a management server to answer its last requests.
const outermostReserve = 500 * time.Millisecond

// stage is a phase as it is run, with its defaults filled in.
type stage struct {
	units            []*unit
	timeout, reserve time.Duration
	ready            chan struct{}

	// Guarded by App.mu.
	stopAt, stoppedAt time.Time
}

// plan turns the phases into stages and finds every fault that shows without starting anything.
func (a *App) plan(ctx context.Context) (stages []*stage, faults []error) {
	a.mu.Lock()
	phases := slices.Clone(a.phases)
	a.mu.Unlock()

	notNegative := func(field string, d time.Duration) time.Duration {
		if d < 0 {
			faults = append(faults, &ConfigError{field, fmt.Sprintf("%v is negative; give a positive duration, or none for the default", d)})
		}
		return max(d, 0)
	}
	notNegative("Budget", a.cfg.Budget)
	notNegative("LameDuck", a.cfg.LameDuck)
	notNegative("StartTimeout", a.cfg.StartTimeout)

	outermost := &stage{ready: make(chan struct{})}
	for i, phase := range phases {
		st := &stage{
			timeout: notNegative("Phase.Timeout", phase.Timeout),
			reserve: notNegative("Phase.Reserve", phase.Reserve),
			ready:   make(chan struct{}),
		}
		for _, s := range phase.services {
			if s == nil {
				faults = append(faults, &ConfigError{"Add", fmt.Sprintf("phase %d holds a nil service", i+1)})
				continue
			}
			traits, home := traitsOf(s), st
			if traits.Outermost {
				home = outermost
			}
			u := a.newUnit(ctx, s, traits, home)
			home.units = append(home.units, u)
			if traits.Validate != nil {
				if err := traits.Validate(); err != nil {
					faults = append(faults, fmt.Errorf("%s: %w", u.name, err))
				}
			}
		}
		if len(st.units) > 0 {
			stages = append(stages, st)
		}
	}

	share := min(2*time.Second, a.budget()/time.Duration(2*max(len(stages), 1)))
	if len(outermost.units) > 0 {
		outermost.reserve = min(outermostReserve, share/4)
		stages = slices.Insert(stages, 0, outermost)
	}
	var reserved time.Duration
	for i, st := range stages {
		if i < len(stages)-1 { // the phase that stops first needs no default: nothing comes before it
			st.reserve = cmp.Or(st.reserve, share)
		}
		reserved += st.reserve
	}
	if a.cfg.Budget > 0 && a.cfg.LameDuck+reserved >= a.cfg.Budget {
		faults = append(faults, &ConfigError{"Budget", fmt.Sprintf(
			"the lame duck (%v) and the phases' reserves (%v) fill the budget of %v; raise the budget or lower them",
			a.cfg.LameDuck, round(reserved), a.cfg.Budget)})
		for _, st := range stages { // so that closers still get their turn
			st.reserve = share
		}
	}
	return stages, faults
}

// budget is Config.Budget, or a stand-in that lets closers run when that is itself at fault.
func (a *App) budget() time.Duration {
	if a.cfg.Budget < 0 {
		return 5 * time.Second
	}
	return a.cfg.Budget
}

// schedule gives the timetable of the stage at index i if it begins to stop at now.
func (a *App) schedule(i int, now time.Time) scope.Schedule {
	end := a.stopAt.Add(a.budget())
	for _, later := range a.stages[:i] {
		end = end.Add(-later.reserve)
	}
	if timeout := a.stages[i].timeout; timeout > 0 && now.Add(timeout).Before(end) {
		end = now.Add(timeout)
	}
	return scope.Schedule{CancelAt: end.Add(-min(time.Second, max(end.Sub(now), 0)/4)), End: end}
}
