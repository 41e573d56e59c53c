package pgxtable_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall/internal/faulttest"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/pgxclient"
	"github.com/lastcall/lastcall/sqltable/internal/session"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

func TestEveryStatementSurvivesEveryFault(t *testing.T) {
	faulttest.SingleFaults(t, newSpiedPool, testenv.NewDB(t, testenv.Postgres), faulttest.Shapes[0], faulttest.EachStatement)
}

func TestSoakEveryFaultInEveryShape(t *testing.T) {
	if !testenv.Soak() {
		t.Skip("TestEveryStatementSurvivesEveryFault is its short form")
	}
	db := testenv.NewDB(t, testenv.Postgres)
	for _, shape := range faulttest.Shapes {
		t.Run(shape.Name, func(t *testing.T) { faulttest.SingleFaults(t, newSpiedPool, db, shape, faulttest.Everything) })
	}
}

func TestSoakRandomFaults(t *testing.T) {
	db, chance := testenv.NewDB(t, testenv.Postgres), testenv.Rand(t)
	for _, shape := range faulttest.Shapes {
		t.Run(shape.Name, func(t *testing.T) {
			faulttest.RandomFaults(t, newSpiedPool, db, shape, chance, testenv.Rounds(10, 1000))
		})
	}
}

// spiedPool shows a hook each call to the real client, since pgx has no driver to wrap.
// A connection is lost by closing its socket, so what follows meets pgx's own errors and the pool's own checks.
type spiedPool struct {
	client.Pool
	native *pgxpool.Pool
	hook   *spydriver.Hook // a pool must be comparable
}

// acquiring is the key under which the context of Acquire carries the spy that wants the connection.
type acquiring struct{}

func newSpiedPool(t *testing.T, db *testenv.DB, hook spydriver.Hook) faulttest.Pool {
	pool := newPool(t, db, func(cfg *pgxpool.Config) {
		cfg.MaxConns = 10
		cfg.PrepareConn = func(ctx context.Context, c *pgx.Conn) (bool, error) {
			if s, ok := ctx.Value(acquiring{}).(*spy); ok {
				s.disconnect = func() {
					_ = c.PgConn().Conn().Close()
					_ = c.Ping(context.Background()) // pgx learns of the loss, as it would have from the failed call
				}
			}
			return true, nil
		}
	})
	return spiedPool{pgxclient.From(pool), pool, &hook}
}

func (p spiedPool) Source(cfg sqltable.Config) task.Source[faulttest.Row] {
	table := pgxtable.New[faulttest.Row](p.native, cfg)
	(*session.Front[faulttest.Row])(table).Source().Pool = p
	return table
}

func (spiedPool) InTx(fn faulttest.TxHandler) func(context.Context, task.Item[faulttest.Row]) error {
	return pgxtable.InTx(func(ctx context.Context, tx pgx.Tx, it task.Item[faulttest.Row]) error {
		return fn(it, func(statement string) error {
			_, err := tx.Exec(ctx, statement)
			return err
		})
	})
}

func (spiedPool) InTxBatch(fn faulttest.TxBatchHandler) func(context.Context, []task.Item[faulttest.Row]) error {
	return pgxtable.InTxBatch(func(ctx context.Context, tx pgx.Tx, items []task.Item[faulttest.Row]) error {
		return fn(items, func(statement string) error {
			_, err := tx.Exec(ctx, statement)
			return err
		})
	})
}

func (p spiedPool) CloseIdle() { p.native.Reset() }

func (p spiedPool) Acquire(ctx context.Context) (client.Conn, error) {
	c := &spiedConn{spy: spy{hook: *p.hook, disconnect: func() {}}}
	err := c.show(ctx, spydriver.Connect, "", func(string) (err error) {
		c.conn, err = p.Pool.Acquire(context.WithValue(ctx, acquiring{}, &c.spy))
		return err
	})
	if err != nil {
		return nil, err
	}
	c.on = c.conn
	return c, nil
}

