package sqltable

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/session"
	"github.com/lastcall/lastcall/task"
)

// maxResponseBytes bounds :lastcall_response.
const maxResponseBytes = 16 << 10

// InTx makes a handler whose writes commit together with the row's mark, so they happen exactly once.
//
// The row is locked and still pending when fn runs; if it was cancelled meanwhile, fn is not called.
// An error rolls everything back and costs an attempt. After a deadlock or a lost connection fn runs
// again in a new transaction, so it should do nothing outside tx, and must not commit or roll back.
// The database ends a transaction that sits idle for a whole lease. On SQLite, handlers run one at a time.
//
// The result may also be called from inside another handler, for each of its items. On a source
// that is not from [New] it fails the task.
func InTx[T any](fn func(context.Context, *sql.Tx, task.Item[T]) error) func(context.Context, task.Item[T]) error {
	const wrongSource = "sqltable.InTx needs a source from sqltable.New, since it commits with the row's mark"
	return session.InTx(wrongSource, func(ctx context.Context, tx client.SQLTx, it task.Item[T]) error {
		return fn(ctx, tx.Native(), it)
	})
}

// InTxBatch makes a handler for [task.Config].HandleBatch whose writes commit together with the marks of all
// its rows, so they happen exactly once, at a fraction of the cost of [InTx]. All that InTx says of fn holds here too.
//
// fn gets those items of the batch that are still pending, in their order, and never none. An error or a panic rolls
// everything back. The batch is then split, and fn is called again with its parts, until the row at fault is alone.
// Only that row gets the error. A row that was claimed before, as for a retry, is alone from the start.
//
// Batches that write to the same rows take turns, so they need no order of their own. On MySQL, if a rollback
// leaves writes to a table without transactions, all the rows of that transaction are dead.
func InTxBatch[T any](fn func(context.Context, *sql.Tx, []task.Item[T]) error) func(context.Context, []task.Item[T]) error {
	const wrongSource = "sqltable.InTxBatch needs a source from sqltable.New, since it commits with the rows' marks"
	return session.InTxBatch(wrongSource, func(ctx context.Context, tx client.SQLTx, items []task.Item[T]) error {
		return fn(ctx, tx.Native(), items)
	})
}

// SQLBatch is [Table.SQL] for [task.Config].HandleBatch: it runs the statements for one row after another, as [InTxBatch] would.
// The values of all the rows are read before the first statement, and the rows are marked after the last.
// [Findings].BatchCaveat says whether that can make a difference.
func (t *Table[T]) SQLBatch(statements ...string) func(context.Context, []task.Item[T]) error {
	return t.source().SQLBatch(statements)
}

// SetResponse gives a row the answer of the system that it was sent to. Done, Failed and the statements of
// [Table.SQL] can store it through :lastcall_status and :lastcall_response, which are NULL otherwise.
// The body is cut to 16 KiB of valid UTF-8. Call it from the item's handler; on other sources it does nothing.
// With [Config.History], the status and the first 500 bytes go into the history too.
func SetResponse[T any](it task.Item[T], status int, body []byte) {
	r, ok := it.Receipt().(*held.Receipt)
	if !ok {
		return
	}
	s := r.Claim.Set.Owner.Schema()
	if schema.UsesParams(s) {
		r.Status = status
		r.Response = rows.Storable(string(body[:min(len(body), maxResponseBytes)]), maxResponseBytes)
	}
	if s.History != nil {
		r.Attempt.Status, r.Attempt.Reply = status, string(body[:min(len(body), history.MaxText)])
	}
}

// SetHistoryReply replaces what the history keeps of the answer, for one that holds a secret. Call it after [SetResponse].
func SetHistoryReply[T any](it task.Item[T], text string) {
	if r, ok := it.Receipt().(*held.Receipt); ok {
		r.Attempt.Reply = text
	}
}
