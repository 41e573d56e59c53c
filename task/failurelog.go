package task

import (
	"log/slog"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// failuresPerFlush bounds the log of a task whose receiver is down.
const failuresPerFlush = 10

// failureLog logs failed items, and only counts them once there are too many to read.
type failureLog struct {
	logger *slog.Logger

	mu                                sync.Mutex
	logged, retried, dead, handedBack int
}

func (l *failureLog) note(key string, attempt int, result Result) {
	l.mu.Lock()
	l.logged++
	quiet := l.logged > failuresPerFlush
	switch {
	case !quiet:
	case result.Outcome == Dead:
		l.dead++
	case result.Outcome == HandedBack:
		l.handedBack++
	default:
		l.retried++
	}
	l.mu.Unlock()

	switch err := result.Err; {
	case quiet:
	case result.Outcome == Dead:
		l.logger.Error("item is dead", scope.WithPanicStack(err, "item", key, "attempt", attempt, "error", err)...)
	case result.Outcome == HandedBack:
		l.logger.Warn("item handed back", "item", key, "error", err)
	default:
		retryIn := result.Delay.Round(time.Millisecond)
		l.logger.Warn("attempt failed", scope.WithPanicStack(err, "item", key, "attempt", attempt, "retry_in", retryIn, "error", err)...)
	}
}

func (l *failureLog) flush() {
	l.mu.Lock()
	retried, dead, handedBack := l.retried, l.dead, l.handedBack
	l.logged, l.retried, l.dead, l.handedBack = 0, 0, 0, 0
	l.mu.Unlock()
	if retried+dead > 0 {
		l.logger.Warn("more attempts failed", "retried", retried, "dead", dead)
	}
	if handedBack > 0 {
		l.logger.Warn("more items handed back", "items", handedBack)
	}
}
