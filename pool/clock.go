package pool

import (
	"sync/atomic"
	"time"
)

const clockGrain = time.Millisecond

// clock dates the start of each job, for the ages in the status and the report.
// Reading the time costs more than all else the pool does for a job, so jobs that
// start back to back share a reading until a timer says that it is stale.
// Its methods are called with Pool.mu held.
type clock struct {
	epoch  time.Time
	last   time.Duration // since epoch
	fresh  atomic.Bool
	expiry *time.Timer
}

func (c *clock) exact() time.Duration { return time.Since(c.epoch) }

func (c *clock) coarse() time.Duration {
	if c.fresh.Load() {
		c.last++ // the report tells jobs of one name apart by their start
		return c.last
	}
	c.last = c.exact()
	c.fresh.Store(true)
	if c.expiry == nil {
		c.expiry = time.AfterFunc(clockGrain, func() { c.fresh.Store(false) })
	} else {
		c.expiry.Reset(clockGrain)
	}
	return c.last
}
