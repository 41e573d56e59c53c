package lastcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/logqueue"
	"github.com/lastcall/lastcall/internal/reserve"
	"github.com/lastcall/lastcall/internal/scope"
)

// Config holds an app's options. The zero value is useful.
type Config struct {
	// Budget bounds the whole stop, lame duck included. The default is 25 s, inside Kubernetes' 30.
	Budget time.Duration
	// LameDuck is how long servers keep serving after readiness fails, so that balancers can move away.
	LameDuck time.Duration
	// StartTimeout bounds the whole start-up. The default is 1 minute.
	StartTimeout time.Duration
	// Logger gets the app's and the services' messages. The default is [slog.Default].
	// If its handler blocks, work goes on: lines are kept for it, and beyond 4,096 the oldest are dropped and counted.
	Logger *slog.Logger
}

// Phase is a set of services that start and stop side by side. Set its fields before [App.Run].
type Phase struct {
	// Timeout bounds this phase's stop. By default only the budget does. One above the budget gets a warning at the start.
	Timeout time.Duration
	// Reserve is the part of the budget that the phases which stop earlier must leave to this one.
	// The default is min(2 s, Budget / (2 × phases)).
	Reserve time.Duration

	app      *App
	services []Service
}

// These lend package host the app's log, and tell it whether the app reloads.
type (
	appLog     = scope.AppLog
	reloadFlag = scope.ReloadFlag //nolint:unused // package scope reaches it through its method
)

// App runs services and stops them. Its methods are safe for concurrent use.
type App struct {
	appLog
	reloadFlag //nolint:unused // as above
	cfg        Config
	// log takes the app's own lines without calling the handler, which is user code and must not make the stop late.
	log *logqueue.Queue

	started  chan struct{}
	stopping chan struct{}
	aborting chan struct{}

	// These are held for the whole of a Replace and of a Reload. The stop takes neither.
	replaceTurn sync.Mutex
	reloadTurn  chan struct{}

	mu         sync.Mutex // guards all below, and the marked fields of every stage and unit
	phases     []*Phase
	planned    []*stage // one for each phase; fixed once Run begins
	stages     []*stage // those that have services, in starting order; fixed once the stop is asked for
	runContext context.Context
	state      State
	runAt      time.Time
	reason     string
	stopAt     time.Time
	stoppedAt  time.Time
	faults     []error

	replacing   bool
	onReload    func(context.Context) error
	reloading   *ReloadReport      // of the reload that is under way
	endReload   context.CancelFunc // of that reload's context
	reloadError string
}

// New returns an app with no services. It starts nothing.
func New(cfg Config) *App {
	cfg.Budget = cmp.Or(cfg.Budget, reserve.DefaultBudget)
	cfg.StartTimeout = cmp.Or(cfg.StartTimeout, time.Minute)
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	var log *logqueue.Queue
	cfg.Logger, log = logqueue.Wrap(cfg.Logger)
	return &App{
		appLog:   scope.NewAppLog(log),
		cfg:      cfg,
		log:      log,
		state:    StateNew,
		started:  make(chan struct{}),
		stopping: make(chan struct{}),
		aborting: make(chan struct{}),

		reloadTurn: make(chan struct{}, 1),
	}
}

// Add appends a phase: it starts after those added before, and stops before them. It panics after Run has begun;
// see [Phase.Replace].
func (a *App) Add(services ...Service) *Phase {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.state != StateNew {
		panic("lastcall: Add called after Run")
	}
	phase := &Phase{app: a, services: append([]Service(nil), services...)}
	a.phases = append(a.phases, phase)
	return phase
}

// Services returns the services in the order they were added, wrappers included.
func (a *App) Services() []Service {
	a.mu.Lock()
	defer a.mu.Unlock()
	var services []Service
	for _, phase := range a.phases {
		services = append(services, phase.services...)
	}
	return services
}

// Started returns a channel that is closed once every phase is ready. It stays open if the stop comes first.
func (a *App) Started() <-chan struct{} { return a.started }

// Stopping returns a channel that is closed when the stop is asked for.
func (a *App) Stopping() <-chan struct{} { return a.stopping }

// Stop asks for the stop and returns at once. Only the first reason is kept.
func (a *App) Stop(reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.askLocked(reason)
}

// Abort asks for the stop, skips the lame duck and cancels all work now. Hand-back and hooks still run.
func (a *App) Abort(reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.askLocked(reason)
	if !scope.Closed(a.aborting) && a.state != StateStopped {
		a.log.Post(slog.LevelWarn, "aborting: cancelling work now", "reason", reason)
		close(a.aborting)
	}
}

