package sqltable

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/session"
	"github.com/lastcall/lastcall/task"
)

// Table is a [task.Source] over one table. T is a struct whose db tags name columns, or [Row].
type Table[T any] session.Front[T]

func (t *Table[T]) source() *session.Source[T] { return (*session.Front[T])(t).Source() }

// New returns a source. It touches nothing; faults in cfg come back from the task's Run, or from [Table.Check].
//
// While tasks run, one connection of db is kept for renewing their leases.
func New[T any](db *sql.DB, cfg Config) *Table[T] {
	t := new(Table[T])
	source := t.source()
	source.Pool, source.Config = client.FromSQL(db), cfg.internal()
	source.Schedule = scheduleOf[T](cfg)
	source.Dialect, source.Fault = dialectOf(db, cfg.Dialect)
	return t
}

// Open checks the configuration and creates the side table if there is none. A task calls it.
func (t *Table[T]) Open(ctx context.Context, opts task.OpenOptions) (task.Session[T], error) {
	return t.source().Open(ctx, opts)
}

// Check validates the configuration against the live database, for the task of that name,
// and changes nothing. Its faults are joined [lastcall.ConfigError] values; Key and Columns
// are filled in as far as they are known even then, and so is the side table's DDL for an account that may not run it.
func (t *Table[T]) Check(ctx context.Context, taskName string) (Findings[T], error) {
	report, err := t.source().Check(ctx, taskName)
	return findingsOf(report, err == nil), err
}

// DDL returns the statements that create all that the task of that name needs or is advised to have: the side schema, the side table with
// its comment, grants that this account lacks on it, and missing indexes. They are safe to run twice, in order, on one connection.
// It changes nothing, and works for an account that [Table.Check] refuses because it may not create the side table.
func (t *Table[T]) DDL(ctx context.Context, taskName string) ([]string, error) {
	return t.source().DDL(ctx, taskName)
}

// SQL makes a handler that runs statements as [InTx] would. Call it before the task runs, which checks them.
//
// :name is bound to the delivered value or the column of that name, as it is under the row's lock.
// :lastcall_id and :lastcall_attempt are bound too, and the two of [SetResponse].
func (t *Table[T]) SQL(statements ...string) func(context.Context, task.Item[T]) error {
	return t.source().SQL(statements)
}
