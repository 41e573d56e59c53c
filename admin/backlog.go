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
	restFactor          = 20
	minRest             = time.Second
	maxRestAfterTimeout = time.Minute
	sourceTimeout       = 20 * time.Second
)

// A counter counts one task's backlog: only when asked, and one count at a time.
type counter struct {
	app  *lastcall.App
	task *task.Task

	mu      sync.Mutex
	latest  count
	next    time.Time // before this, latest is fresh
	running *counting // nil if no count is running
	// sawTrouble says that the task could not use its source when it was last looked at.
	sawTrouble bool
}

type count struct {
	backlog *task.Backlog // nil without a successful count
	at      time.Time     // when that count ended
	err     error
	took    time.Duration
}

// counting is a count that has not ended.
type counting struct {
	done     chan struct{}
	began    time.Time
	cancel   context.CancelFunc
	outdated bool // it began before a change
}

// rest is how long to reuse a count, so that any number of watchers costs a small share of
// one connection. One slow count, as behind a lock, is not taken for the price of counting.
// An error is tried again soon, so that its end shows, unless the count itself ran out of time.
func rest(previous, latest count) time.Duration {
	d := max(restFactor*min(latest.took, cmp.Or(previous.took, latest.took)), minRest)
	switch {
	case latest.err == nil:
		return d
	case latest.took < sourceTimeout:
		return minRest
	}
	return min(d, maxRestAfterTimeout)
}

// refresh starts a count if one is due. The channel is closed once none is running.
func (c *counter) refresh() <-chan struct{} {
	troubled := sourceInTrouble(c.task.Stats())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sawTrouble && !troubled {
		c.forgetTrouble()
	}
	c.sawTrouble = troubled
	if c.running != nil {
		return c.running.done
	}
	done := make(chan struct{})
	if time.Now().Before(c.next) {
		close(done)
		return done
	}
	began := time.Now()
	ctx, cancel := sourceContext(context.Background(), c.app)
	c.running = &counting{began: began, done: done, cancel: cancel}
	go c.run(ctx, c.running)
	return done
}

func sourceInTrouble(stats task.Stats) bool {
	if stats.Stall != nil && (stats.Stall.Cause == task.StallDatabase || stats.Stall.Cause == task.StallSchema) {
		return true
	}
	return stats.Outage != ""
}

// forgetTrouble drops what an outage left behind: its error, and a count that may hang on a dead connection. c.mu is held.
func (c *counter) forgetTrouble() {
	if c.running != nil {
		c.running.cancel()
	}
	c.latest.err, c.latest.took = nil, 0
	c.running, c.next = nil, time.Time{}
}

func (c *counter) run(ctx context.Context, this *counting) {
	defer close(this.done)
	defer this.cancel()
	result := c.count(ctx)
	result.took = time.Since(this.began)
	troubled := sourceInTrouble(c.task.Stats())

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != this {
		return // forgetTrouble has given this count up
	}
	if !this.outdated {
		c.next = time.Now().Add(rest(c.latest, result))
	}
	c.latest, c.running = result, nil
	c.sawTrouble = c.sawTrouble || troubled
}

func (c *counter) count(ctx context.Context) count {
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
	return count{backlog: &backlog, at: time.Now()}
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
	c.next = time.Time{}
	if c.running != nil {
		c.running.outdated = true
	}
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
