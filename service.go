package lastcall

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

// Service is anything an [App] runs.
type Service interface {
	// Name identifies the service in logs, status and the report.
	Name() string
	// Run calls [Ready] once it can serve. When ctx ends it winds down and returns nil or
	// context.Canceled. Returning before the stop, even nil, is a failure unless the service
	// is a [Job]; so is a panic.
	Run(ctx context.Context) error
}

type traits = trait.Set

type funcService struct {
	traits
	name string
	run  func(context.Context) error
}

func (s *funcService) Name() string                  { return s.name }
func (s *funcService) Run(ctx context.Context) error { return s.run(ctx) }

func newFuncService(name string, missing bool, v trait.Values, run func(context.Context) error) Service {
	if missing {
		fault := &ConfigError{Field: "Add", Problem: "it was made from nil; pass the function or value to run"}
		v = trait.Values{Validate: func() error { return fault }}
		run = func(context.Context) error { return fault }
	}
	return &funcService{traits: trait.New(v), name: name, run: run}
}

// Func makes a service of a function that runs until its context ends. It is ready at once.
func Func(name string, fn func(context.Context) error) Service {
	return newFuncService(name, fn == nil, trait.Values{}, func(ctx context.Context) error {
		Ready(ctx)
		return fn(ctx)
	})
}

// OnStart makes a hook that runs when its phase starts. Later phases wait for it, and an error fails the start.
func OnStart(name string, fn func(context.Context) error) Service {
	return newFuncService(name, fn == nil, trait.Values{}, func(ctx context.Context) error {
		if err := fn(ctx); err != nil {
			return err
		}
		Ready(ctx)
		<-ctx.Done()
		return nil
	})
}

// OnStop makes a hook that runs when its phase stops, but only if start-up completed:
// a failed start must not overwrite a good backup. The hook's context has the phase's
// deadline, and an abort does not cancel it. A hook that the deadline cuts short counts as lost.
func OnStop(name string, fn func(context.Context) error) Service {
	return newFuncService(name, fn == nil, trait.Values{Hook: true}, func(ctx context.Context) error {
		sc := scope.From(ctx)
		Ready(ctx)
		<-ctx.Done()
		if !scope.Closed(sc.Started) {
			sc.Logger.Info("hook skipped: start-up did not complete")
			return nil
		}
		ctx = Finishing(ctx)
		if schedule, ok := sc.Schedule(); ok {
			ctx = withNominalDeadline{ctx, schedule.CancelAt}
		}
		work := Begin(ctx, name)
		defer work.End(Finished)
		err := fn(ctx)
		if err != nil && (ctx.Err() != nil || pastDeadline(ctx)) {
			work.End(Lost)
			return nil
		}
		return unmasked(err)
	})
}

// withNominalDeadline announces when a context will be cancelled, and leaves the
// cancelling to the app, which records the stacks first.
type withNominalDeadline struct {
	context.Context
	at time.Time
}

func (c withNominalDeadline) Deadline() (time.Time, bool) { return c.at, true }

func pastDeadline(ctx context.Context) bool {
	at, ok := ctx.Deadline()
	return ok && !time.Now().Before(at)
}

// hookError keeps a hook's own context.Canceled from passing for a clean return.
type hookError struct{ error }

func (e hookError) Unwrap() error { return e.error }

func unmasked(err error) error {
	if err == nil {
		return nil
	}
	return hookError{err}
}

// Closer makes a hook that closes c when its phase stops. It runs always: after a failed
// start, after a bad configuration, and when its phase never started.
func Closer(name string, c io.Closer) Service {
	return newFuncService(name, c == nil, trait.Values{Hook: true, Always: true}, func(ctx context.Context) error {
		Ready(ctx)
		<-ctx.Done()
		return unmasked(c.Close())
	})
}

// Defer is [Closer] for cleanup that returns no error, such as the Close method of a pgxpool.Pool.
func Defer(name string, fn func()) Service {
	if fn == nil {
		return Closer(name, nil)
	}
	return Closer(name, closerFunc(fn))
}

type closerFunc func()

func (fn closerFunc) Close() error {
	fn()
	return nil
}

type wrapper struct {
	traits
	Service
}

func (w *wrapper) Unwrap() Service { return w.Service }

// Job marks a service that may finish: returning nil is success. An app that has jobs
// stops when all have finished. A job that the stop interrupts returns ctx.Err(), which
// makes the run a failure.
// The result has an Unwrap method that returns s.
func Job(s Service) Service {
	if s == nil {
		return nil
	}
	return &wrapper{trait.New(trait.Values{Job: true}), s}
}

// traitsOf merges the traits of s and of every service it wraps.
func traitsOf(s Service) (merged trait.Values) {
	for s != nil {
		v := trait.Of(s)
		merged.Job = merged.Job || v.Job
		merged.Outermost = merged.Outermost || v.Outermost
		merged.Hook = merged.Hook || v.Hook
		merged.Always = merged.Always || v.Always
		merged.WorkLimit = max(merged.WorkLimit, v.WorkLimit)
		if outer := merged.Validate; outer == nil {
			merged.Validate = v.Validate
		} else if v.Validate != nil {
			merged.Validate = func() error { return errors.Join(outer(), v.Validate()) }
		}
		w, ok := s.(interface{ Unwrap() Service })
		if !ok {
			break
		}
		s = w.Unwrap()
	}
	return merged
}
