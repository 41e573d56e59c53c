package conn

import (
	"context"
	"math/rand/v2"
	"time"
)

// turn is a lock that is fair, and that a context can give up on.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// BackOff waits about 2^tries milliseconds, at most 256, and reports whether ctx is still alive.
func BackOff(ctx context.Context, tries int) bool {
	d := time.Millisecond << min(tries, 8)
	return Sleep(ctx, d/2+rand.N(d))
}

// Sleep waits for d, and reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
