package logqueue

import (
	"context"
	"log/slog"
)

// Wrap returns a logger that writes to the given one through a queue, and that queue.
// A logger that already has a queue keeps it.
func Wrap(logger *slog.Logger) (*slog.Logger, *Queue) {
	if h, ok := logger.Handler().(queued); ok {
		return logger, h.queue
	}
	q := &Queue{base: logger.Handler()}
	return slog.New(queued{q.base, q}), q
}

// queued is a handler whose lines go through a queue.
type queued struct {
	slog.Handler
	queue *Queue
}

func (h queued) Handle(ctx context.Context, record slog.Record) error {
	h.queue.log(ctx, h.Handler, record)
	return nil
}

func (h queued) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queued{h.Handler.WithAttrs(attrs), h.queue}
}

func (h queued) WithGroup(name string) slog.Handler {
	return queued{h.Handler.WithGroup(name), h.queue}
}

// ifEnabled checks the level itself, for lines that did not come through a slog.Logger.
type ifEnabled struct{ slog.Handler }

func (h ifEnabled) Handle(ctx context.Context, record slog.Record) error {
	if !h.Enabled(ctx, record.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
