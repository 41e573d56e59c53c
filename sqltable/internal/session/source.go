package session

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/firing"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/settle"
	"github.com/lastcall/lastcall/task"
)

// Source is a table on some client's pool. A public source is a thin front for one.
type Source[T any] struct {
	Pool    client.Pool
	Config  schema.Config
	Dialect *dialect.Dialect
	// Fault, if set, says why there is no Pool or no Dialect.
	Fault error
	// Schedule, if set, stands in for the table that Config would name.
	Schedule *Schedule[T]

	mu sync.Mutex
	// statements has a list for each call of SQL.
	statements [][]string
}

// loaded is a source as the database has it.
type loaded struct {
	request schema.Request
	schema  *schema.Schema
	// tables are those of a schedule.
	tables firing.Tables
}

// load completes a request that has only the task's name and its options. It changes nothing, unless it may create a schedule's tables.
func (src *Source[T]) load(ctx context.Context, req schema.Request, mayCreate bool) (l loaded, err error) {
	req.Config, req.Dialect = src.Config, src.Dialect
	if !rows.IsRecord[T]() {
		req.Struct = reflect.TypeFor[T]()
	}
	src.mu.Lock()
	req.Statements = slices.Clone(src.statements)
	src.mu.Unlock()

	switch {
	case src.Schedule != nil:
		if err := errors.Join(src.Schedule.Fault, src.Fault); err != nil {
			return l, err
		}
		if l.tables, err = firing.Locate(ctx, src.Pool, req); err == nil && mayCreate && !l.tables.Exist {
			err = l.tables.Ensure(ctx, src.Pool)
		}
		if err != nil {
			return l, err
		}
		req = l.tables.Request(req)
	case src.Fault != nil:
		return l, errors.Join(append(src.Config.Faults(), src.Fault)...)
	}
	l.request = req
	l.schema, err = schema.Load(ctx, src.Pool, req)
	return l, err
}

// Open is task.Source.Open.
func (src *Source[T]) Open(ctx context.Context, opts task.OpenOptions) (task.Session[T], error) {
	l, err := src.load(ctx, schema.Request{Task: opts.Task}, !opts.Inspect)
	if err != nil {
		return nil, err
	}
	s := newSession[T](src.Pool, l.request, l.schema, cmp.Or(opts.Logger, lastcall.Logger(ctx)))
	if !opts.Inspect {
		err = s.start(ctx)
	}
	var opened task.Session[T] = s
	if err == nil && src.Schedule != nil {
		opened, err = src.Schedule.wrap(ctx, s, l.tables, opts.Inspect)
	}
	if err != nil {
		_ = s.Close(ctx) // it holds nothing yet
		return nil, err
	}
	return opened, nil
}

// Check validates the config against the live database, and changes nothing.
func (src *Source[T]) Check(ctx context.Context, taskName string) (Report[T], error) {
	l, err := src.load(ctx, schema.Request{Task: taskName}, false)
	report := Report[T]{Schema: l.schema, Loaded: err == nil}
	if err != nil {
		return report, err
	}
	s := newSession[T](src.Pool, l.request, l.schema, lastcall.Logger(ctx))
	defer s.Close(ctx) //nolint:errcheck // it holds nothing
	if src.Schedule != nil {
		err = src.Schedule.fill(ctx, &report, s, l.tables)
	} else {
		err = report.fill(ctx, s)
	}
	return report, err
}

// DDL returns all that the task needs or is advised to have, and changes nothing.
func (src *Source[T]) DDL(ctx context.Context, taskName string) ([]string, error) {
	l, err := src.load(ctx, schema.Request{Task: taskName, WithoutSide: true}, false)
	switch {
	case err != nil:
		return nil, err
	case src.Schedule != nil:
		return scheduleScript(ctx, src.Pool, l.tables, l.schema)
	}
	return schema.Script(ctx, src.Pool, l.schema)
}

// SQL returns a handler that runs statements together with the row's mark.
func (src *Source[T]) SQL(statements []string) func(context.Context, task.Item[T]) error {
	n := src.add(statements)
	return func(ctx context.Context, it task.Item[T]) error {
		r, ok := it.Receipt().(*held.Receipt)
		if !ok || !src.made(r.Claim.Set.Owner, n) {
			return fault.New("Handle", "call SQL on the task's own source, before the task runs")
		}
		return r.Claim.Set.Owner.CompleteWithSQL(ctx, r, n)
	}
}

// SQLBatch is SQL for rows that share a transaction.
func (src *Source[T]) SQLBatch(statements []string) func(context.Context, []task.Item[T]) error {
	n := src.add(statements)
	return func(ctx context.Context, items []task.Item[T]) error {
		if len(items) == 0 {
			return nil
		}
		s, receipts := sessionOf(items)
		if s == nil || !src.made(s, n) {
			return fault.New("HandleBatch", "call SQLBatch on the task's own source, before the task runs")
		}
		return settle.CompleteBatch(ctx, receipts, &s.turns, s.sqlHandler(n))
	}
}

// add notes the statements of a handler, and returns their place in a schema's list.
func (src *Source[T]) add(statements []string) int {
	src.mu.Lock()
	defer src.mu.Unlock()
	src.statements = append(src.statements, slices.Clone(statements))
	return len(src.statements) - 1
}

// made reports whether a session works on this source's table, and knew its nth SQL handler when it was opened.
func (src *Source[T]) made(owner held.Owner, n int) bool {
	s := owner.Schema()
	return owner.Pool() == src.Pool && (src.Schedule != nil || s.Config.Table == src.Config.Table) && n < len(s.Statements)
}
