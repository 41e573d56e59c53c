package assemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/internal/trait"
	"github.com/lastcall/lastcall/task"
)

// networkTimeout keeps a receiver that never answers from holding a worker for ever.
const networkTimeout = 30 * time.Second

// A worker is what stands behind one task: a table or a stream, and a destination.
type worker interface {
	// connect opens the source, and nothing else.
	connect(context.Context, purpose) problems
	// verify connects the source and the destination and checks them. It changes
	// and sends nothing, and passes over whatever planning found at fault.
	verify(context.Context, purpose) (TaskFindings, problems)
	close() error
}

func (p *Plan) planTask(name string, c config.Task, opts Options) {
	var w worker
	var t *task.Task
	if c.Stream != nil {
		w, t = p.planStream(name, c, opts)
	} else {
		w, t = p.planTable(name, c, opts)
	}
	if validate := trait.Of(t).Validate; validate != nil && len(p.faults.At("tasks."+name)) == 0 {
		p.add("tasks."+name, validate())
	}
	p.workers, p.tasks = append(p.workers, w), append(p.tasks, t)
}

// lateSource lets a task be made before its source is connected.
type lateSource[T any, S task.Source[T]] struct{ source atomic.Pointer[S] }

func (l *lateSource[T, S]) Open(ctx context.Context, opts task.OpenOptions) (task.Session[T], error) {
	s := l.source.Load()
	if s == nil {
		return nil, errors.New("not connected yet")
	}
	return (*s).Open(ctx, opts)
}

// taskConfig is all of a task's config but its handler.
func taskConfig[T any](name string, c config.Task, source task.Source[T], opts Options) task.Config[T] {
	cfg := task.Config[T]{
		Name: name, Source: source, Workers: c.Workers, BatchSize: c.Batch, Timeout: c.Timeout, Attempts: c.Attempts,
		Backoff: task.Backoff(c.Backoff), Rate: float64(c.Rate), PollInterval: c.PollInterval, UntilEmpty: opts.UntilEmpty,
	}
	if c.Webhook != nil || c.Publish != nil {
		cfg.Timeout = cmp.Or(c.Timeout, networkTimeout)
	}
	return cfg
}

// planDestination returns the task's webhook, command or publish destination,
// or nil if it has none or that is at fault.
func planDestination[T any](p *Plan, name string, c config.Task, build func(destination.Config) (*destination.Destination[T], error)) *destination.Destination[T] {
	cfg := destination.Config{Task: name, Body: c.Body, Batch: c.Batch > 0}
	switch {
	case c.Webhook != nil:
		w := c.Webhook
		cfg.Webhook = &destination.Webhook{URL: w.URL, Method: w.Method, Headers: w.Headers, Secret: w.Secret, Dead: w.Dead}
	case c.Command != nil:
		cfg.Command = &destination.Command{Argv: c.Command, Dir: p.file.Dir}
	case c.Publish != nil:
		cfg.Publish = &destination.Publish{URL: c.Publish.URL, Subject: c.Publish.Subject}
	default:
		return nil
	}
	d, err := build(cfg)
	p.add("tasks."+name, err)
	return d
}

// openDestination checks d against the names that its items will have, and connects it.
func openDestination[T any](ctx context.Context, f *config.File, key string, d *destination.Destination[T], names []string) problems {
	if d == nil {
		return nil
	}
	opened := place(f, key+".publish", d.Open(ctx))
	for i, found := range opened {
		if found.Key == key+".publish.subject" { // no stream stores it, yet
			opened[i].absence = true
		}
	}
	return append(place(f, key, d.Check(names)), opened...)
}

type handler[T any] = func(context.Context, task.Item[T]) error

// thenEach makes cfg run next for every item that its handler delivered. The
// timeout then covers delivery alone: a wait for the database must not fail an
// item that the receiver already has.
func thenEach[T any](cfg *task.Config[T], next handler[T]) {
	timeout, one, many := cfg.Timeout, cfg.Handle, cfg.HandleBatch
	cfg.Timeout = 0
	if one != nil {
		cfg.Handle = func(ctx context.Context, item task.Item[T]) error {
			if err := within(ctx, timeout, func(ctx context.Context) error { return one(ctx, item) }); err != nil {
				return err
			}
			return next(ctx, item)
		}
		return
	}
	cfg.HandleBatch = func(ctx context.Context, items []task.Item[T]) error {
		err := within(ctx, timeout, func(ctx context.Context) error { return many(ctx, items) })
		failed, perItem := errors.AsType[task.BatchError](err)
		if err != nil && !perItem {
			return err
		}
		return each(ctx, items, failed, next)
	}
}

func within(ctx context.Context, timeout time.Duration, deliver func(context.Context) error) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v: %w", timeout, context.DeadlineExceeded))
		defer cancel()
	}
	return deliver(ctx)
}

// each handles the items that have not already failed, and adds to the failures.
func each[T any](ctx context.Context, items []task.Item[T], failed task.BatchError, handle handler[T]) error {
	if failed == nil {
		failed = task.BatchError{}
	}
	for i, item := range items {
		if failed[i] != nil {
			continue
		}
		if err := handle(ctx, item); err != nil {
			failed[i] = err
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return failed
}

// deliverTo gives cfg the handler of d that suits its batch size.
func deliverTo[T any](cfg *task.Config[T], d *destination.Destination[T]) {
	if cfg.BatchSize > 0 {
		cfg.HandleBatch = d.HandleBatch
	} else {
		cfg.Handle = d.Handle
	}
}

// OpenTask connects the source of one task, for its dead items. Faults in the
// rest of the file, the task's destination included, are ignored.
func OpenTask(ctx context.Context, path, name string) (t *task.Task, closeTask func() error, err error) {
	p, err := Load(path, Options{})
	if err != nil {
		return nil, nil, err
	}
	for i, t := range p.tasks {
		if t.Name() != name {
			continue
		}
		if err := p.sourceFaults(name).Err(); err != nil {
			return nil, nil, err
		}
		found := p.workers[i].connect(ctx, forMending)
		if len(found) == 0 {
			_, err := t.Dead(ctx, 1) // so that a fault against the database gets its line
			found = placeChecked(p.file, "tasks."+name, err)
		}
		if len(found) > 0 {
			return nil, nil, errors.Join(found.err(), p.close())
		}
		return t, p.close, nil
	}
	problem := "there are none"
	if names := p.file.Tasks.Names(); len(names) > 0 {
		problem = config.Suggest(name, names)
	}
	return nil, nil, config.Faults{p.file.Fault("tasks", "no task is named %q; %s", name, problem)}
}

// sourceFaults returns the known faults that keep a task's source from being used.
func (p *Plan) sourceFaults(name string) (faults config.Faults) {
	key := "tasks." + name
	for _, part := range append([]string{"stream"}, config.TableKeys...) {
		if part != "sql" && part != "body" {
			faults = append(faults, p.faults.At(key+"."+part)...)
		}
	}
	for _, f := range p.faults {
		if f.Key == key {
			faults = append(faults, f)
		}
	}
	if c, _ := p.file.Tasks.Get(name); c.Stream == nil && c.Database == "" {
		faults = append(faults, p.faults.At("database")...)
	}
	if len(faults) > 0 {
		faults = append(faults, p.faults.At("env_file")...)
	}
	return faults
}