func (p spiedPool) Exec(ctx context.Context, statement string, args ...any) (int, error) {
	c, err := p.Acquire(ctx)
	if err != nil {
		return 0, err
	}
	defer c.Release()
	return c.Exec(ctx, statement, args...)
}

func (p spiedPool) Query(ctx context.Context, query string, args ...any) (client.Rows, error) {
	c, err := p.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := c.Query(ctx, query, args...)
	if err != nil {
		c.Release()
		return nil, err
	}
	return lentRows{rows, c}, nil
}

// lentRows give their connection back when they are closed.
type lentRows struct {
	client.Rows
	conn client.Conn
}

func (r lentRows) Close() error {
	defer r.conn.Release()
	return r.Rows.Close()
}

// spy shows the statements of a connection or a transaction.
type spy struct {
	on         client.Querier
	hook       spydriver.Hook
	disconnect func()
	tx         context.Context // nil outside a transaction
}

func (s spy) show(ctx context.Context, op spydriver.Op, statement string, proceed func(string) error) error {
	call := &spydriver.Call{Op: op, SQL: statement, Tx: s.tx, Disconnect: s.disconnect}
	call.Proceed = func() error { return proceed(call.SQL) }
	return s.hook(ctx, call)
}

func (s spy) Exec(ctx context.Context, statement string, args ...any) (n int, err error) {
	err = s.show(ctx, spydriver.Exec, statement, func(statement string) (err error) {
		n, err = s.on.Exec(ctx, statement, args...)
		return err
	})
	return n, err
}

func (s spy) Query(ctx context.Context, query string, args ...any) (rows client.Rows, err error) {
	err = s.show(ctx, spydriver.Query, query, func(query string) (err error) {
		rows, err = s.on.Query(ctx, query, args...)
		return err
	})
	return rows, err
}

type spiedConn struct {
	spy
	conn client.Conn
}

func (c *spiedConn) Release() { c.conn.Release() }
func (c *spiedConn) Discard() { c.conn.Discard() }

func (c *spiedConn) Ping(ctx context.Context) error {
	return c.show(ctx, spydriver.Ping, "", func(string) error { return c.conn.Ping(ctx) })
}

func (c *spiedConn) Begin(ctx context.Context, isolation client.Isolation, settings ...string) (client.Tx, error) {
	var tx client.Tx
	err := c.show(ctx, spydriver.Begin, "", func(string) (err error) {
		tx, err = c.conn.Begin(ctx, isolation, settings...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return spiedTx{spy{on: tx, hook: c.hook, disconnect: c.disconnect, tx: ctx}, tx.(pgxclient.Tx)}, nil
}

type spiedTx struct {
	spy
	real pgxclient.Tx
}

func (t spiedTx) Prepare(ctx context.Context, statement string) error {
	return t.show(ctx, spydriver.Prepare, statement, func(statement string) error { return t.real.Prepare(ctx, statement) })
}

func (t spiedTx) Commit() error   { return t.end(spydriver.Commit, t.real.Commit) }
func (t spiedTx) Rollback() error { return t.end(spydriver.Rollback, t.real.Rollback) }

func (t spiedTx) end(op spydriver.Op, end func() error) error {
	return t.show(t.tx, op, "", func(string) error { return end() })
}

func (t spiedTx) Native() pgx.Tx { return spiedNative{t.real.Native(), t.spy} }

// spiedNative shows the handler's own statements.
type spiedNative struct {
	pgx.Tx
	spy spy
}

func (t spiedNative) Exec(ctx context.Context, statement string, args ...any) (tag pgconn.CommandTag, err error) {
	err = t.spy.show(ctx, spydriver.Exec, statement, func(statement string) (err error) {
		tag, err = t.Tx.Exec(ctx, statement, args...)
		return err
	})
	return tag, err
}
