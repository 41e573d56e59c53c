package client

import (
	"context"
	"database/sql"
	"database/sql/driver"
)

// FromSQL returns db as a Pool.
func FromSQL(db *sql.DB) Pool { return sqlPool{sqlQuerier{db}, sqlStructs{sqlQuerier{db}}, db} }

// SQLTx is a Tx that came from [FromSQL].
type SQLTx interface {
	Tx
	Native() *sql.Tx
}

type sqlQuerier struct {
	on interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
}

func (q sqlQuerier) Exec(ctx context.Context, statement string, args ...any) (int, error) {
	result, err := q.on.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

func (q sqlQuerier) Query(ctx context.Context, query string, args ...any) (Rows, error) {
	rows, err := q.on.QueryContext(ctx, query, args...) //nolint:rowserrcheck // the caller checks them
	if err != nil {
		return nil, err
	}
	return &sqlRows{Rows: rows}, nil
}

type sqlPool struct {
	sqlQuerier
	sqlStructs
	db *sql.DB
}

func (p sqlPool) Acquire(ctx context.Context) (Conn, error) {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return sqlConn{sqlQuerier{conn}, conn}, nil
}

func (p sqlPool) Stats() Stats {
	s := p.db.Stats()
	return Stats{Max: s.MaxOpenConnections, InUse: s.InUse, Idle: s.Idle}
}

type sqlConn struct {
	sqlQuerier
	conn *sql.Conn
}

func (c sqlConn) Begin(ctx context.Context, isolation Isolation, settings ...string) (Tx, error) {
	var opts sql.TxOptions
	if isolation == ReadCommitted {
		opts.Isolation = sql.LevelReadCommitted
	}
	tx, err := c.conn.BeginTx(ctx, &opts)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(settings) && err == nil; i++ {
		_, err = tx.ExecContext(ctx, settings[i])
	}
	return sqlTx{sqlQuerier{tx}, tx, c.conn}, err
}

func (c sqlConn) Ping(ctx context.Context) error { return c.conn.PingContext(ctx) }

// Release drops Close's error, which only says that the connection was closed before.
func (c sqlConn) Release() { _ = c.conn.Close() }

// Discard calls the connection bad, which is how database/sql is told to close one.
func (c sqlConn) Discard() { _ = c.conn.Raw(func(any) error { return driver.ErrBadConn }) }

type sqlTx struct {
	sqlQuerier
	tx   *sql.Tx
	conn *sql.Conn
}

func (t sqlTx) Native() *sql.Tx { return t.tx }

func (t sqlTx) Prepare(ctx context.Context, statement string) error {
	prepared, err := t.tx.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	return prepared.Close()
}

func (t sqlTx) Commit() error   { return t.tx.Commit() }
func (t sqlTx) Rollback() error { return t.tx.Rollback() }

type sqlRows struct {
	*sql.Rows
	values []any
	// cells scan into values, and dest is the scratch list of Scan.
	cells, dest []any
}

// cell receives a driver's value without copying it.
type cell struct{ value *any }

func (c cell) Scan(v any) error {
	*c.value = v
	return nil
}

func (r *sqlRows) makeCells(n int) {
	r.values, r.cells, r.dest = make([]any, n), make([]any, n), make([]any, n)
	for i := range r.cells {
		r.cells[i] = cell{&r.values[i]}
	}
}

func (r *sqlRows) Values() ([]any, error) {
	if r.cells == nil {
		columns, err := r.Columns()
		if err != nil {
			return nil, err
		}
		r.makeCells(len(columns))
	}
	return r.values, r.Rows.Scan(r.cells...)
}

func (r *sqlRows) Scan(dest ...any) error {
	if len(r.cells) != len(dest) {
		r.makeCells(len(dest))
	}
	for i, d := range dest {
		if d == nil {
			d = r.cells[i]
		}
		r.dest[i] = d
	}
	return r.Rows.Scan(r.dest...)
}

func (r *sqlRows) Fill(dest ...any) error { return r.Scan(dest...) }

func (r *sqlRows) TypeNames() ([]string, error) {
	types, err := r.ColumnTypes()
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.DatabaseTypeName()
	}
	return names, err
}
