package conn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// call is one try at a piece of work, on one connection and under one time limit.
type call struct {
	shared *shared
	engine dialect.Engine
	limits *timeLimits
	opts   Options
	// tx holds the limits of the transaction. If it is nil, each statement commits by itself.
	tx *dialect.Limits

	deadline *deadline
	// connected says that the call got a connection, and begun that the work was called.
	connected, begun bool
}

func (c *call) run(ctx context.Context, work Work) (err error) {
	runCtx := ctx
	if c.opts.Finishing {
		runCtx = lastcall.Finishing(ctx)
	}
	c.deadline = newDeadline(runCtx, c.limits.base)
	defer c.deadline.end()
	// Even a finishing call stops waiting when ctx ends, as long as it has not begun.
	stopWaiting := context.AfterFunc(ctx, func() { c.deadline.cancel(ctx.Err()) })
	defer stopWaiting()
	start := func() error {
		stopWaiting()
		c.deadline.restart(c.limits.base)
		return ctx.Err()
	}

	// The connection comes before the writer's turn: to hold that while the pool is exhausted would block the renewal of leases.
	conn, release, err := c.connect()
	if err != nil {
		return c.explain(err)
	}
	if c.opts.Reserved {
		defer func() { c.shared.giveReserved(err == nil || c.stillAnswers(conn)) }()
	}
	if c.tx != nil {
		return c.explain(c.transact(conn, release, start, work))
	}
	defer release()
	if err := start(); err != nil {
		return c.explain(err)
	}
	if err = c.do(conn, work); c.isReadOnly(err) {
		conn.Discard()
	}
	return c.explain(err)
}

// isReadOnly reports whether a connection should be thrown away, so that the next one can reach a new primary.
func (c *call) isReadOnly(err error) bool {
	return err != nil && c.engine.Classify(err) == dialect.ReadOnly
}

func (c *call) connect() (conn client.Conn, release func(), err error) {
	if c.opts.Reserved && !c.shared.canReserve() {
		c.opts.Reserved = false
		c.shared.renewalsWaiting.Add(1)
		defer c.shared.renewalsWaiting.Add(-1)
	}
	if c.opts.Reserved {
		conn, err = c.shared.takeReserved(c.deadline.ctx)
		release = func() {}
	} else if conn, err = c.shared.pool.Acquire(c.deadline.ctx); err == nil {
		release = conn.Release
	}
	c.connected = err == nil
	return conn, release, err
}

func (c *call) stillAnswers(conn client.Conn) bool {
	return c.deadline.ctx.Err() == nil && conn.Ping(c.deadline.ctx) == nil
}

func (c *call) do(q client.Querier, work Work) error {
	limit := c.opts.Limit
	if limit == 0 {
		limit = c.limits.of(c.opts.Job)
	}
	c.begun = true
	c.deadline.restart(limit)
	return work(c.deadline.ctx, q)
}

func (c *call) transact(conn client.Conn, release func(), start func() error, work Work) (err error) {
	ctx, locking := c.deadline.ctx, c.shared.locking
	c.deadline.timer.Stop() // the writer ahead of us has a limit of its own
	if err := locking.enter(ctx); err != nil {
		release()
		return err
	}
	t := &transaction{locking: locking, conn: conn, restore: func() {}, release: release}
	defer func() { _ = t.end(ctx, false) }() // for a panic, and for the returns before the work
	if err := start(); err != nil {
		return err
	}
	t.tx, t.restore, err = c.engine.Begin(ctx, conn, *c.tx)
	if err == nil || c.engine.Classify(err) == dialect.Conflict {
		locking.began(err != nil)
	}
	if err != nil {
		return err
	}
	if c.opts.Foreign {
		t.writesKept = func() bool { return c.engine.RollbackIncomplete(ctx, conn) }
		defer context.AfterFunc(ctx, func() { _ = t.end(ctx, false) })()
	}

	if err = c.do(t.tx, work); err == nil {
		err = ctx.Err()
	}
	if err == nil {
		return t.end(ctx, !c.opts.RollBack)
	}
	t.spoiled.Store(c.isReadOnly(err))
	// After a deadlock the server has rolled back already, and our own rollback would wipe out what it said of that.
	keptBefore := c.opts.Foreign && c.engine.Classify(err) == dialect.Conflict && c.engine.RollbackIncomplete(ctx, t.tx)
	switch endErr := t.end(ctx, false); {
	case keptBefore, errors.Is(endErr, ErrWritesKept):
		return errors.Join(err, ErrWritesKept)
	case errors.Is(endErr, ErrLost) && ctx.Err() == nil:
		return errors.Join(err, ErrLost)
	}
	return err
}

// explain says why a call ran out of time, marks an error that came before the work, and keeps the job's history.
func (c *call) explain(err error) error {
	ownLimit := c.begun && c.opts.Limit == 0
	switch {
	case err == nil && ownLimit:
		c.limits.answered(c.opts.Job, time.Since(c.deadline.started))
	case err == nil, !c.deadline.ranOut():
	case errors.Is(err, ErrWritesKept): // a timeout would be tried again, and repeat those writes
	case !c.connected && c.poolIsBusy():
		err = fmt.Errorf("%s: %w (%d); waited %v for one", c.opts.Job, ErrPoolBusy, c.shared.pool.Stats().Max, c.deadline.limit)
	default:
		err = fmt.Errorf("%s: %w within %v", c.opts.Job, ErrTimedOut, c.deadline.limit)
		if ownLimit {
			c.limits.ranOut(c.opts.Job)
		}
	}
	if err != nil && !c.begun {
		return notBegunError{err}
	}
	return err
}

func (c *call) poolIsBusy() bool {
	stats := c.shared.pool.Stats()
	return stats.Max > 0 && stats.InUse >= stats.Max
}
