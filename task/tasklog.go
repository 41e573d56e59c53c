package task

import (
	"context"
	"log/slog"

	"github.com/lastcall/lastcall/internal/scope"
)

// taskLog gives users' code a context in which lastcall.Logger names the item at hand.
type taskLog struct {
	task   string
	logger *slog.Logger
}

// context is for a call with so many items, of which first is the first.
func (l *taskLog) context(parent context.Context, first CallItem, items int) context.Context {
	return &loggingContext{parent, l, first, items}
}

// loggingContext makes its logger only when asked, since most calls log nothing.
type loggingContext struct {
	context.Context
	log   *taskLog
	first CallItem
	items int
}

func (c *loggingContext) Value(key any) any {
	switch {
	case key != scope.LoggerKey{}:
		return c.Context.Value(key)
	case c.items > 1:
		return c.log.logger.With("task", c.log.task, "items", c.items)
	}
	return c.log.logger.With("task", c.log.task, "key", c.first.Key, "id", c.first.ID, "attempt", c.first.Attempt)
}
