package task

import (
	"context"
	"errors"
	"fmt"
	"sync"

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
	wake    chan struct{}

	mu     sync.Mutex // guards all below, and the marked fields of the engine
	active bool
	engine control // nil unless a session is open
	stats  Stats
}

// closer is what every Session has, whatever its item type.
type closer interface{ Close(context.Context) error }

// control is what a Task needs of its engine. Task.mu is held in each call.
type control interface {
	currentSession() closer
	handBackQueue()
	fillStats(*Stats)
}

// New returns a task. It starts nothing; faults in cfg come back from Run.
func New[T any](cfg Config[T]) *Task {
	t := &Task{name: cfg.Name, invalid: cfg.validate(), wake: make(chan struct{}, 1)}
	cfg = cfg.withDefaults()
	t.traits = trait.New(trait.Values{Job: cfg.UntilEmpty, Validate: func() error { return t.invalid }})
	t.stats = Stats{Name: cfg.Name, Workers: cfg.Workers, Durations: newHistogram()}
	t.run = func(ctx context.Context) error { return run(ctx, t, cfg) }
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
	t.mu.Lock()
	already := t.active
	t.active = true
	t.mu.Unlock()
	if already {
		return fmt.Errorf("%w: task %q is already running; add it once", lastcall.ErrConfig, t.name)
	}
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.active, t.engine = false, nil
	}()
	return t.run(ctx)
}

// Pause stops claiming in this process and hands back what was claimed ahead. Running handlers finish.
func (t *Task) Pause() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.Paused = true
	if t.engine != nil {
		t.engine.handBackQueue()
	}
}

// Resume undoes Pause.
func (t *Task) Resume() {
	t.mu.Lock()
	t.stats.Paused = false
	t.mu.Unlock()
	t.Wake()
}

// Wake makes an idle task look at its source now. Call it after committing new work. It never blocks.
func (t *Task) Wake() { signal(t.wake) }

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
	var session closer
	t.mu.Lock()
	if t.engine != nil {
		session = t.engine.currentSession()
	}
	t.mu.Unlock()
	if session == nil {
		if session, err = t.inspect(ctx); err != nil {
			return result, err
		}
		defer func() { err = errors.Join(err, session.Close(ctx)) }()
	}
	inspector, ok := session.(Inspector)
	if !ok {
		return result, fmt.Errorf("the source of task %q keeps no backlog: %w", t.name, errors.ErrUnsupported)
	}
	return use(inspector)
}

// signal wakes the receiver of a channel with room for one, without blocking.
func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
