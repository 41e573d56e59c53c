package conn

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// shared is what the sessions on one pool have in common.
type shared struct {
	pool    client.Pool
	locking locking

	// reserve guards reserved, the connection that handlers cannot take from the renewal of leases.
	reserve  turn
	reserved client.Conn

	// renewalsWaiting counts the renewals that wait for a pool's only connection.
	renewalsWaiting atomic.Int32
	health          health

	users int // guarded by registry
}

var registry = struct {
	sync.Mutex
	byPool map[client.Pool]*shared
}{byPool: map[client.Pool]*shared{}}

func join(pool client.Pool, traits dialect.Traits) *shared {
	registry.Lock()
	defer registry.Unlock()
	sh := registry.byPool[pool]
	if sh == nil {
		sh = &shared{pool: pool, locking: server{}, reserve: newTurn()}
		if traits.SingleWriter {
			sh.locking = newSingleWriter()
		}
		registry.byPool[pool] = sh
	}
	sh.users++
	return sh
}

func (sh *shared) leave() {
	registry.Lock()
	sh.users--
	last := sh.users == 0
	if last {
		delete(registry.byPool, sh.pool)
	}
	registry.Unlock()
	if last && sh.reserved != nil { // no session is left to hold the turn
		sh.reserved.Release()
	}
}

// canReserve reports whether the pool is large enough to spare a connection.
func (sh *shared) canReserve() bool { return sh.pool.Stats().Max != 1 }

// takeReserved lends the reserved connection. Unless it fails, giveReserved follows.
func (sh *shared) takeReserved(ctx context.Context) (client.Conn, error) {
	if err := sh.reserve.take(ctx); err != nil {
		return nil, err
	}
	if sh.reserved == nil {
		conn, err := sh.pool.Acquire(ctx)
		if err != nil {
			sh.reserve.release()
			return nil, err
		}
		sh.reserved = conn
	}
	return sh.reserved, nil
}

// giveReserved takes the connection back. One that may be broken goes back to the pool, which checks it.
func (sh *shared) giveReserved(sound bool) {
	if !sound {
		go sh.reserved.Release() // it may block for as long as the connection is silent
		sh.reserved = nil
	}
	sh.reserve.release()
}
