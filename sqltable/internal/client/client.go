// Package client is the little that the protocol needs of a database client. [FromSQL] gives it for database/sql, and package pgxclient for pgx.
package client

import "context"

// Querier runs statements.
type Querier interface {
	// Exec returns the number of rows that the statement changed.
	Exec(ctx context.Context, statement string, args ...any) (int, error)
	Query(ctx context.Context, query string, args ...any) (Rows, error)
}

// Rows is the result of a query.
type Rows interface {
	Next() bool
	// Values returns the current row as database/sql's drivers give it. The slice and its bytes last only until Next.
	Values() ([]any, error)
	// Scan converts the current row into dest, and skips a column whose dest is nil. It may be called more than once for a row.
	Scan(dest ...any) error
	// Fill is Scan for the fields of a program's struct, which are converted as that program's own queries would do.
	Fill(dest ...any) error
	// TypeNames returns the database's name for the type of each column.
	TypeNames() ([]string, error)
	Err() error
	Close() error
}

// Pool is a pool of connections. Two values are equal if they are the same pool.
type Pool interface {
	Querier
	// Acquire waits for a connection, and logs in if it has to.
	Acquire(context.Context) (Conn, error)
	Stats() Stats
	Structs() Structs
	// Unfillable returns the places of the fields that [Rows.Fill] can fill from no value of their columns.
	// nulls is a query for one row, which has a NULL of each column's type.
	Unfillable(ctx context.Context, nulls string, fields []Field) ([]int, error)
}

// Stats counts a pool's connections.
type Stats struct {
	// Max is 0 if there is no limit.
	Max, InUse, Idle int
}

// Conn is one connection. Its user ends with Release or Discard.
type Conn interface {
	Querier
	// Begin starts a transaction, which the end of ctx may roll back, and runs the settings in it.
	// If it returns a Tx beside an error, the caller ends that.
	Begin(ctx context.Context, isolation Isolation, settings ...string) (Tx, error)
	Ping(context.Context) error
	// Release returns the connection to its pool. It does nothing after Discard.
	Release()
	// Discard closes the connection, so that the pool never hands it out again.
	Discard()
}

// Isolation is a transaction's isolation level.
type Isolation int

const (
	// DefaultIsolation is whatever the connection is set to.
	DefaultIsolation Isolation = iota
	ReadCommitted
)

// Tx is a transaction. After its end, Commit and Rollback return an error that matches sql.ErrTxDone.
type Tx interface {
	Querier
	// Prepare has the database parse a statement, and does not run it.
	Prepare(ctx context.Context, statement string) error
	Commit() error
	Rollback() error
}

// Each runs a query and calls row after scanning each row into dest.
func Each(ctx context.Context, q Querier, query string, args, dest []any, row func() error) error {
	return EachRow(ctx, q, query, args, func(rows Rows) error {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		return row()
	})
}

// EachRow runs a query and calls row at each row.
func EachRow(ctx context.Context, q Querier, query string, args []any, row func(Rows) error) error {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// First scans a query's only row into dest, and reports whether there was one.
func First(ctx context.Context, q Querier, query string, args []any, dest ...any) (found bool, err error) {
	err = Each(ctx, q, query, args, dest, func() error {
		found = true
		return nil
	})
	return found, err
}
