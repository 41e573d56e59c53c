package admin

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task"
)

const (
	restFactor        = 20
	minRest           = time.Second
	maxRestAfterError = time.Minute
	sourceTimeout     = 20 * time.Second
)

// A counter counts one task's backlog: only when asked, and one count at a time.
type counter struct {
	app  *lastcall.App
	task *task.Task

	mu       sync.Mutex
	latest   count
	next     time.Time     // before this, latest is fresh
	counting chan struct{} // closed when the running count ends; nil if there is none
	outdated bool          // the running count began before a change
}

type count struct {
	backlog *task.Backlog // nil without a successful count
	err     error
	took    time.Duration
}

// rest is how long to reuse a count, so that any number of watchers costs a small share of
// one connection. One slow count, as behind a lock, is not taken for the price of counting,
// and the end of an outage must show soon.
func rest(previous, latest count) time.Duration {
	d := max(restFactor*min(latest.took, cmp.Or(previous.took, latest.took)), minRest)
	if latest.err != nil {
		return min(d, maxRestAfterError)
	}
	return d
}

// refresh starts a count if one is due. The channel is closed once none is running.
func (c *counter) refresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counting != nil {
		return c.counting
	}
	done := make(chan struct{})
	if time.Now().Before(c.next) {
		close(done)
		return done
	}
	c.counting, c.outdated = done, false
	go func() {
		defer close(done)
		began := time.Now()
		result := c.count()
		c.mu.Lock()
		defer c.mu.Unlock()
		result.took = time.Since(began)
		if !c.outdated {
			c.next = time.Now().Add(rest(c.latest, result))
		}
		c.latest, c.counting = result, nil
	}()
	return done
}

func (c *counter) count() count {
	ctx, cancel := sourceContext(context.Background(), c.app)
	defer cancel()
	var backlog task.Backlog
	err := scope.Catch(func() (err error) {
		backlog, err = c.task.Backlog(ctx)
		return err
	})
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return count{}
	case err != nil:
		return count{err: err}
	}
	return count{backlog: &backlog}
}

func (c *counter) last() count {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// expire makes the next refresh count again.
func (c *counter) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next, c.outdated = time.Time{}, true
}

// sourceContext bounds a call to a task's source. It ends with the stop, so that
// looking at a database never delays closing it.
func sourceContext(ctx context.Context, app *lastcall.App) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	go func() {
		select {
		case <-app.Stopping():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
