package sqltable

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
)

// txOptions vary a write transaction.
type txOptions struct {
	// conn is the connection to use, in place of one from the pool.
	conn *sql.Conn
	// finishing lets a transaction that has begun go on after the stop ended its context.
	finishing bool
	// impatient returns a conflict with other rows' locks instead of trying again.
	impatient bool
	// foreign says that the body is user code, which may never return.
	foreign bool
	// unlocked is for the DDL that creates the side table.
	unlocked bool
}

// body is the work of one transaction. It may run more than once.
type body func(ctx context.Context, tx *sql.Tx) error

// errBroken joins the error of a transaction whose connection was found dead.
var errBroken = errors.New("the connection to the database was lost")

// beforeAnyRow prepares an error from logging in or beginning. Whatever its code, no row caused it.
func (s *store) beforeAnyRow(err error) error {
	if s.dialect.classify(err) != classRefused {
		return err
	}
	return unbegunError{err}
}

// unbegunError is handled like errBroken, but reads as its cause alone.
type unbegunError struct{ error }

func (e unbegunError) Unwrap() []error { return []error{e.error, errBroken} }

// write runs fn in a transaction, and again after a deadlock or while the database is locked.
func (s *store) write(ctx context.Context, opts txOptions, fn body) error {
	for tries := 0; ; tries++ {
		began, err := s.attempt(ctx, opts, fn)
		if err == nil || s.dialect.classify(err) != classConflict {
			return err
		}
		pause := tries
		if s.syntax.singleWriter && !began {
			pause = min(tries/1000, 4) // poll fast enough to catch a peer's rest, until it is plainly a long wait
		} else if opts.foreign || opts.impatient && !s.syntax.singleWriter {
			return err
		}
		if !backOff(ctx, pause) {
			return err
		}
	}
}

// attempt runs fn in one transaction, and reports whether it got as far as calling it.
func (s *store) attempt(ctx context.Context, opts txOptions, fn body) (began bool, err error) {
	run := ctx
	if opts.finishing {
		run = lastcall.Finishing(ctx)
	}
	run, dog := s.watch(run)
	defer func() { err = dog.end(err) }()
	stopWaiting := context.AfterFunc(ctx, func() { dog.cancel(ctx.Err()) })
	defer stopWaiting()

	t := &transaction{store: s, conn: opts.conn, restore: func() {}}
	if t.conn == nil {
		// Before the writer's turn: to hold that while the pool is exhausted would block the renewal of leases.
		if t.conn, err = s.db.Conn(run); err != nil {
			return false, s.beforeAnyRow(err)
		}
		t.borrowed = true
	}
	defer func() { _ = t.end(run, false) }() // for a panic, and for the returns before fn
	if s.syntax.singleWriter {
		if err := s.shared.takeWriter(run); err != nil {
			return false, err
		}
		t.writer = true
	}
	if stopWaiting(); ctx.Err() != nil {
		return false, ctx.Err()
	}

	limits := s.limits()
	if limits.impatient = opts.impatient; !opts.unlocked {
		limits.side = s.side
	}
	if t.tx, t.restore, err = s.dialect.begin(run, t.conn, limits); err != nil {
		return false, s.beforeAnyRow(err)
	}
	if opts.foreign {
		defer context.AfterFunc(run, func() { _ = t.end(run, false) })()
	}
	if err = fn(run, t.tx); err == nil {
		return true, t.end(run, true)
	}
	if endErr := t.end(run, false); endErr != nil && !errors.Is(endErr, sql.ErrTxDone) && !s.syntax.singleWriter && ctx.Err() == nil {
		err = errors.Join(err, errBroken)
	}
	return true, err
}

// transaction is what one attempt has taken so far.
type transaction struct {
	*store
	conn             *sql.Conn
	tx               *sql.Tx
	restore          func()
	borrowed, writer bool
	ended            atomic.Bool
}

// end commits or rolls back, and gives everything back. Only the first call does anything.
func (t *transaction) end(ctx context.Context, commit bool) error {
	if t.ended.Swap(true) {
		return cmp.Or(ctx.Err(), sql.ErrTxDone)
	}
	if t.syntax.singleWriter {
		return t.finish(commit)
	}
	// Commit and Rollback take no context, and on a silent connection some drivers never return.
	result := make(chan error, 1)
	go func() { result <- t.finish(commit) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *transaction) finish(commit bool) (err error) {
	switch {
	case t.tx == nil:
	case !commit:
		err = t.tx.Rollback()
	default:
		if err = t.tx.Commit(); err != nil && t.syntax.singleWriter {
			_, _ = t.conn.ExecContext(context.Background(), "ROLLBACK") // a refused COMMIT may leave it open
		}
	}
	t.restore()
	if t.writer {
		t.shared.releaseWriter()
	}
	if t.borrowed {
		_ = t.conn.Close() // it only goes back to the pool
	}
	return err
}

func (s *store) limits() txLimits { return txLimits{idle: max(s.lease, time.Second)} }

// reader runs plain reads somewhere: on the pool, or in a transaction that is already open.
type reader func(ctx context.Context, read func(context.Context, querier) error) error

// reader is the reader that holds no transaction longer than the reads take.
func (s *store) reader(ctx context.Context, read func(context.Context, querier) error) error {
	if s.pool == nil {
		return s.readInTx(ctx, read)
	}
	return s.retrying(ctx, func(ctx context.Context) error { return read(ctx, s.pool) })
}

// readToBlame is the reader for reads whose failure is held against a row. The pool
// logs in as it goes, so a refusal counts only once a connection in hand has repeated it.
func (s *store) readToBlame(ctx context.Context, read func(context.Context, querier) error) error {
	if err := s.reader(ctx, read); err == nil || s.pool == nil || !s.isRowFault(ctx, err) {
		return err
	}
	return s.retrying(ctx, func(ctx context.Context) error {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return s.beforeAnyRow(err)
		}
		defer conn.Close()
		return read(ctx, conn)
	})
}

// readInTx is the reader for reads that need begin's settings, at the cost of three more round trips.
func (s *store) readInTx(ctx context.Context, read func(context.Context, querier) error) error {
	return s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error { return read(ctx, tx) })
}

func within(tx *sql.Tx) reader {
	return func(ctx context.Context, read func(context.Context, querier) error) error { return read(ctx, tx) }
}

// retrying repeats a statement outside any transaction while it meets conflicts.
func (s *store) retrying(ctx context.Context, statement func(context.Context) error) error {
	for tries := 0; ; tries++ {
		watched, dog := s.watch(ctx)
		if err := dog.end(statement(watched)); err == nil || s.dialect.classify(err) != classConflict || !backOff(ctx, tries) {
			return err
		}
	}
}

// backOff waits about 2^tries milliseconds, at most 256, and reports whether ctx is still alive.
func backOff(ctx context.Context, tries int) bool {
	d := time.Millisecond << min(tries, 8)
	return sleep(ctx, d/2+rand.N(d))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
