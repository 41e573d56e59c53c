package lastcall

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/reserve"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

// stage is a phase as it is run, with its defaults filled in.
type stage struct {
	phase               *Phase // nil for the outermost stage
	timeout, ownReserve time.Duration
	ready               chan struct{}

	// Replace changes these under App.mu, until the stop is asked for.
	units   []*unit
	reserve time.Duration

	// Guarded by App.mu.
	stopAt, stoppedAt time.Time
}

// plan turns the phases into stages, the outermost first, and finds every fault that shows without starting anything.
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
	stages = []*stage{outermost}
	for i, phase := range phases {
		st := &stage{
			phase:      phase,
			timeout:    notNegative("Phase.Timeout", phase.Timeout),
			ownReserve: notNegative("Phase.Reserve", phase.Reserve),
			ready:      make(chan struct{}),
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
			home.units = append(home.units, a.newUnit(ctx, s, traits, home.ready))
			if err := validate(s, traits); err != nil {
				faults = append(faults, err)
			}
		}
		stages = append(stages, st)
	}
	return stages, faults
}

func validate(s Service, traits trait.Values) error {
	if traits.Validate == nil {
		return nil
	}
	if err := traits.Validate(); err != nil {
		return fmt.Errorf("%s: %w", s.Name(), err)
	}
	return nil
}

// arrange returns the stages that have services, and gives each its reserve.
func (a *App) arrange(planned []*stage) ([]*stage, error) {
	stages := slices.DeleteFunc(slices.Clone(planned), func(st *stage) bool { return len(st.units) == 0 })
	reserves, err := a.divideBudget(stages)
	for i, st := range stages {
		st.reserve = reserves[i]
	}
	return stages, err
}

// divideBudget returns a reserve for each stage, also if they do not fit.
func (a *App) divideBudget(stages []*stage) ([]time.Duration, error) {
	request := reserve.Request{Budget: a.budget(), LameDuck: a.cfg.LameDuck}
	for _, st := range stages {
		if st.phase == nil {
			request.Outermost = true
		} else {
			request.Phases = append(request.Phases, st.ownReserve)
		}
	}
	reserves, err := request.Divide()
	if err != nil && a.cfg.Budget > 0 {
		return reserves, &ConfigError{"Budget", err.Error()}
	}
	return reserves, nil
}

// warnOfLongTimeouts names each phase whose timeout is more than the whole budget.
func (a *App) warnOfLongTimeouts() {
	for _, st := range a.stages {
		if st.timeout <= a.budget() {
			continue
		}
		var names []string
		for _, u := range st.units {
			names = append(names, u.name)
		}
		a.log.Post(slog.LevelWarn, "a phase's timeout is longer than the budget, which will cut it short; raise the budget or lower the timeout",
			"services", strings.Join(names, ", "), "timeout", st.timeout, "budget", a.budget())
	}
}

// budget is Config.Budget, or a stand-in that lets closers run when that is itself at fault.
func (a *App) budget() time.Duration {
	if a.cfg.Budget < 0 {
		return 5 * time.Second
	}
	return a.cfg.Budget
}

// schedule gives the timetable of the stage at index i if it begins to stop at now, in a stop that was asked for at askedAt.
func (a *App) schedule(i int, askedAt, now time.Time) scope.Schedule {
	end := askedAt.Add(a.budget())
	for _, later := range a.stages[:i] {
		end = end.Add(-later.reserve)
	}
	if timeout := a.stages[i].timeout; timeout > 0 && now.Add(timeout).Before(end) {
		end = now.Add(timeout)
	}
	return scope.Schedule{CancelAt: end.Add(-min(time.Second, max(end.Sub(now), 0)/4)), End: end}
}
