package claim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// deliverer turns a claim into deliveries. It reads the rows after they were won, because a peer may have finished them since they were found.
type deliverer[T any] struct {
	store       *store.Store
	reader      reader[T]
	unconfirmed *Unconfirmed
	repeats     repeats
	edits       editFollower
	// rowBytes is a moving average of the rows' size.
	rowBytes int
	// toldOfRepeat is when the log last told of a row that keeps coming back.
	toldOfRepeat time.Time
}

// deliver corrects the claim's entries, and adds the rows that may run to the round.
// found is nil unless the rows were read in the claim's own transaction.
func (d *deliverer[T]) deliver(ctx context.Context, r *round[T], c *held.Claim, found loaded[T]) error {
	ctx = lastcall.Finishing(ctx) // the task hands the rows back if it is stopping
	ready, found, err := d.prepare(ctx, r, c, found)
	defer clear(found) // the map is used again, and must not keep the values in memory until then
	if err != nil {
		for _, receipt := range c.Receipts {
			receipt.End(false)
		}
		d.unconfirmed.add(c)
		return err
	}

	r.claimed.Deliveries = slices.Grow(r.claimed.Deliveries, len(ready))
	bytes := 0
	for _, receipt := range ready {
		row := found[receipt.RowKey()]
		r.add(d.delivery(receipt, row))
		bytes += row.Size
	}
	if len(ready) > 0 {
		d.rowBytes = max(bytes/len(ready), d.rowBytes/2)
	}
	return nil
}

// prepare returns the receipts whose rows may run, and the rows.
func (d *deliverer[T]) prepare(ctx context.Context, r *round[T], c *held.Claim, found loaded[T]) (ready []*held.Receipt, _ loaded[T], err error) {
	s, keys := d.store.Schema, held.Keys(c.Receipts)
	var aside map[key.Key]time.Duration
	if found == nil {
		if found, aside, err = d.reader.read(ctx, keys, r.demand.Bytes); err != nil {
			return nil, nil, err
		}
	}
	if aside, err = d.withLocked(ctx, keys, aside); err != nil {
		return nil, nil, err
	}
	var firsts map[key.Key]bool
	if s.Group != nil {
		if firsts, err = find.FirstOfGroups(ctx, d.store.DB, s, keys); err != nil {
			return nil, nil, err
		}
	}

	var fix corrections
	ready = make([]*held.Receipt, 0, len(keys))
	now := time.Now()
	for _, receipt := range c.Receipts {
		row, pending := found[receipt.RowKey()]
		switch delay, isAside := aside[receipt.RowKey()]; {
		case isAside:
			fix.handBack(receipt, delay)
			r.claimed.More = r.claimed.More || c.From == side.NoEntry
		case !pending:
			fix.drop = append(fix.drop, receipt)
			r.claimed.More = true
		case s.Group != nil && !inTurn(receipt, row.Snapshot, firsts, &fix): // inTurn has noted the correction
		case row.Value == nil && row.Err == nil: // it did not fit the demand's bytes
			fix.handBack(receipt, 0)
		case c.From == side.NoEntry && d.keepsComingBack(receipt, row.Snapshot, now, &fix): // it has been put off
		default:
			receipt.Row = row.Row
			ready = append(ready, receipt)
		}
	}
	readable := lists.Filter(ready, func(receipt *held.Receipt) bool { return receipt.Row.Known() })
	restamp, err := d.edits.follow(ctx, readable)
	if err != nil {
		return nil, nil, err
	}
	fix.restamp = append(fix.restamp, restamp...)
	return ready, found, fix.apply(ctx, d.store)
}

// lockedDelay is the pause before a row that someone else has locked is claimed again.
const lockedDelay = 500 * time.Millisecond

