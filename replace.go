package lastcall

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

var errStopping = errors.New("the app is stopping")

// Replace makes services the phase's services while the app runs. The phase may have begun with none.
//
// A service that the phase already has, as the same value, is not touched. Its other services stop first, as they
// would in a stop of the app and with as much time. Work that this cuts off is logged, and does not change the exit
// code. Then the new services start, and Replace returns once all are ready.
//
// A task with a Timeout gets that much longer, so that a call which has begun is not cancelled. The tasks with the
// longest Timeout stop first, and the other services work on meanwhile. No task finishes its backlog for Replace.
//
// If a new service is at fault, nothing changes. If one fails to start, the new ones stop and the old ones
// are run again; should that fail too, the app stops. A stop of the app takes over whatever is running at
// that moment, and is not delayed. In all these cases Replace returns an error.
//
// Calls take turns. A service must not call Replace to remove itself, since Replace waits for it.
func (p *Phase) Replace(services ...Service) error {
	a := p.app
	if a == nil {
		return errors.New("lastcall: Replace needs a phase that App.Add returned")
	}
	a.replaceTurn.Lock()
	defer a.replaceTurn.Unlock()
	services = slices.Clone(services)
	if err := checkReplacement(p.services, services); err != nil {
		return err
	}
	st, err := a.beginReplacing(p, len(services) > 0)
	if err != nil {
		return err
	}
	defer a.endReplacing()

	oldServices, oldUnits := p.services, st.units
	if err = a.swap(st, services); err == nil {
		a.noteChanges(oldUnits, st.units)
		return nil
	} else if errors.Is(err, errStopping) {
		return err
	}
	if again := a.swap(st, oldServices); again != nil && !errors.Is(again, errStopping) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.faults = append(a.faults, err, again)
		a.askLocked("neither the new services nor the old ones would start")
		return errors.Join(err, again)
	}
	return err
}

// checkReplacement finds the faults that show without starting anything.
func checkReplacement(before, after []Service) error {
	if slices.ContainsFunc(slices.Concat(before, after), func(s Service) bool { return traitsOf(s).Outermost }) {
		return &ConfigError{"Replace", "the admin server cannot be replaced; add it in a phase of its own"}
	}
	var faults []error
	for _, s := range after {
		if s == nil {
			faults = append(faults, &ConfigError{"Replace", "one of the services is nil"})
		} else {
			faults = append(faults, validate(s, traitsOf(s)))
		}
	}
	return errors.Join(faults...)
}

// beginReplacing returns the phase's stage, if the app is running and its budget has room for the phase.
func (a *App) beginReplacing(p *Phase, occupied bool) (*stage, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if scope.Closed(a.stopping) {
		return nil, errStopping
	} else if a.state != StateRunning {
		return nil, errors.New("lastcall: Replace called before the app has started; wait for App.Started")
	}
	own := a.planned[slices.IndexFunc(a.planned, func(st *stage) bool { return st.phase == p })]
	after := slices.DeleteFunc(slices.Clone(a.planned), func(st *stage) bool { return st == own && !occupied || st != own && len(st.units) == 0 })
	if _, err := a.divideBudget(after); err != nil {
		return nil, err
	}
	a.replacing = true
	return own, nil
}

func (a *App) endReplacing() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replacing = false
	a.stopIfJobsDoneLocked()
}

// swap stops the stage's units that are not among services, and then starts the services that it lacks.
// Only the holder of replaceTurn changes a stage, and never once the stop is asked for.
func (a *App) swap(st *stage, services []Service) error {
	ready, leaving := make(chan struct{}), slices.Clone(st.units)
	var units, joining []*unit
	for _, s := range services {
		if i := slices.IndexFunc(leaving, func(u *unit) bool { return same(u.service, s) }); i >= 0 {
			units, leaving = append(units, leaving[i]), slices.Delete(leaving, i, i+1)
		} else {
			u := a.newUnit(a.runContext, s, traitsOf(s), ready)
			u.joining = true
			units, joining = append(units, u), append(joining, u)
		}
	}
	began := time.Now()
	a.dismiss(st, leaving)
	stacks := a.stacksIfBusy(leaving)

	a.mu.Lock()
	if scope.Closed(a.stopping) {
		a.mu.Unlock()
		return errStopping
	}
	for _, u := range leaving {
		a.releaseLocked(u, began, stacks)
	}
	st.phase.services, st.units = services, units
	a.stages, _ = a.arrange(a.planned) // beginReplacing has seen that they fit
	for _, u := range joining {
		a.launchLocked(u)
	}
	a.mu.Unlock()

	for _, u := range leaving {
		u.endWork()
		u.endCleanup()
	}
	return a.admit(joining, ready)
}

func same(a, b Service) bool { return reflect.ValueOf(a).Comparable() && a == b }

// admit waits until units are ready, and then closes ready. From then on their failure is the app's.
func (a *App) admit(units []*unit, ready chan struct{}) error {
	timeout := time.NewTimer(a.cfg.StartTimeout)
	defer timeout.Stop()
	for _, u := range units {
		select {
		case <-u.ready:
		case <-a.stopping:
			return errStopping
		case <-timeout.C:
			return fmt.Errorf("%s: not ready after %v", u.name, a.cfg.StartTimeout)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if scope.Closed(a.stopping) {
		return errStopping
	}
	var failures []error
	for _, u := range units {
		if u.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", u.name, u.err))
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	for _, u := range units {
		u.joining = false
	}
	close(ready)
	return nil
}
