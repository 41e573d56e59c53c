// Package lease is the context that a source hands out with its items, for as long as it can keep them from others.
package lease

import (
	"context"
	"sync/atomic"
	"time"
)

// Context ends at a time that can be moved.
type Context struct {
	context.Context
	end    func()
	timer  *time.Timer
	origin time.Time
	until  atomic.Int64 // since origin, on the monotonic clock
}

// New returns a context that ends at until, with the given cause.
func New(until time.Time, cause error) *Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	c := &Context{Context: ctx, end: func() { cancel(cause) }, origin: until}
	c.timer = time.AfterFunc(time.Until(until), c.end)
	return c
}

// Err reads the clock, because after a freeze the workers may wake before the timer does.
func (c *Context) Err() error {
	if time.Now().After(c.Until()) {
		c.end()
	}
	return c.Context.Err()
}

// Until returns when the context ends, unless it is extended or ended first.
func (c *Context) Until() time.Time { return c.origin.Add(time.Duration(c.until.Load())) }

// Extend moves the end to until. A context that has ended stays so.
func (c *Context) Extend(until time.Time) {
	c.until.Store(int64(until.Sub(c.origin)))
	c.timer.Reset(time.Until(until))
}

// End ends the context now.
func (c *Context) End() {
	c.timer.Stop()
	c.end()
}
