package conn

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync/atomic"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// transaction is one write transaction, from the writer's turn to its end.
type transaction struct {
	locking locking
	conn    client.Conn
	tx      client.Tx // nil until it has begun
	// restore puts the connection's settings back, and release gives the connection up.
	restore, release func()
	// writesKept, if set, is asked after a rollback whether that was incomplete.
	writesKept func() bool
	// spoiled says that the connection must not be used again.
	spoiled, ended atomic.Bool
}

// end commits or rolls back, and gives everything back. Only the first call does anything.
func (t *transaction) end(ctx context.Context, commit bool) error {
	if t.ended.Swap(true) {
		return cmp.Or(ctx.Err(), sql.ErrTxDone)
	}
	return t.locking.end(ctx, func() error {
		defer t.release()
		defer t.locking.leave()
		err := t.finish(commit)
		t.restore()
		if t.spoiled.Load() {
			t.conn.Discard()
		}
		return err
	})
}

func (t *transaction) finish(commit bool) (err error) {
	switch {
	case t.tx == nil:
	case commit:
		err = t.tx.Commit()
	default:
		err = t.tx.Rollback()
	}
	if err == nil && !commit && t.writesKept != nil && t.writesKept() {
		return ErrWritesKept
	}
	if err == nil || errors.Is(err, sql.ErrTxDone) {
		return err
	}
	lost := t.locking.abort(t.conn)
	switch {
	case commit:
		return err
	case lost:
		return ErrLost
	}
	return nil
}