// withLocked sets aside the rows that are locked, if they would only keep a handler waiting.
func (d *deliverer[T]) withLocked(ctx context.Context, keys []key.Key, aside map[key.Key]time.Duration) (map[key.Key]time.Duration, error) {
	locks := d.store.Locks
	handlersMark := locks.HandlersMark.Load() || len(d.store.Schema.Statements) > 0
	if !handlersMark || d.store.DB.Exclusive() {
		return aside, nil
	}
	locked, err := locks.Find(ctx, d.store.Rows, keys)
	if len(locked) == 0 {
		return aside, err
	}
	if aside == nil {
		aside = map[key.Key]time.Duration{}
	}
	for _, k := range locked {
		aside[k] = lockedDelay
	}
	return aside, err
}

// inTurn reports whether a row is the first of the group that its entry names. If not, it notes the correction.
func inTurn(r *held.Receipt, row rows.Snapshot, firsts map[key.Key]bool, fix *corrections) bool {
	_, unreadable := errors.AsType[unreadableError](row.Err)
	regrouped := !unreadable && row.Group != r.Entry.Group
	behind := !row.Ungrouped && !firsts[r.RowKey()]
	switch {
	case !regrouped && !behind:
		return true
	case r.Claim.From == side.NoEntry: // the entry has no id or counts worth keeping
		fix.drop = append(fix.drop, r)
	case regrouped:
		r.End(false) // while it still names the group that the finder knows
		r.Entry.Group = row.Group
		fix.restamp = append(fix.restamp, r)
		fix.handBack(r, 0)
	default:
		fix.hold = append(fix.hold, r)
	}
	return false
}

// keepsComingBack reports whether a row is pending again right after each mark. If so, it puts the row off.
func (d *deliverer[T]) keepsComingBack(r *held.Receipt, row rows.Snapshot, now time.Time, fix *corrections) bool {
	cfg := d.store.Schema.Config
	if cfg.Delete { // a row that is there after its DELETE is a new one
		return false
	}
	delay := d.repeats.note(r.RowKey(), row.Steady, now)
	if delay == 0 {
		return false
	}
	fix.handBack(r, delay)
	if onceAMinute(&d.toldOfRepeat) {
		d.store.Log.Warn("a row keeps coming back unchanged right after its mark, and is being slowed; check that the mark makes the condition stay false",
			"item", r.RowKey().String(), "pending_clause", cfg.Pending, "done_clause", cfg.Done)
	}
	return true
}

func (d *deliverer[T]) delivery(r *held.Receipt, row rows.Loaded[T]) task.Delivery[T] {
	delivery := task.Delivery[T]{Receipt: r, Lease: r.Claim.Lease, Size: row.Size, Err: row.Err}
	delivery.Item = task.Item[T]{ID: r.ID(), Key: r.RowKey().String(), Attempt: r.Entry.Attempts + 1}
	if delivery.Err == nil {
		delivery.Item.Value = *row.Value
		delivery.Err = d.whyNotAgain(r.Entry)
	}
	r.Undeliverable, r.PartitionName = delivery.Err != nil, row.Partition
	return delivery
}

// whyNotAgain says why a readable row must not run again, or returns nil.
func (d *deliverer[T]) whyNotAgain(e side.Entry) error {
	s := d.store.Schema
	switch {
	case e.LoneCrashes >= side.MaxLoneCrashes && d.store.DB.Pool().Stats().Max == 1:
		return fmt.Errorf("the process died %d times while this row alone was running, or its handler held the database's only connection "+
			"for a whole lease; allow at least two connections", e.LoneCrashes)
	case e.LoneCrashes >= side.MaxLoneCrashes:
		return fmt.Errorf("the process died %d times while this row alone was running", e.LoneCrashes)
	case e.Changes < maxChanges:
		return nil
	case s.Relation.ReusesKeys:
		return fmt.Errorf("the row changed while it was being handled, %d times running; "+
			"leave the column that changes out of the delivered ones, or give the key AUTOINCREMENT", e.Changes)
	case s.Version != nil:
		return fmt.Errorf("the row's %s changed while it was being handled, %d times running; "+
			"name a version column that the handler and its receiver do not change", s.Version.Name, e.Changes)
	}
	return nil
}
