package dialect

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// Observer is what a database can tell of its own state at this moment. It only reads.
type Observer interface {
	// ReadOnly reports whether the server behind a connection is set to refuse writes.
	ReadOnly(ctx context.Context, q client.Querier) (bool, error)
	// Storage returns a number that changes when a table is truncated or made again, and perhaps at other times. It is NULL if there is none.
	Storage(ctx context.Context, q client.Querier, table *Relation) (sql.NullInt64, error)
	// MayAlter reports whether the current user may alter a table.
	MayAlter(ctx context.Context, q client.Querier, table string) (bool, error)
	// SideEffect names something of a table, such as "a trigger", that may run other SQL or defer a check when it is written to, or returns "".
	SideEffect(ctx context.Context, q client.Querier, table *Relation) (string, error)
	// RowLockHolder describes who has locked the row of a table that meets a condition, or returns "".
	RowLockHolder(ctx context.Context, q client.Querier, table, condition string, args []any) (string, error)
	// TableLockHolder describes who keeps this user's statements waiting for a lock on a whole table, or returns "" if none waits.
	TableLockHolder(ctx context.Context, q client.Querier, table *Relation, side string) (string, error)
}

// scalar runs a query for one value. With no row it returns the zero value.
func scalar[T any](ctx context.Context, q client.Querier, query string, args ...any) (value T, err error) {
	_, err = client.First(ctx, q, query, args, &value)
	return value, err
}
