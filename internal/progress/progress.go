// Package progress shows how tasks are getting on: as log lines, or as bars on
// a terminal.
package progress

import (
	"context"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall/task"
)

// backlogTimeout keeps a slow count from holding up the other tasks' lines.
const backlogTimeout = 2 * time.Second

func backlog(ctx context.Context, t *task.Task) (task.Backlog, bool) {
	ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
	defer cancel()
	b, err := t.Backlog(ctx)
	return b, err == nil
}

// Log writes a line each interval for every task that did something in it,
// until ctx ends. It asks for the tasks each time, since a reload changes them.
func Log(ctx context.Context, logger *slog.Logger, tasks func() []*task.Task, interval time.Duration) {
	type counts struct{ done, retried, dead int64 }
	var last map[*task.Task]counts
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		before := last
		last = map[*task.Task]counts{}
		for _, t := range tasks() {
			s := t.Stats()
			last[t] = counts{s.Done, s.Retried, s.Dead}
			if last[t] == before[t] && s.InFlight == 0 {
				continue
			}
			attrs := []any{"task", s.Name, "done", s.Done, "running", s.InFlight, "retried", s.Retried, "dead", s.Dead}
			if b, ok := backlog(ctx, t); ok && b.Capped {
				attrs = append(attrs, "pending_at_least", b.Pending)
			} else if ok {
				attrs = append(attrs, "pending", b.Pending)
			}
			logger.Info("progress", attrs...)
		}
	}
}
