package settle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// maxErrorBytes bounds the error text kept with an entry.
const maxErrorBytes = 2000

// Reasons to roll a completion back.
var (
	errNotOwner = errors.New("an entry no longer carries its token")
	errRecheck  = errors.New("a row that was not locked is still pending")
)

// editedError rolls a completion back because some of its rows changed in flight.
type editedError struct{ receipts []*held.Receipt }

func (*editedError) Error() string { return "some rows changed in flight" }

// completion is the transaction that marks rows as done.
type completion struct {
	store    *store.Store
	receipts []*held.Receipt
	// lockFirst locks and reads the rows before it marks them. Without it, rows that have no fingerprint are marked in one statement.
	lockFirst bool
	// work, if set, runs between that check and the mark, unless no row is still pending.
	work held.Work
	// marked counts the rows that the last run changed.
	marked int
}

// commit runs the transaction once, and keeps only the receipts that need another one.
// It returns any error that the protocol does not explain.
func (c *completion) commit(ctx context.Context, opts conn.Options) error {
	began, committing := time.Now(), false
	err := c.store.DB.Write(ctx, opts, func(ctx context.Context, tx client.Querier) error {
		err := c.run(ctx, tx)
		if err == nil {
			err = note(ctx, c.store, tx, c.receipts, ended(history.Done, ""))
		}
		committing = err == nil
		return err
	})
	if err == nil && c.marked > 0 {
		c.store.Marks.Passed(began)
	}
	if err != nil && committing { // whatever the error says, the commit may have happened
		for _, r := range c.receipts {
			r.Reach(held.InDoubt)
		}
	}
	return c.conclude(ctx, err)
}

func (c *completion) run(ctx context.Context, tx client.Querier) (err error) {
	st := c.store
	// The DELETE is the proof of ownership. A SELECT would let two owners both pass.
	if n, err := st.Side.Drop(ctx, tx, held.Refs(c.receipts)); err != nil {
		return err
	} else if n != len(c.receipts) {
		return errNotOwner
	}
	if !c.lockFirst && !st.Schema.Fingerprinted() {
		c.marked, err = st.Marker.MarkIfPending(ctx, tx, held.Targets(c.receipts))
		if _, ok := errors.AsType[*rows.StillPendingError](err); ok {
			return errRecheck // it may have been cancelled before the mark and set to pending again after it
		}
		return err
	}

	lock := rows.ForMark
	if c.work != nil {
		lock = rows.ForMarkNow // a wait would hold a worker and a connection
	}
	found, err := st.Rows.Fingerprints(ctx, tx, held.Keys(c.receipts), lock)
	if err != nil {
		return err
	}
	if edited, _ := splitEdited(c.receipts, found); len(edited) > 0 {
		return &editedError{edited}
	}
	// A row that is gone or no longer pending was cancelled, or marked by its receiver.
	pending, gone := splitPending(c.receipts, found)
	if err := c.checkGone(ctx, tx, gone, lock); err != nil {
		return err
	}
	if c.work != nil && len(pending) > 0 {
		if err := c.work(ctx, tx, pending); err != nil {
			return err
		}
	}
	c.marked, err = st.Marker.Mark(ctx, tx, held.Targets(pending))
	return err
}

// checkGone makes sure that rows which a locking read did not find are not merely hidden from it, as row security can do.
func (c *completion) checkGone(ctx context.Context, tx client.Querier, gone []*held.Receipt, lock rows.Locking) error {
	if len(gone) == 0 {
		return nil
	}
	visible, err := c.store.Rows.Pending(ctx, tx, held.Keys(gone), rows.Plain)
	if err != nil || len(visible) == 0 {
		return err
	}
	// A row that can be locked after all was set to pending again between the two reads.
	lockable, err := c.store.Rows.Pending(ctx, tx, visible, lock)
	pendingAgain := lists.Set(lockable)
	hidden := lists.Filter(visible, func(k key.Key) bool { return !pendingAgain[k] })
	if err != nil || len(hidden) == 0 {
		return err
	}
	return &rows.StillPendingError{Keys: hidden, Problem: "is pending, but this account cannot change it, which a row security policy must forbid"}
}

