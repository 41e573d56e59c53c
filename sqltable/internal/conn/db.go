// Package conn runs the protocol's statements: it takes connections, begins and ends transactions,
// bounds their time, and tries again after a conflict.
//
// It has two kinds of locking: one for servers, and one for SQLite's single writer.
package conn

import (
	"context"
	"errors"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

const (
	// minTimeLimit is the least time that a call gets, however short the lease is.
	minTimeLimit = 3 * time.Second
	// maxBadConnections is how often a call takes another connection because one was found dead before the work began.
	maxBadConnections = 2
)

// DB is one session's use of a pool. It is safe for concurrent use.
type DB struct {
	shared  *shared
	dialect *dialect.Dialect
	limits  *timeLimits
	running running
	lease   time.Duration
	side    string
}

// Open begins the use of a pool, for a task with this lease and this side table. Close follows.
func Open(pool client.Pool, d *dialect.Dialect, lease time.Duration, side string) *DB {
	limits := &timeLimits{base: max(lease, minTimeLimit), jobs: map[string]jobHistory{}}
	return &DB{shared: join(pool, d.Engine.Traits()), dialect: d, limits: limits, lease: lease, side: side}
}

// Close gives the reserved connection back, if no other session needs it.
func (db *DB) Close() { db.shared.leave() }

// Pool returns the pool, for reads that need neither a time limit nor another try.
func (db *DB) Pool() client.Pool { return db.shared.pool }

// Reserve takes the connection for renewing leases out of the pool, and reports whether the pool could spare it.
func (db *DB) Reserve(ctx context.Context) (reserved bool, err error) {
	if !db.shared.canReserve() {
		return false, nil
	}
	return true, db.run(ctx, Options{Job: "connect", Reserved: true}, nil, func(context.Context, client.Querier) error { return nil })
}

// Read runs plain reads, and holds no transaction for longer than they take.
func (db *DB) Read(ctx context.Context, opts Options, work Work) error {
	if db.dialect.Engine.Traits().CachesPlans {
		return db.Write(ctx, opts, work)
	}
	return db.run(ctx, opts, nil, work)
}

// Write runs work in a transaction, and again after a deadlock or while the database is locked. Its Querier is a [client.Tx].
func (db *DB) Write(ctx context.Context, opts Options, work Work) error {
	limits := &dialect.Limits{Idle: db.IdleLimit(), Impatient: opts.Impatient, Statement: opts.Limit}
	if !opts.NoSideTable {
		limits.LockOn = db.side
	}
	return db.run(ctx, opts, limits, work)
}

// Direct runs statements that each commit by themselves, and that a cached plan serves well.
func (db *DB) Direct(ctx context.Context, opts Options, work Work) error {
	return db.run(ctx, opts, nil, work)
}

// Publish runs writes that a frozen process must not hold back from others. On a server each statement
// commits by itself. A single writer runs them in one transaction, and [DB.Exclusive] is then true.
func (db *DB) Publish(ctx context.Context, opts Options, work Work) error {
	if db.Exclusive() {
		return db.Write(ctx, opts, work)
	}
	return db.Direct(ctx, opts, work)
}

func (db *DB) run(ctx context.Context, opts Options, tx *dialect.Limits, work Work) error {
	began := time.Now()
	defer db.running.add(began)()
	for tries, badConnections := 0, 0; ; tries++ {
		c := call{shared: db.shared, engine: db.dialect.Engine, limits: db.limits, opts: opts, tx: tx}
		err := c.run(ctx, work)
		if err == nil {
			return nil
		}
		class := db.Classify(err)
		if class == dialect.ReadOnly || errors.Is(err, ErrTimedOut) && !db.Exclusive() {
			db.shared.health.weed(ctx, db.shared.pool, db.dialect.Observer)
		}

		pause, again := tries, false
		switch {
		case class == dialect.Lost && c.connected && !c.begun && !errors.Is(err, ErrTimedOut):
			badConnections++
			pause, again = 0, badConnections <= maxBadConnections
		case class == dialect.Conflict && !c.connected: // the server has no connection to spare, but our own come free
			again = time.Since(began) < db.limits.base
		case class == dialect.Conflict:
			pause, again = db.shared.locking.afterConflict(opts, c.begun, tries)
		}
		if !again || !BackOff(ctx, pause) {
			return err
		}
	}
}

// Classify says what the code of an error from this package means.
func (db *DB) Classify(err error) dialect.Class {
	switch {
	case errors.Is(err, ErrLost), errors.Is(err, ErrTimedOut):
		return dialect.Lost
	case errors.Is(err, ErrPoolBusy):
		return dialect.Unavailable
	}
	return db.dialect.Engine.Classify(err)
}

// Inconclusive reports whether an error says nothing of the rows that the work was for.
func (db *DB) Inconclusive(err error) bool {
	class := db.Classify(err)
	return class == dialect.Lost || class == dialect.Conflict || class == dialect.ReadOnly || errors.Is(err, ErrNotBegun)
}

// ReadOnly reports whether even a new connection leads to a server that is set to refuse writes.
// A server that was demoted has no new rows and fails no read, so an idle task must ask.
func (db *DB) ReadOnly(ctx context.Context) (readOnly bool, err error) {
	health, observer := &db.shared.health, db.dialect.Observer
	if db.Exclusive() || health.recentlyWritable() {
		return false, nil
	}
	ask := func(ctx context.Context, q client.Querier) (err error) {
		readOnly, err = observer.ReadOnly(ctx, q)
		return err
	}
	opts := Options{Job: "ask whether the server takes writes"}
	if err = db.Direct(ctx, opts, ask); readOnly {
		health.weed(ctx, db.shared.pool, observer)
		err = db.Direct(ctx, opts, ask)
	}
	if err == nil && !readOnly {
		health.noteWritable()
	}
	return readOnly, err
}

// LongestCall returns how long the oldest call that is under way has taken so far.
func (db *DB) LongestCall() time.Duration { return db.running.longest() }

// RenewalStarved reports whether a renewal of leases is waiting for the pool's only connection.
func (db *DB) RenewalStarved() bool { return db.shared.renewalsWaiting.Load() > 0 }

// IdleLimit is how long a transaction may sit idle before the database ends it.
func (db *DB) IdleLimit() time.Duration { return max(db.lease, time.Second) }

// Exclusive reports whether a write transaction keeps out every other writer, so that nothing changes between its statements.
func (db *DB) Exclusive() bool { return db.shared.locking.exclusive() }

// EnterHandler waits until a handler may ask for a transaction. Unless it fails, call leave afterwards.
func (db *DB) EnterHandler(ctx context.Context) (leave func(), err error) {
	return db.shared.locking.enterHandler(ctx)
}

// LockState says who has the database's one write lock, if it has one.
func (db *DB) LockState() LockState { return db.shared.locking.lockState() }

// RenewalGrace is how long a lapsed lease must be left alone once it is known that the database takes writes.
// Where one lock keeps every writer out, a lapse may only mean that its owner could not renew.
// waited says that the caller itself had to wait for that lock.
func (db *DB) RenewalGrace(waited bool) time.Duration {
	return db.shared.locking.renewalGrace(db.lease, waited)
}
