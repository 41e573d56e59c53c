// Package pgxtable is package [sqltable] for a program that uses native pgx: the source takes a
// [pgxpool.Pool], and a handler can write in a [pgx.Tx], as the code that sqlc generates does.
//
// The config, the guarantees and the side table are sqltable's, so processes of both kinds can work on one
// table together. [sqltable.Row] and [sqltable.SetResponse] work here too.
package pgxtable

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/pgxclient"
	"github.com/lastcall/lastcall/sqltable/internal/session"
	"github.com/lastcall/lastcall/task"
)

// Table is a [task.Source] over one table. Its methods, such as Check and SQL, are those of [sqltable.Table].
type Table[T any] = sqltable.Table[T]

// New returns a source. It touches nothing; faults in cfg come back from the task's Run, or from the table's Check.
//
// T is [sqltable.Row] or a struct. Each exported field is filled as pgx scans it, from the column that its db tag
// names, or else from the one with the field's name, whatever its case and underscores. The tag db:"-" leaves a field alone.
//
// While tasks run, one connection of the pool is kept for renewing their leases, so close the pool after they have ended.
func New[T any](pool *pgxpool.Pool, cfg sqltable.Config) *Table[T] {
	var faults fault.List
	faults.AddIf(pool == nil, "Table", "the pool is nil; pass an open *pgxpool.Pool")
	faults.AddIf(cfg.Dialect != "" && cfg.Dialect != sqltable.Postgres, "Dialect", "pgx speaks only to PostgreSQL, not to %q; leave it out", cfg.Dialect)

	table := sqltable.New[T](nil, cfg)
	source := (*session.Front[T])(table).Source()
	if source.Fault = faults.Err(); source.Fault == nil {
		source.Pool, source.Dialect = pgxclient.From(pool), dialect.Postgres
	}
	return table
}

var errRowsLeftOpen = errors.New("the handler returned with a query still open; close its rows, or its batch's results")

// InTx makes a handler whose writes commit together with the row's mark, so they happen exactly once.
//
// The row is locked and still pending when fn runs; if it was cancelled meanwhile, fn is not called.
// An error rolls everything back and costs an attempt. After a deadlock or a lost connection fn runs
// again in a new transaction, so it should do nothing outside tx. It must not commit or roll back tx, or keep it
// after it returns; tx.Begin gives it a savepoint. The database ends a transaction that sits idle for a whole lease.
//
// The result may also be called from inside another handler, for each of its items. On a source
// that is not from [New] it fails the task.
func InTx[T any](fn func(context.Context, pgx.Tx, task.Item[T]) error) func(context.Context, task.Item[T]) error {
	const wrongSource = "pgxtable.InTx needs a source from pgxtable.New, since it commits with the row's mark"
	return session.InTx(wrongSource, func(ctx context.Context, tx pgxclient.Tx, it task.Item[T]) error {
		return handled(tx, fn(ctx, tx.Native(), it))
	})
}

// InTxBatch is [sqltable.InTxBatch] in a [pgx.Tx]: a handler for [task.Config].HandleBatch whose writes commit together
// with the marks of all its rows. An error rolls everything back, and the batch is split until the row at fault is alone.
// All that [InTx] says of fn holds here too. With tx.SendBatch or tx.CopyFrom, all the writes take one round trip.
func InTxBatch[T any](fn func(context.Context, pgx.Tx, []task.Item[T]) error) func(context.Context, []task.Item[T]) error {
	const wrongSource = "pgxtable.InTxBatch needs a source from pgxtable.New, since it commits with the rows' marks"
	return session.InTxBatch(wrongSource, func(ctx context.Context, tx pgxclient.Tx, items []task.Item[T]) error {
		return handled(tx, fn(ctx, tx.Native(), items))
	})
}

// handled returns the error of a handler that has returned err.
func handled(tx pgxclient.Tx, err error) error {
	if err == nil && tx.Native().Conn().PgConn().IsBusy() {
		return errRowsLeftOpen
	}
	return pgxclient.Translate(err)
}
