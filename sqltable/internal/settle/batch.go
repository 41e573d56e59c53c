package settle

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/task"
)

// sharedConflicts is how many conflicts a batch meets before it is split. A smaller transaction holds fewer locks.
const sharedConflicts = 3

// errSplit ends a shared transaction whose failure may be that of any one of its rows.
var errSplit = errors.New("the batch must be split")

// CompleteBatch completes rows together with the user's writes, in as few transactions as it can. It returns nil,
// or a task.BatchError by the places of the receipts. A row is charged only with what happens when it is alone.
func CompleteBatch(ctx context.Context, receipts []*held.Receipt, turns *Turns, current Current) error {
	if slices.ContainsFunc(receipts, (*held.Receipt).Settled) {
		return errCompletedTwice
	}
	b := &batch{turns: turns, current: current, failures: map[*held.Receipt]error{}}
	b.run(ctx, receipts)
	failed := task.BatchError{}
	for i, r := range receipts {
		if err := b.failures[r]; err != nil {
			failed[i] = err
		} else if !r.Settled() {
			failed[i] = task.HandBack(b.halt)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return failed
}

// batch is one call of a handler for several rows.
type batch struct {
	turns   *Turns
	current Current

	// failures has the errors that are rows' own.
	failures map[*held.Receipt]error
	// halt, once it is set, says why no further row can be completed in this call.
	halt      error
	conflicts int
	// begun says that some of the call's time is spent.
	begun bool
}

func (b *batch) run(ctx context.Context, receipts []*held.Receipt) {
	// A row that was claimed before may be why its batch failed, or ran out of time and could not be split.
	fresh, again := lists.Split(receipts, func(r *held.Receipt) bool { return r.Claim.From == side.NoEntry })
	for i := 0; i < len(again) && b.halt == nil; i++ {
		_ = b.alone(ctx, again[i]) // it is among the failures
	}
	st, _ := b.current()
	for len(fresh) > 0 && b.halt == nil {
		outcome, err := blame.Bisect(ctx, fresh, blame.Statement[*held.Receipt]{
			Try: func(part []*held.Receipt, _ time.Duration) error { return b.try(ctx, part) },
			// The real control is run for the first row that fails alone.
			Control: func() error { return b.halt },
			Size:    blame.NewSize(min(len(fresh), st.Schema.Syntax.MaxKeys), st.Schema.Config.Lease),
		})
		if fresh = outcome.Untried; b.halt == nil {
			b.halt = err
		}
	}
}

func (b *batch) try(ctx context.Context, part []*held.Receipt) error {
	open := lists.Filter(part, func(r *held.Receipt) bool { return !r.Settled() && b.failures[r] == nil })
	switch len(open) {
	case 0:
		return nil
	case 1:
		return b.alone(ctx, open[0])
	}
	b.begun = true
	h := &handlerTx{receipts: open, turns: b.turns}
	err := h.run(ctx, b.current, func(ctx context.Context, t tried) error { return b.verdict(ctx, h, t) })
	if !errors.Is(err, errSplit) {
		b.halt = err
	}
	return err
}

func (b *batch) alone(ctx context.Context, r *held.Receipt) error {
	h := &handlerTx{receipts: []*held.Receipt{r}}
	err := h.run(ctx, b.current, h.verdict)
	if ctx.Err() != nil && b.begun && task.OutcomeOf(err) == task.Retry {
		err = task.HandBack(err) // other rows had some of the time that ran out
	}
	if err != nil && (h.gaveUp || ctx.Err() != nil || errors.Is(err, lastcall.ErrConfig)) {
		b.halt = err
	}
	b.failures[r], b.begun = err, true
	return err
}

// verdict returns nil if a shared transaction should be tried again, errSplit if its parts should, and otherwise why the call must end.
func (b *batch) verdict(ctx context.Context, h *handlerTx, t tried) error {
	db := h.store.DB
	switch {
	case t.called && errors.Is(t.err, conn.ErrWritesKept):
		b.fail(h.receipts, writesKept(t.err))
	case ctx.Err() != nil:
		return t.err
	case t.endedByHandler(): // a commit took the entries with it, so no row would be left to fail alone
		b.fail(h.receipts, errEndedByHandler)
		return errEndedByHandler
	case errors.Is(t.err, conn.ErrNotBegun):
		return h.whileDown(t.err)
	case db.Classify(t.err) == dialect.Conflict && !db.Exclusive():
		if t.called {
			b.turns.conflicted()
		}
		return countUp(&b.conflicts, sharedConflicts, errSplit)
	}
	return errSplit
}

func (b *batch) fail(receipts []*held.Receipt, err error) {
	for _, r := range receipts {
		b.failures[r] = err
	}
}
