// Package gate lets one suspect item run while no other handler does.
package gate

import (
	"context"
	"sync/atomic"
	"time"
)

// Gate is open unless a suspect runs. The zero value is ready, and safe for concurrent use.
type Gate struct {
	inside atomic.Int64
	closed atomic.Bool
}

// poll is how often waiters look again. The gate is shut only after repeated crashes,
// so polling costs less than a wake-up path would add to every call.
const poll = 2 * time.Millisecond

// Enter waits until the gate is open, or until giveUp. After entering, call Leave.
func (g *Gate) Enter(giveUp <-chan struct{}) (entered, waited bool) {
	for {
		if !g.closed.Load() {
			g.inside.Add(1)
			if !g.closed.Load() {
				return true, waited
			}
			g.Leave()
		}
		waited = true
		if !nap(giveUp) {
			return false, true
		}
	}
}

// Leave ends what Enter began.
func (g *Gate) Leave() { g.inside.Add(-1) }

// Shut closes the gate and waits for those inside to leave. If ctx ends first it goes on
// without them: one endless handler must not keep a suspect waiting for ever.
// It reports false if someone else had the gate shut the whole time. Otherwise call Open.
func (g *Gate) Shut(ctx context.Context) bool {
	for !g.closed.CompareAndSwap(false, true) {
		if !nap(ctx.Done()) {
			return false
		}
	}
	for g.inside.Load() > 0 && nap(ctx.Done()) {
	}
	return true
}

// Open ends what Shut began.
func (g *Gate) Open() { g.closed.Store(false) }

func nap(giveUp <-chan struct{}) bool {
	select {
	case <-time.After(poll):
		return true
	case <-giveUp:
		return false
	}
}