// conclude acts on how the transaction ended.
func (c *completion) conclude(ctx context.Context, txErr error) (err error) {
	if edited, ok := errors.AsType[*editedError](txErr); ok {
		err = c.handBackEdited(ctx, edited.receipts)
	} else if wrong, ok := errors.AsType[*rows.StillPendingError](txErr); ok {
		err = c.buryWronglyMarked(ctx, wrong)
	} else if errors.Is(txErr, errNotOwner) {
		err = c.giveUpLost(ctx)
	} else if errors.Is(txErr, errRecheck) {
		c.lockFirst = true
	} else if err = txErr; err == nil {
		record(c.receipts, nil)
	}
	c.receipts = unsettled(c.receipts)
	return err
}

// handBackEdited leaves it to the next claim to see the new fingerprint and renew the id.
func (c *completion) handBackEdited(ctx context.Context, edited []*held.Receipt) error {
	st := c.store
	defer st.Alarm.RingIn(0)
	err := st.DB.Write(ctx, conn.Options{Job: "hand back edited rows"}, func(ctx context.Context, tx client.Querier) error {
		if err := noteOwned(ctx, st, tx, edited, ended(history.HandedBack, editedInFlight)); err != nil {
			return err
		}
		return st.Side.HandBack(ctx, tx, held.Refs(edited), 0)
	})
	if err == nil {
		record(edited, task.ErrSuperseded)
	}
	return err
}

// buryWronglyMarked fails the task, since every further row would be delivered for ever too.
func (c *completion) buryWronglyMarked(ctx context.Context, wrong *rows.StillPendingError) error {
	c.store.Trouble.Fail(task.Permanent(fmt.Errorf("%v, so it would be delivered for ever; mend that, then retry or skip the dead rows", wrong)))
	unmarked, _ := held.SplitByKey(c.receipts, wrong.Keys)
	err := buryUnread(ctx, c.store, unmarked, rows.Storable("it was delivered, but "+wrong.Problem, maxErrorBytes))
	if err == nil {
		record(unmarked, task.ErrSuperseded)
	}
	return err
}

// giveUpLost settles the receipts whose entries are no longer theirs.
func (c *completion) giveUpLost(ctx context.Context) error {
	st := c.store
	return st.DB.Read(ctx, conn.Options{Job: "check leases"}, func(ctx context.Context, q client.Querier) error {
		owned, err := st.Entries.Owned(ctx, q, held.Refs(c.receipts))
		if err != nil {
			return err
		}
		_, lost := held.SplitByOwner(unsettled(c.receipts), owned)
		if len(lost) == 0 { // trying again would change nothing
			return errors.New("a trigger or a policy keeps entries of the side table from being deleted")
		}
		// If the answer to a commit of ours never came, it was most likely that commit which took the entry.
		committed, superseded := lists.Split(lost, func(r *held.Receipt) bool { return r.Phase() == held.InDoubt })
		record(committed, nil)
		record(superseded, task.ErrSuperseded)
		return nil
	})
}

// buryUnread makes rows dead without touching the user's table.
func buryUnread(ctx context.Context, st *store.Store, receipts []*held.Receipt, reason string) error {
	return st.DB.Write(ctx, conn.Options{Job: "record dead rows"}, func(ctx context.Context, tx client.Querier) error {
		if err := noteOwned(ctx, st, tx, receipts, ended(history.Dead, reason)); err != nil {
			return err
		}
		return st.Side.BuryUnread(ctx, tx, held.Refs(receipts), reason)
	})
}

// record notes that the database has an outcome for the rows. A refusal says that it is not the one asked for.
func record(receipts []*held.Receipt, refusal error) {
	for _, r := range receipts {
		r.Refusal = refusal
		r.Reach(held.Recorded)
	}
}

// unsettled returns the receipts that have no outcome yet.
func unsettled(receipts []*held.Receipt) []*held.Receipt {
	return lists.Filter(receipts, func(r *held.Receipt) bool { return !r.Settled() })
}

func splitPending(receipts []*held.Receipt, found map[key.Key]rows.Snapshot) (pending, gone []*held.Receipt) {
	return lists.Split(receipts, func(r *held.Receipt) bool {
		_, pending := found[r.RowKey()]
		return pending
	})
}

// splitEdited returns the receipts whose row is still pending but no longer the one that was delivered, and the others.
func splitEdited(receipts []*held.Receipt, found map[key.Key]rows.Snapshot) (edited, others []*held.Receipt) {
	return lists.Split(receipts, func(r *held.Receipt) bool {
		row, pending := found[r.RowKey()]
		return pending && !r.Undeliverable && row.Row.NewVersionSince(r.Row)
	})
}
