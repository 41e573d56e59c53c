package pgxclient

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// goodbyeLimit bounds the time to tell the server that a connection is closing.
const goodbyeLimit = time.Second

// conn is one connection of a pool.
//
// A transaction that runs out of time is given up by another goroutine, while a handler or a commit may still be using it.
// Unlike database/sql, pgx has no lock against that. So a connection that is given up in a transaction is never touched or
// lent again: only its socket is closed, which is safe at any time, and makes the server roll back.
type conn struct {
	querier
	native *pgx.Conn
	lent   *pgxpool.Conn

	inTransaction, givenUp atomic.Bool
}

// Begin sends BEGIN and the settings in one round trip.
func (c *conn) Begin(ctx context.Context, isolation client.Isolation, settings ...string) (client.Tx, error) {
	begin := "BEGIN"
	if isolation == client.ReadCommitted {
		begin += " ISOLATION LEVEL READ COMMITTED"
	}
	native, err := c.native.BeginTx(ctx, pgx.TxOptions{BeginQuery: strings.Join(append([]string{begin}, settings...), "; ")})
	if err != nil {
		if c.native.PgConn().TxStatus() != 'I' { // a setting was refused, and there is no pgx.Tx to roll back
			c.close()
		}
		return nil, err
	}
	c.inTransaction.Store(true)
	return &tx{querier: querier{c.mode, native}, native: native, conn: c, ctx: ctx}, nil
}

func (c *conn) Ping(ctx context.Context) error { return c.native.Ping(ctx) }

func (c *conn) Release() { c.giveUp(false) }
func (c *conn) Discard() { c.giveUp(true) }

func (c *conn) giveUp(discard bool) {
	switch {
	case c.givenUp.Swap(true):
	case c.inTransaction.Load():
		_ = c.lent.Hijack().PgConn().Conn().Close() // pgx may have closed it already
	case discard:
		c.close()
		c.lent.Release() // the pool drops a closed connection
	default:
		c.lent.Release()
	}
}

func (c *conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeLimit)
	defer cancel()
	_ = c.native.Close(ctx) // it is closed whatever the error
}

// Tx is a client.Tx that can be handed to a program's own code.
type Tx interface {
	client.Tx
	Native() pgx.Tx
}

type tx struct {
	querier
	native pgx.Tx
	conn   *conn
	// ctx is that of Begin.
	ctx context.Context
}

func (t *tx) Native() pgx.Tx { return t.native }

// Prepare uses the unnamed statement, which leaves nothing behind in the session.
func (t *tx) Prepare(ctx context.Context, statement string) error {
	_, err := t.native.Prepare(ctx, "", statement)
	return Translate(err)
}

func (t *tx) Commit() error   { return t.end(t.native.Commit) }
func (t *tx) Rollback() error { return t.end(t.native.Rollback) }

func (t *tx) end(finish func(context.Context) error) error {
	if err := t.ctx.Err(); err != nil {
		t.conn.Discard()
		return err
	}
	defer t.conn.inTransaction.Store(false)
	return Translate(finish(t.ctx))
}
