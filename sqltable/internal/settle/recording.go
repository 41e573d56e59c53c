package settle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// lockedRetry is the pause before a row that someone else has locked is tried again.
const lockedRetry = 250 * time.Millisecond

var errLocked = task.RetryAfter(lockedRetry, errors.New("another transaction holds the row"))

// recording is one of the two ways of recording an outcome that touch the user's rows: marking them done, and burying them.
// A row that is locked, or for which the statement fails, is set aside with its result: the task brings it again
// later, and its lease is kept meanwhile. So only the statement is repeated, never the handler's call.
type recording struct {
	store *store.Store
	size  *blame.Size
	// write records a batch, and settles its receipts. It gives up on a lock within a second.
	write func(ctx context.Context, batch []*held.Receipt, limit time.Duration) error
	// control is write's statement for no row.
	control conn.Work
	// proven reports whether a failure is the row's fault even if no other row passes.
	proven func(*held.Receipt, error) bool
	// charge deals with a row that is at fault.
	charge func(context.Context, *held.Receipt, error) error
}

func (rec recording) run(ctx context.Context, receipts []*held.Receipt) error {
	st := rec.store
	blame.LeastSuspectFirst(st.Marks, receipts, (*held.Receipt).RowKey)
	outcome, err := blame.Bisect(ctx, receipts, blame.Statement[*held.Receipt]{
		Try:     func(batch []*held.Receipt, limit time.Duration) error { return rec.try(ctx, batch, limit) },
		Control: func() error { return control(ctx, st, rec.control) },
		Size:    rec.size,
	})
	if err != nil {
		return err
	}
	retryIn := blame.LastRetry
	for _, f := range outcome.Failed {
		r := f.Item
		verdict := st.Marks.Judge(blame.Evidence{
			Key: r.RowKey(), Err: f.Err, Since: f.Since, Inconclusive: st.DB.Inconclusive(f.Err), Proven: rec.proven(r, f.Err),
		})
		if !verdict.Charged {
			r.Refusal = task.RetryAfter(verdict.RetryIn, f.Err)
			retryIn = min(retryIn, verdict.RetryIn)
		} else if err := rec.charge(ctx, r, f.Err); err != nil {
			return err
		}
	}
	for _, r := range outcome.Untried {
		r.Refusal = task.RetryAfter(retryIn, nil)
	}
	return nil
}

// try records the rows of a batch that are not locked.
func (rec recording) try(ctx context.Context, batch []*held.Receipt, limit time.Duration) (err error) {
	st, began := rec.store, time.Now()
	batch = lists.Filter(batch, func(r *held.Receipt) bool { return !r.Settled() && r.Refusal == nil })
	if slices.ContainsFunc(batch, func(r *held.Receipt) bool { return r.WasLocked }) {
		if batch, err = rec.withoutLocked(ctx, batch); err != nil {
			return err
		}
	}
	for len(batch) > 0 {
		if err = rec.write(ctx, batch, limit); err == nil {
			st.Marks.Dismiss(held.Keys(batch))
			return nil
		}
		if batch = unsettled(batch); ctx.Err() != nil || st.DB.Classify(err) != dialect.Conflict {
			break
		}
		free, lockErr := rec.withoutLocked(ctx, batch)
		if lockErr != nil || len(free) == len(batch) {
			return cmp.Or(lockErr, err)
		}
		batch, err = free, nil
	}
	if err != nil && time.Since(began) > st.Schema.Config.Lease/10 {
		rec.renew(ctx, batch)
	}
	return err
}

// renew extends leases that a failed transaction had locked, so that the session's own renewals had to skip them.
func (rec recording) renew(ctx context.Context, batch []*held.Receipt) {
	renewal := side.Renewal{Schema: rec.store.Schema, Refs: held.Refs(batch)}
	// If this fails, so will the control that follows.
	_ = rec.store.DB.Write(ctx, conn.Options{Job: "renew leases"}, func(ctx context.Context, tx client.Querier) error {
		_, err := renewal.Renew(ctx, tx)
		return err
	})
}

// withoutLocked sets aside the rows that another transaction holds, and returns the others.
func (rec recording) withoutLocked(ctx context.Context, receipts []*held.Receipt) ([]*held.Receipt, error) {
	keys, err := rec.store.Locks.Find(ctx, rec.store.Rows, held.Keys(receipts))
	if err != nil {
		return nil, err
	}
	locked, free := held.SplitByKey(receipts, keys)
	for _, r := range locked {
		r.WasLocked, r.Refusal = true, errLocked
	}
	return free, nil
}

// chargedBefore reports whether the row's last attempt was charged with this very error.
func chargedBefore(r *held.Receipt, err error) bool {
	return strings.Contains(r.Entry.LastError, rows.Storable(err.Error(), maxErrorBytes/2))
}
