package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

const (
	// maxResponseBytes bounds :lastcall_response.
	maxResponseBytes = 16 << 10
	// A handler whose own statements meet this many deadlocks, or lose this many connections, has failed.
	maxConflicts   = 20
	maxDisconnects = 3
)

// InTx makes a handler whose writes commit together with the row's mark, so they happen exactly once.
//
// The row is locked and still pending when fn runs; if it was cancelled meanwhile, fn is not called.
// An error rolls everything back and costs an attempt. After a deadlock or a lost connection fn runs
// again in a new transaction, so it should do nothing outside tx, and must not commit or roll back.
// The database ends a transaction that sits idle for a whole lease. On SQLite, handlers run one at a time.
//
// The result may also be called from inside another handler, for each of its items. On a source
// other than a [Table] it fails the task.
func InTx[T any](fn func(context.Context, *sql.Tx, task.Item[T]) error) func(context.Context, task.Item[T]) error {
	return func(ctx context.Context, it task.Item[T]) error {
		r, ok := it.Receipt().(*receipt)
		if !ok {
			return &lastcall.ConfigError{Field: "Handle", Problem: "sqltable.InTx needs a source from sqltable.New, since it commits with the row's mark"}
		}
		return r.claim.store.completeWith(ctx, r, func(ctx context.Context, tx *sql.Tx) error { return fn(ctx, tx, it) })
	}
}

// SQL makes a handler that runs statements as [InTx] would. Call it before the task runs, which checks them.
//
// :name is bound to the delivered value or the column of that name, as it is under the row's lock.
// :lastcall_id and :lastcall_attempt are bound too, and the two of [SetResponse].
func (t *Table[T]) SQL(statements ...string) func(context.Context, task.Item[T]) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	index := len(t.statements)
	t.statements = append(t.statements, slices.Clone(statements))
	return InTx(func(ctx context.Context, tx *sql.Tx, it task.Item[T]) error {
		r, _ := it.Receipt().(*receipt) // InTx has checked it
		s := r.claim.store
		if s.db != t.db || s.cfg.Table != t.cfg.Table || index >= len(s.statements) {
			return &lastcall.ConfigError{Field: "Handle", Problem: "call SQL on the task's own source, before the task runs"}
		}
		return s.runStatements(ctx, tx, s.statements[index], r)
	})
}

// SetResponse gives a row the answer of the system that it was sent to. Done, Failed and the statements of
// [Table.SQL] can store it through :lastcall_status and :lastcall_response, which are NULL otherwise.
// The body is cut to 16 KiB of valid UTF-8. Call it from the item's handler; on other sources it does nothing.
func SetResponse[T any](it task.Item[T], status int, body []byte) {
	if r, ok := it.Receipt().(*receipt); ok && r.claim.store.storesResponse() {
		r.status, r.response = status, storable(string(body[:min(len(body), maxResponseBytes)]), maxResponseBytes)
	}
}

func (l *layout) storesResponse() bool {
	return len(l.statements) > 0 || len(l.failed.params()) > 0 || len(l.done.params()) > 0
}

func (s *store) runStatements(ctx context.Context, tx *sql.Tx, statements []fragment, r *receipt) error {
	values := map[string]any{}
	if names := slices.Sorted(maps.Keys(s.paramColumns)); len(names) > 0 {
		a, row := s.args(), make([]any, len(names))
		dest := make([]any, len(names))
		for i := range row {
			dest[i] = &row[i]
		}
		exprs := mapped(names, func(name string) string { return s.paramColumns[name].sql })
		if _, err := a.first(ctx, tx, "SELECT "+list(exprs)+" FROM "+s.tableByKey+" WHERE "+a.rows([]key{r.key}), dest...); err != nil {
			return err
		}
		for i, name := range names {
			c := s.paramColumns[name].column
			if b, ok := row[i].([]byte); ok && s.syntax.name != SQLite && (c == nil || c.kind != kindBinary && !c.inexact || s.syntax.name == Postgres) {
				row[i] = string(b)
			}
			values[name] = row[i]
		}
	}
	for i, statement := range statements {
		a := s.args()
		if _, err := a.exec(ctx, tx, a.bindParams(statement, r, values)); err != nil {
			return fmt.Errorf("statement %d: %w", i+1, err)
		}
	}
	return nil
}

// completeWith completes one row with the user's writes. After a commit whose answer was lost it
// simply tries again: the token is gone if the commit happened, and fn does not run a second time.
func (s *store) completeWith(ctx context.Context, r *receipt, fn body) error {
	if r.recorded {
		return &lastcall.ConfigError{Field: "Handle", Problem: "the row's transaction has already ended; use one InTx or SQL per item"}
	}
	r.ending.Store(true)
	if s.syntax.singleWriter {
		if err := s.shared.handler.take(ctx); err != nil {
			return task.HandBack(err)
		}
		release := sync.OnceFunc(s.shared.handler.release)
		defer release()
		defer context.AfterFunc(ctx, release)()
	}

	conflicts, disconnects, giveUp := 0, 0, time.Now().Add(s.limits().idle)
	for tries := 0; ; tries++ {
		var ran time.Duration
		var own error // fn's
		c := completion{rows: []*receipt{r}, careful: true, inTx: func(ctx context.Context, tx *sql.Tx) error {
			began := time.Now()
			defer unwatched(ctx)()
			own = fn(ctx, tx)
			ran = max(time.Since(began), 1)
			return own
		}}
		err := s.write(ctx, txOptions{foreign: true}, func(ctx context.Context, tx *sql.Tx) error { return s.complete(ctx, tx, c) })
		if own == nil {
			var rest []*receipt
			if rest, err = s.afterCompletion(ctx, c.rows, err); err == nil && len(rest) == 0 {
				return nil
			} else if err == nil {
				continue
			}
		}

		class := s.dialect.classify(err)
		lost := errors.Is(err, errBroken) || own == nil && class == classOutage
		r.inDoubt = r.inDoubt || lost
		switch {
		case ctx.Err() != nil && ran == 0:
			return task.HandBack(err)
		case ctx.Err() != nil:
			return err
		case errors.Is(err, sql.ErrTxDone) && !errors.Is(err, errBroken):
			return &lastcall.ConfigError{Field: "Handle", Problem: "the handler ended the transaction itself; leave the commit to InTx"}
		case lost && ran >= s.limits().idle:
			return fmt.Errorf("the transaction sat idle for over a lease (%v), and the database ended it; raise the lease, or do slow work before InTx: %w", s.lease, err)
		case lost && own != nil:
			if disconnects++; disconnects == maxDisconnects {
				return err
			}
		case class == classConflict:
			if conflicts++; conflicts == maxConflicts && own != nil {
				return err
			}
		case lost && time.Now().After(giveUp):
			return task.HandBack(err)
		case lost:
		case ran == 0 && !s.isRowFault(ctx, err):
			return task.HandBack(s.outage(ctx, err))
		case own == nil && ran > 0:
			return fmt.Errorf("the handler returned nil, but its transaction could not be completed: %w", err)
		default:
			return err
		}
		if !backOff(ctx, tries) {
			return task.HandBack(err)
		}
	}
}
