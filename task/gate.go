package task

import (
	"context"
	"sync/atomic"
	"time"
)

// processGate is shared by all tasks, because a crash takes all of them with it.
var processGate gate

// gate lets one suspect item run while no other handler does.
type gate struct {
	inside atomic.Int64
	closed atomic.Bool
}

// gatePoll is how often waiters look again. The gate is shut only after repeated crashes,
// so polling costs less than a wake-up path would add to every call.
const gatePoll = 2 * time.Millisecond

// enter waits until the gate is open, or until giveUp. After entering, call leave.
func (g *gate) enter(giveUp <-chan struct{}) (entered, waited bool) {
	for {
		if !g.closed.Load() {
			g.inside.Add(1)
			if !g.closed.Load() {
				return true, waited
			}
			g.leave()
		}
		if waited = true; !nap(giveUp) {
			return false, true
		}
	}
}

func (g *gate) leave() { g.inside.Add(-1) }

// shut closes the gate and waits for those inside to leave. If ctx ends first it goes on
// without them: one endless handler must not keep a suspect waiting for ever.
// It reports false if another task had the gate shut the whole time.
func (g *gate) shut(ctx context.Context) bool {
	for !g.closed.CompareAndSwap(false, true) {
		if !nap(ctx.Done()) {
			return false
		}
	}
	for g.inside.Load() > 0 && nap(ctx.Done()) {
	}
	return true
}

func (g *gate) open() { g.closed.Store(false) }

func nap(giveUp <-chan struct{}) bool {
	select {
	case <-time.After(gatePoll):
		return true
	case <-giveUp:
		return false
	}
}