func (a *App) askLocked(reason string) {
	if scope.Closed(a.stopping) {
		return
	}
	a.reason, a.stopAt = reason, time.Now()
	if a.state == StateRunning && a.cfg.LameDuck > 0 {
		a.state = StateLameDuck
	} else if a.state != StateNew {
		a.state = StateDraining
	}
	for u := range a.units() {
		u.scope.SetReplaced(false)
		u.markStop()
	}
	if a.endReload != nil {
		a.endReload()
	}
	a.log.Post(slog.LevelInfo, "stopping", "reason", reason, "budget", a.cfg.Budget)
	close(a.stopping)
}

// Run starts the phases, waits for the stop, and carries it out. It may be called once.
//
// The error is nil if nothing failed and nothing was lost. It wraps [ErrConfig] for a fault in the
// configuration, and [ErrCutOff] if the only trouble was work cut off or abandoned.
func (a *App) Run(ctx context.Context) error {
	planned, faults := a.plan(ctx)
	a.mu.Lock()
	if a.state != StateNew {
		a.mu.Unlock()
		return errors.New("lastcall: Run called twice; make a new App")
	}
	stages, err := a.arrange(planned)
	if err != nil {
		faults = append(faults, err)
	}
	a.planned, a.stages, a.faults, a.runContext, a.runAt, a.state = planned, stages, faults, ctx, time.Now(), StateStarting
	if scope.Closed(a.stopping) {
		a.stopAt, a.state = a.runAt, StateDraining
		for u := range a.units() {
			u.markStop()
		}
	} else if len(faults) > 0 {
		a.askLocked("bad configuration")
	}
	a.mu.Unlock()

	stopWithContext := func() { a.Stop(context.Cause(ctx).Error()) }
	if ctx.Err() != nil {
		stopWithContext()
	}
	defer context.AfterFunc(ctx, stopWithContext)()

	a.warnOfLongTimeouts()
	a.start()
	<-a.stopping
	a.drain()
	return a.conclude()
}

// start brings the phases up in order, until all are ready or the stop is asked for.
func (a *App) start() {
	timeout := time.NewTimer(a.cfg.StartTimeout)
	defer timeout.Stop()
	for _, st := range a.stages {
		if scope.Closed(a.stopping) {
			return
		}
		for _, u := range st.units {
			a.launch(u)
		}
		for _, u := range st.units {
			select {
			case <-u.ready:
			case <-a.stopping:
				return
			case <-timeout.C:
				a.failStart(st)
				return
			}
		}
		if scope.Closed(a.stopping) {
			return
		}
		close(st.ready)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.state == StateStarting {
		a.state = StateRunning
		a.log.Post(slog.LevelInfo, "ready", "took", Duration(time.Since(a.runAt)).String())
		close(a.started)
		a.stopIfJobsDoneLocked()
	}
}

func (a *App) failStart(st *stage) {
	stacks := scope.CaptureStacks()
	a.mu.Lock()
	defer a.mu.Unlock()
	var late []string
	for _, u := range st.units {
		if !scope.Closed(u.ready) {
			late = append(late, u.name)
			u.stack = stacks.Service(u.label)
		}
	}
	err := fmt.Errorf("not ready after %v: %s (raise the start timeout if it needs longer; a service written in Go must call lastcall.Ready)", a.cfg.StartTimeout, strings.Join(late, ", "))
	a.faults = append(a.faults, err)
	a.askLocked(err.Error())
}

func (a *App) stopIfJobsDoneLocked() {
	jobs := 0
	for u := range a.units() {
		if u.traits.Job {
			if u.returnedAt.IsZero() {
				return
			}
			jobs++
		}
	}
	if jobs > 0 && a.state == StateRunning && !a.replacing {
		a.askLocked("all jobs finished")
	}
}

// conclude logs the report and returns Run's error.
func (a *App) conclude() error {
	a.mu.Lock()
	a.state, a.stoppedAt = StateStopped, time.Now()
	_, err := verdict(a.faults)
	a.mu.Unlock()

	a.Report().log(a.log)
	a.log.Flush(a.stopAt.Add(a.budget()))
	return err
}

// units yields every unit in starting order.
func (a *App) units() func(func(*unit) bool) {
	return func(yield func(*unit) bool) {
		for _, st := range a.stages {
			for _, u := range st.units {
				if !yield(u) {
					return
				}
			}
		}
	}
}
