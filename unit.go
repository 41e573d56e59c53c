package lastcall

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

var errReturnedEarly = errors.New("returned before the stop (wrap it in lastcall.Job if it is meant to finish)")

// unit is one service as it is run.
//
//	new ──▶ starting ──▶ running ──▶ stopping ──▶ stopped, cancelled, interrupted or abandoned
//	            └───────────┴───────────┴───────▶ finished or failed
type unit struct {
	service Service
	name    string
	label   string
	traits  trait.Values
	scope   *scope.Scope
	ctx     context.Context

	// These end the three contexts a service sees, in the order of the stop.
	endRun, endWork, endCleanup context.CancelFunc

	ready    chan struct{}
	stopping chan struct{}
	returned chan struct{}

	// Guarded by App.mu.
	state      State
	err        error
	returnedAt time.Time
	baseline   Counts // the counts when the stop was asked for
	overran    bool   // its work was cancelled while it was busy
	cancelled  []cutItem
	stack      string
	notes      []string
	report     *ServiceReport // set when its phase has stopped
	// Replace is starting it, or has asked it to return. A failure is then Replace's to tell, and does not stop the app.
	joining, leaving bool
}

func (a *App) newUnit(ctx context.Context, s Service, traits trait.Values, phaseReady <-chan struct{}) *unit {
	u := &unit{
		service:  s,
		name:     s.Name(),
		traits:   traits,
		state:    StateNew,
		ready:    make(chan struct{}),
		stopping: make(chan struct{}),
		returned: make(chan struct{}),
	}
	u.scope = &scope.Scope{
		Logger:     a.cfg.Logger.With("service", u.name),
		Ledger:     new(scope.Ledger),
		PhaseReady: phaseReady,
		Started:    a.started,
		Stopping:   u.stopping,
		Ready: sync.OnceFunc(func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			if u.state == StateStarting {
				u.state = StateRunning
			}
			close(u.ready)
		}),
		Fail: func(err error) {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.blameLocked(u, err)
		},
		Note: func(text string) {
			a.mu.Lock()
			defer a.mu.Unlock()
			u.notes = append(u.notes[max(0, len(u.notes)-maxReportNotes+1):], text)
		},
	}
	u.scope.Work, u.endWork = context.WithCancel(context.Background())
	u.scope.Cleanup, u.endCleanup = context.WithCancel(context.Background())
	ctx, u.label = scope.LabelService(context.WithoutCancel(ctx), u.name)
	ctx = context.WithValue(scope.With(ctx, u.scope), jobKey{}, traits.Job)
	u.ctx, u.endRun = context.WithCancel(ctx)
	return u
}

// launch runs the service on a goroutine that the stop may abandon.
func (a *App) launch(u *unit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.launchLocked(u)
}

func (a *App) launchLocked(u *unit) {
	u.state = StateStarting
	go func() {
		pprof.SetGoroutineLabels(u.ctx)
		err := scope.ErrGoexit
		defer func() {
			a.noteReturn(u, err)
			close(u.returned)
			u.scope.Ready() // a job that has finished no longer holds up the start
		}()
		err = scope.Catch(func() error { return u.service.Run(u.ctx) })
	}()
}

// noteReturn decides what a service's return means.
func (a *App) noteReturn(u *unit, err error) {
	_, fromHook := errors.AsType[hookError](err)
	a.mu.Lock()
	defer a.mu.Unlock()
	if u.state == StateAbandoned {
		return
	}
	u.returnedAt = time.Now()
	stopping := scope.Closed(u.stopping)
	obeyed := stopping && !fromHook && onlyCancelled(err)
	switch {
	case u.traits.Job && err == nil:
		u.state = StateFinished
		a.stopIfJobsDoneLocked()
	case u.traits.Job && obeyed:
		u.state = StateInterrupted
	case stopping && errors.Is(err, ErrCutOff):
		u.state = StateCancelled
		a.blameLocked(u, err)
	case stopping && (err == nil || obeyed):
		u.state = StateStopped
		if u.overran {
			u.state = StateCancelled
		}
	default:
		if err == nil {
			err = errReturnedEarly
		}
		u.state, u.stack = StateFailed, scope.PanicStack(err)
		if errors.Is(err, ErrCutOff) && !errors.Is(err, ErrConfig) {
			err = errors.New(err.Error()) // with no stop to cut it off, this is a failure
		}
		a.blameLocked(u, err)
		if !errors.Is(err, ErrConfig) { // Run's caller prints those, and they read best unquoted
			a.log.Post(slog.LevelError, "service failed", scope.WithPanicStack(err, "service", u.name, "error", err)...)
		}
		if !a.inReplacement(u) {
			a.askLocked(u.name + " failed")
		}
	}
}

func (a *App) blameLocked(u *unit, err error) {
	u.err = errors.Join(u.err, err)
	if !a.inReplacement(u) {
		a.faults = append(a.faults, fmt.Errorf("%s: %w", u.name, err))
	}
}

// inReplacement reports whether the unit's fate is up to Replace. It needs App.mu.
func (a *App) inReplacement(u *unit) bool {
	return (u.joining || u.leaving) && !scope.Closed(a.stopping)
}

// markStop starts the count of what happens during the stop, and tells the service of it. It needs App.mu.
func (u *unit) markStop() {
	u.scope.Ledger.TakeLosses()
	u.baseline = countsOf(u.scope.Ledger.Tally())
	if !scope.Closed(u.stopping) {
		close(u.stopping)
	}
}

// live reports whether the service was launched and has not returned.
func (u *unit) live() bool {
	return u.state == StateStarting || u.state == StateRunning || u.state == StateStopping
}
