package lastcall

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// flushLimit is how long Run waits for a logger that blocks.
const flushLimit = 250 * time.Millisecond

// journal writes the app's own messages in order, off the goroutine that runs the stop:
// a log handler is user code, and a full pipe must not make the stop late.
type journal struct {
	logger *slog.Logger

	mu   sync.Mutex
	last chan struct{} // closed when the newest message has been written
}

func (j *journal) write(level slog.Level, msg string, attrs ...any) {
	record := slog.NewRecord(time.Now(), level, msg, 0)
	record.Add(attrs...)
	written := make(chan struct{})
	j.mu.Lock()
	previous := j.last
	j.last = written
	j.mu.Unlock()
	go func() {
		defer close(written)
		if previous != nil {
			<-previous
		}
		if ctx := context.Background(); j.logger.Enabled(ctx, level) {
			_ = j.logger.Handler().Handle(ctx, record) // as slog.Logger does, with nowhere to report it
		}
	}()
}

func (j *journal) flush() {
	j.mu.Lock()
	last := j.last
	j.mu.Unlock()
	select {
	case <-last:
	case <-time.After(flushLimit):
	}
}
