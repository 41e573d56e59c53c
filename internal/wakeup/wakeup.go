// Package wakeup is how a source tells its task that there may be new work.
package wakeup

import "context"

// Session is a session that can learn of new work sooner than by being asked.
type Session interface {
	// WatchForWork calls wake whenever a claim may be worthwhile, until ctx ends. wake never blocks.
	// It may return early, and may run beside any other method, Close included.
	WatchForWork(ctx context.Context, wake func())
}
