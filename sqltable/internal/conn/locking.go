package conn

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// locking is how writers share a database. A server locks rows; SQLite has one lock for the whole file.
// One value serves all the sessions on a pool.
type locking interface {
	// exclusive reports whether a write transaction keeps out every other writer.
	exclusive() bool
	// enter waits for this process's turn to write. Unless it fails, leave follows.
	enter(context.Context) error
	// began is told whether the database let the transaction begin, or was locked by someone else.
	began(lockedOut bool)
	leave()
	// enterHandler waits until a handler may ask for a transaction.
	enterHandler(context.Context) (leave func(), err error)
	// afterConflict says whether to try a call again, and the exponent of the pause before that.
	afterConflict(opts Options, begun bool, tries int) (pause int, again bool)
	// end runs finish, which commits or rolls back, and waits for it as long as is safe.
	end(ctx context.Context, finish func() error) error
	// abort leaves no transaction open on a connection whose commit or rollback failed. It reports whether the connection was given up.
	abort(client.Conn) (lost bool)

	// lockState says who has the database's one write lock, if it has one.
	lockState() LockState
	// renewalGrace is [DB.RenewalGrace].
	renewalGrace(lease time.Duration, waited bool) time.Duration
}

// LockState says who has a single writer's lock. On a server it is always zero.
type LockState struct {
	// Ours says that a transaction of this process has the lock.
	Ours bool
	// TheirsSince, unless it is zero, is since when someone else has kept this process from getting it.
	TheirsSince time.Time
}
