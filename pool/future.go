package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Future is the result of a job given to Call.
type Future[T any] struct {
	pool *Pool
	promise
	value T
}

// promise is the part of a Future that does not depend on its type.
type promise struct {
	done chan struct{}
	// Written under Pool.mu, before done is closed.
	cancel context.CancelFunc // nil until the job starts
	err    error
}

func (pr *promise) resolve(err error) {
	pr.err = err
	if pr.cancel != nil {
		pr.cancel()
	}
	close(pr.done)
}

// Call is Submit for a job with a result. If it returns an error the job was
// not accepted; otherwise the job's own error, or a *PanicError, comes from Wait.
func Call[T any](ctx context.Context, p *Pool, name string, fn func(context.Context) (T, error)) (*Future[T], error) {
	if fn == nil {
		return nil, errNilJob
	}
	f := &Future[T]{pool: p, promise: promise{done: make(chan struct{})}}
	err := p.submit(ctx, job{name: name, promise: &f.promise, fn: func(ctx context.Context) (err error) {
		f.value, err = fn(ctx)
		return err
	}})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Wait returns the job's result, or ctx's error if ctx ends first, which leaves
// the job alone. It may be called any number of times.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	var zero T
	if err := await(ctx, f.done); err != nil {
		return zero, err
	}
	if f.cancel == nil {
		return zero, f.err // f.value now belongs to whoever got the job from Abort
	}
	return f.value, f.err
}

// Done returns a channel that is closed once Wait would not block.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Cancel withdraws a job that has not started: it never runs, and Wait returns
// context.Canceled. For a running job it cancels the context, and Wait returns
// what the job does. After that it has no effect.
func (f *Future[T]) Cancel() {
	p := f.pool
	var admitted *waiter
	p.mu.Lock()
	if f.cancel != nil {
		f.cancel()
	} else if p.queue.remove(func(j job) bool { return j.promise == &f.promise }) {
		p.dropped++
		f.resolve(context.Canceled)
		admitted = p.release()
	}
	p.unlock(admitted)
}

// Chunks splits items into slices of at most size, runs fn on each as a job
// named like "name[4:8]", and waits for them all. It returns their errors
// joined, each under its job's name; one failure does not stop the others.
//
// As with Submit, ctx bounds only admission. Once a chunk is refused no more
// are offered, and the error names the range left out. Chunks never returns
// while one of its jobs is running, so calling it from a job of the same pool
// can deadlock.
func Chunks[T any](ctx context.Context, p *Pool, name string, items []T, size int, fn func(context.Context, []T) error) error {
	if fn == nil {
		return errNilJob
	}
	if size < 1 {
		return fmt.Errorf("pool: the chunk size is %d; use 1 or more", size)
	}
	var (
		jobs    []job
		refused error
		from    int
	)
	for chunk := range slices.Chunk(items, size) {
		j := job{
			name:    fmt.Sprintf("%s[%d:%d]", name, from, from+len(chunk)),
			fn:      func(ctx context.Context) error { return fn(ctx, chunk) },
			promise: &promise{done: make(chan struct{})},
		}
		if err := p.submit(ctx, j); err != nil {
			refused = fmt.Errorf("%s[%d:%d] not accepted: %w", name, from, len(items), err)
			break
		}
		jobs = append(jobs, j)
		from += len(chunk)
	}
	var errs []error
	for _, j := range jobs {
		<-j.promise.done
		if err := j.promise.err; err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", j.name, err))
		}
	}
	return errors.Join(append(errs, refused)...)
}
