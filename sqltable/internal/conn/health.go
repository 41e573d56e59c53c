package conn

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

const (
	// writableLasts is how long a server is taken to take writes after it said so.
	writableLasts = 2 * time.Second
	// weedLimit is the time that an idle connection gets to show that it is sound.
	weedLimit = 2 * time.Second
)

// health is what a pool's sessions know of its server. It is safe for concurrent use.
type health struct {
	writableAt atomic.Pointer[time.Time]
	weeding    atomic.Bool
}

func (h *health) noteWritable() { h.writableAt.Store(new(time.Now())) }

func (h *health) recentlyWritable() bool {
	at := h.writableAt.Load()
	return at != nil && time.Since(*at) < writableLasts
}

// weed closes the idle connections that do not answer or that lead to a read-only server. When one connection is found so,
// the others most likely are too, and meeting them one by one would take a time limit for each.
func (h *health) weed(ctx context.Context, pool client.Pool, observer dialect.Observer) {
	if ctx.Err() != nil || !h.weeding.CompareAndSwap(false, true) {
		return
	}
	defer h.weeding.Store(false)
	h.writableAt.Store(nil)
	ctx, cancel := context.WithTimeout(ctx, weedLimit)
	defer cancel()

	// No connection goes back before all are taken, or the pool would hand out the same one again.
	var taken, tested sync.WaitGroup
	idle := pool.Stats().Idle
	taken.Add(idle)
	for range idle {
		tested.Go(func() {
			conn, err := pool.Acquire(ctx)
			taken.Done()
			if err != nil {
				return
			}
			if readOnly, err := observer.ReadOnly(ctx, conn); readOnly || err != nil {
				conn.Discard()
			}
			taken.Wait()
			conn.Release()
		})
	}
	tested.Wait()
}
