package spydriver

import (
	"context"
	"database/sql/driver"
)

// contextConn is what the real connections of all supported drivers offer.
type contextConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
}

type closer interface{ Close() error }

// conn is a wrapped connection. database/sql makes one call at a time on it and on all that it has opened.
type conn struct {
	inner contextConn
	hook  Hook
	// open holds the real rows and statements. SQLite keeps its locks until they are closed too.
	open         map[closer]bool
	txCtx        context.Context // nil outside a transaction
	disconnected bool
}

// show passes one call through the hook.
func (c *conn) show(ctx context.Context, op Op, statement string, proceed func(statement string) error) error {
	if c.disconnected {
		return driver.ErrBadConn
	}
	call := &Call{Op: op, SQL: statement, Tx: c.txCtx, Disconnect: c.disconnect}
	call.Proceed = func() error { return proceed(call.SQL) }
	return c.hook(ctx, call)
}

// opening is show for a call that opens rows or a statement.
func opening[T closer](ctx context.Context, c *conn, op Op, statement string, open func(string) (T, error)) (opened T, err error) {
	err = c.show(ctx, op, statement, func(statement string) (err error) {
		if opened, err = open(statement); err == nil {
			c.open[opened] = true
		}
		return err
	})
	if err != nil {
		_ = c.release(opened) // the hook's error is the one to tell
	}
	return opened, err
}

// release closes rows or a statement, unless they are closed already.
func (c *conn) release(opened closer) error {
	if !c.open[opened] {
		return nil
	}
	delete(c.open, opened)
	return opened.Close()
}

func (c *conn) disconnect() { _ = c.Close() }

func (c *conn) Close() error {
	if c.disconnected || c.inner == nil {
		return nil
	}
	c.disconnected = true
	// Rows go before the statements that they came from.
	for opened := range c.open {
		if _, isRows := opened.(driver.Rows); isRows {
			_ = c.release(opened)
		}
	}
	for opened := range c.open {
		_ = c.release(opened)
	}
	return c.inner.Close()
}

func (c *conn) Ping(ctx context.Context) error {
	return c.show(ctx, Ping, "", func(string) error { return c.inner.Ping(ctx) })
}

func (c *conn) ResetSession(ctx context.Context) error {
	if c.disconnected {
		return driver.ErrBadConn
	}
	return c.inner.ResetSession(ctx)
}

func (c *conn) IsValid() bool {
	validator, ok := c.inner.(driver.Validator)
	return !c.disconnected && (!ok || validator.IsValid())
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.inner.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c *conn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, statement, func(statement string) (driver.Result, error) { return c.inner.ExecContext(ctx, statement, args) })
}

func (c *conn) exec(ctx context.Context, statement string, run func(string) (driver.Result, error)) (result driver.Result, err error) {
	err = c.show(ctx, Exec, statement, func(statement string) (err error) {
		result, err = run(statement)
		return err
	})
	return result, err
}

func (c *conn) QueryContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, statement, func(statement string) (driver.Rows, error) { return c.inner.QueryContext(ctx, statement, args) })
}

func (c *conn) query(ctx context.Context, statement string, run func(string) (driver.Rows, error)) (driver.Rows, error) {
	inner, err := opening(ctx, c, Query, statement, run)
	if err != nil {
		return nil, err
	}
	return &rows{conn: c, inner: inner, ctx: ctx, statement: statement}, nil
}

func (c *conn) Prepare(statement string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), statement)
}

func (c *conn) PrepareContext(ctx context.Context, statement string) (driver.Stmt, error) {
	inner, err := opening(ctx, c, Prepare, statement, func(statement string) (driver.Stmt, error) { return c.inner.PrepareContext(ctx, statement) })
	if err != nil {
		return nil, err
	}
	return &stmt{conn: c, contextStmt: inner.(contextStmt), statement: statement}, nil //nolint:errcheck // all three drivers take contexts
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	t := &tx{conn: c, ctx: ctx}
	err := c.show(ctx, Begin, "", func(string) (err error) {
		if t.inner, err = c.inner.BeginTx(ctx, opts); err == nil {
			c.txCtx = ctx
		}
		return err
	})
	if err != nil {
		t.abandon()
		return nil, err
	}
	return t, nil
}

type tx struct {
	conn  *conn
	inner driver.Tx
	ctx   context.Context
}

func (t *tx) Commit() error   { return t.end(Commit, t.inner.Commit) }
func (t *tx) Rollback() error { return t.end(Rollback, t.inner.Rollback) }

func (t *tx) end(op Op, end func() error) error {
	defer t.abandon()
	return t.conn.show(t.ctx, op, "", func(string) error {
		t.conn.txCtx = nil
		return end()
	})
}

// abandon rolls back a real transaction that database/sql takes to be over.
func (t *tx) abandon() {
	if t.conn.txCtx != nil && !t.conn.disconnected {
		_ = t.inner.Rollback() // the hook's error is the one to tell
	}
	t.conn.txCtx = nil
}

type contextStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type stmt struct {
	contextStmt
	conn      *conn
	statement string
}

func (s *stmt) Close() error { return s.conn.release(s.contextStmt) }

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.exec(ctx, s.statement, func(string) (driver.Result, error) { return s.contextStmt.ExecContext(ctx, args) })
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, s.statement, func(string) (driver.Rows, error) { return s.contextStmt.QueryContext(ctx, args) })
}

type rows struct {
	conn      *conn
	inner     driver.Rows
	ctx       context.Context
	statement string
}

func (r *rows) Columns() []string { return r.inner.Columns() }
func (r *rows) Close() error      { return r.conn.release(r.inner) }

func (r *rows) Next(dest []driver.Value) error {
	return r.conn.show(r.ctx, Next, r.statement, func(string) error { return r.inner.Next(dest) })
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	if typed, ok := r.inner.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return typed.ColumnTypeDatabaseTypeName(i)
	}
	return ""
}
