package sqltable

import (
	"context"
	"database/sql"
	"slices"
	"sync"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// Table is a [task.Source] over one table. T is a struct whose db tags name columns, or [Row].
type Table[T any] struct {
	db  *sql.DB
	cfg Config

	mu         sync.Mutex
	statements [][]string // one list per call of SQL
}

// New returns a source. It touches nothing; faults in cfg come back from the task's Run, or from [Table.Check].
//
// While tasks run, one connection of db is kept for renewing their leases.
func New[T any](db *sql.DB, cfg Config) *Table[T] { return &Table[T]{db: db, cfg: cfg} }

func (t *Table[T]) registered() [][]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.statements)
}

// Open checks the configuration and creates the side table if there is none. A task calls it.
func (t *Table[T]) Open(ctx context.Context, opts task.OpenOptions) (task.Session[T], error) {
	l, sideExists, err := t.verify(ctx, opts.Task)
	if err != nil {
		return nil, err
	}
	if opts.Logger == nil {
		opts.Logger = lastcall.Logger(ctx)
	}
	s := newSession[T](t.db, l, opts.Logger)
	if opts.Inspect {
		s.sideMissing = !sideExists
		return s, nil
	}
	if err := s.start(ctx, sideExists); err != nil {
		s.shared.leave(s.store)
		return nil, err
	}
	return s, nil
}
