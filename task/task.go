package task

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/trait"
)

type traits = trait.Set

// Task is a running task, whatever its item type. Its methods are safe for concurrent use.
type Task struct {
	traits
	name    string
	invalid error
	run     func(context.Context) error
	inspect func(context.Context) (closer, error)
	active  atomic.Bool
	board   board
}

// New returns a task. It starts nothing; faults in cfg come back from Run.
func New[T any](cfg Config[T]) *Task {
	t := &Task{name: cfg.Name, invalid: cfg.validate(), board: board{wake: newBell()}}
	cfg = cfg.withDefaults()
	t.traits = trait.New(trait.Values{Job: cfg.UntilEmpty, WorkLimit: cfg.Timeout, Validate: func() error { return t.invalid }})
	t.board.stats = Stats{Name: cfg.Name, Workers: cfg.Workers, Durations: newHistogram()}
	t.run = func(ctx context.Context) error { return run(ctx, &t.board, cfg) }
	t.inspect = func(ctx context.Context) (closer, error) {
		if cfg.Source == nil {
			return nil, t.invalid
		}
		return cfg.Source.Open(ctx, OpenOptions{Task: cfg.Name, Logger: lastcall.Logger(ctx), Inspect: true})
	}
	return t
}

// Name returns the task's name.
func (t *Task) Name() string { return t.name }

// Run works until the stop. Outside an app the end of ctx is the stop, and handlers are never cancelled by it.
// Run may be called again after it has returned.
func (t *Task) Run(ctx context.Context) error {
	if t.invalid != nil {
		return t.invalid
	}
	if t.active.Swap(true) {
		return fmt.Errorf("%w: task %q is already running; add it once", lastcall.ErrConfig, t.name)
	}
	defer t.active.Store(false)
	defer func() {
		t.board.mu.Lock()
		defer t.board.mu.Unlock()
		t.board.current = nil
		t.board.stats.FleetPause, t.board.stats.Paused = nil, t.board.stats.PausedHere
	}()
	return t.run(ctx)
}

// Pause stops claiming in this process and hands back what was claimed ahead. Running handlers finish.
func (t *Task) Pause() { t.board.changePause(func() { t.board.stats.PausedHere = true }) }

// Resume undoes Pause. It does not lift [Task.PauseFleet].
func (t *Task) Resume() { t.board.changePause(func() { t.board.stats.PausedHere = false }) }

// SetWorkers changes [Config.Workers], before the task runs or while it does. With fewer workers the running
// handlers finish, and no call starts until their number is below n. It fails unless n is from 1 to 100,000.
func (t *Task) SetWorkers(n int) error {
	if n < 1 || n > maxWorkers {
		return fmt.Errorf("task %q cannot have %d workers: give 1 to %d, or call Pause for none", t.name, n, maxWorkers)
	}
	t.board.mu.Lock()
	defer t.board.mu.Unlock()
	t.board.stats.Workers = n
	if t.board.current != nil {
		t.board.current.setWorkers(n)
	}
	return nil
}

// Wake makes an idle task look at its source now. Call it after committing new work. It never blocks.
func (t *Task) Wake() { t.board.wake.ring() }

// Stats returns the task's figures without asking the source.
func (t *Task) Stats() Stats { return t.board.currentStats() }

// Backlog returns the work at the source. Like Dead, RetryDead and SkipDead it also works while
// the task is not running, and returns [errors.ErrUnsupported] if the source is no [Inspector].
func (t *Task) Backlog(ctx context.Context) (Backlog, error) {
	return withInspector(ctx, t, func(i Inspector) (Backlog, error) { return i.Backlog(ctx) })
}

// Dead lists up to limit dead items, latest first.
func (t *Task) Dead(ctx context.Context, limit int) ([]DeadItem, error) {
	return withInspector(ctx, t, func(i Inspector) ([]DeadItem, error) { return i.Dead(ctx, max(limit, 0)) })
}

// RetryDead gives the dead items with these keys fresh attempts, and returns how many there were. With no keys it takes all.
func (t *Task) RetryDead(ctx context.Context, keys ...string) (int, error) {
	defer t.Wake()
	return withInspector(ctx, t, func(i Inspector) (int, error) { return i.RetryDead(ctx, keys...) })
}

// SkipDead marks the dead items with these keys as done without handling them, and returns how many there were.
// That cannot be undone, so with no keys it skips none.
func (t *Task) SkipDead(ctx context.Context, keys ...string) (int, error) {
	if len(keys) == 0 {
		return 0, nil
	}
	return t.skipDead(ctx, keys)
}

// SkipAllDead is SkipDead for every dead item.
func (t *Task) SkipAllDead(ctx context.Context) (int, error) { return t.skipDead(ctx, nil) }

func (t *Task) skipDead(ctx context.Context, keys []string) (int, error) {
	defer t.Wake()
	return withInspector(ctx, t, func(i Inspector) (int, error) { return i.SkipDead(ctx, keys...) })
}

func withInspector[R any](ctx context.Context, t *Task, use func(Inspector) (R, error)) (result R, err error) {
	err = t.withSession(ctx, func(session closer) (err error) {
		inspector, ok := session.(Inspector)
		if !ok {
			return fmt.Errorf("the source of task %q keeps no backlog: %w", t.name, errors.ErrUnsupported)
		}
		result, err = use(inspector)
		return err
	})
	return result, err
}

// withSession lends the session of the current run, or else opens one to inspect.
func (t *Task) withSession(ctx context.Context, use func(closer) error) (err error) {
	var session closer
	t.board.mu.Lock()
	if t.board.current != nil {
		session = t.board.current.session
	}
	t.board.mu.Unlock()
	if session == nil {
		if session, err = t.inspect(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, session.Close(ctx)) }()
	}
	return use(session)
}
