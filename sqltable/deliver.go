package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

const (
	maxChanges     = 3
	maxLoneCrashes = 3
	// heldFor is the pause before a row that was not its group's first is looked at again.
	heldFor = time.Second
)

// corrections are what the re-read found wrong with a claim's entries.
type corrections struct {
	drop    []*receipt // the entry is not needed
	hold    []*receipt // the row must wait for an earlier one of its group
	restamp []*receipt // the fingerprint or the group changed
	later   map[time.Duration][]*receipt
}

func (f *corrections) handBack(r *receipt, delay time.Duration) {
	if f.later == nil {
		f.later = map[time.Duration][]*receipt{}
	}
	f.later[delay] = append(f.later[delay], r)
}

// deliver re-reads the rows of a claim, unless they were read under the claim's own lock,
// corrects the entries, and adds the rows that may run to the round.
func (r *round[T]) deliver(ctx context.Context, c *claim, rows map[key]valueRow[T]) (err error) {
	fresh := c.from == 0
	ctx = lastcall.Finishing(ctx) // the task hands the rows back if it is stopping
	defer func() {
		if err != nil {
			for _, receipt := range c.receipts {
				r.release(receipt, false)
			}
			r.addStray(c)
		}
	}()
	keys := keysOf(c.receipts)
	if rows == nil {
		if rows, err = r.readValues(ctx, r.readToBlame, keys, r.demand.Bytes); err != nil {
			return err
		}
	}
	var firsts map[key]bool
	if r.group != nil {
		if firsts, err = r.firstOfGroups(ctx, keys); err != nil {
			return err
		}
	}

	var fix corrections
	ready := make([]*receipt, 0, len(keys))
	now := time.Now()
	for _, receipt := range c.receipts {
		row, pending := rows[receipt.key]
		_, unreadable := errors.AsType[unreadableError](row.err)
		regrouped := r.group != nil && !unreadable && row.group != receipt.group
		behind := r.group != nil && !row.ungrouped && !firsts[receipt.key]
		switch {
		case !pending:
			fix.drop, r.More = append(fix.drop, receipt), true
		case fresh && (regrouped || behind):
			fix.drop = append(fix.drop, receipt)
		case regrouped:
			r.release(receipt, false)
			receipt.group = row.group
			fix.restamp = append(fix.restamp, receipt)
			fix.handBack(receipt, 0)
		case behind:
			fix.hold = append(fix.hold, receipt)
		case row.value == nil && row.err == nil: // over the demand's bytes
			fix.handBack(receipt, 0)
		default:
			if fresh {
				if delay := r.echoes.note(r.store, receipt.key, row.steady, now); delay > 0 {
					fix.handBack(receipt, delay)
					continue
				}
			}
			if row.err == nil && r.fingerprinted() && receipt.refresh(row.fingerprint) {
				fix.restamp = append(fix.restamp, receipt)
				if receipt.changes > 0 && now.Sub(r.toldOfEdit) > time.Minute {
					r.toldOfEdit = now
					r.log.Info("a row changed while it was being handled, so it goes again under a new id", "item", receipt.key.String())
				}
			}
			ready = append(ready, receipt)
		}
	}
	if err := r.correct(ctx, fix); err != nil {
		return err
	}

	r.Deliveries = append(make([]task.Delivery[T], 0, len(r.Deliveries)+len(ready)), r.Deliveries...)
	bytes := 0
	for _, receipt := range ready {
		row := rows[receipt.key]
		d := task.Delivery[T]{Receipt: receipt, Lease: c.lease, Size: row.size, Err: row.err}
		d.Item = task.Item[T]{ID: deliveryID(receipt.seed, receipt.key), Key: receipt.key.String(), Attempt: receipt.attempts + 1}
		if d.Err == nil {
			d.Item.Value, d.Err = *row.value, r.doom(receipt)
		}
		receipt.doomed = d.Err != nil
		r.Deliveries = append(r.Deliveries, d)
		bytes += row.size
	}
	if len(ready) > 0 {
		r.demand.Max, r.demand.Bytes = r.demand.Max-len(ready), r.demand.Bytes-bytes
		r.rowBytes = max(bytes/len(ready), r.rowBytes/2)
	}
	return nil
}

// refresh follows the row's fingerprint, and reports whether the entry must be told before the row runs.
// A changed row is new work: it gets a new delivery id and fresh attempts.
func (r *receipt) refresh(fingerprint int64) bool {
	if r.stamped && r.fingerprint == fingerprint {
		return false
	}
	if r.stamped && r.claim.from != 0 {
		r.seed, r.attempts = r.claim.token, 0
		if r.claim.from != stateWaiting { // an edit between attempts is no sign of a loop
			r.changes++
		}
	}
	r.fingerprint, r.stamped = fingerprint, true
	return true
}

// doom says why a readable row must not run again, if it must not.
func (l *layout) doom(r *receipt) error {
	switch {
	case r.loneCrashes >= maxLoneCrashes:
		return fmt.Errorf("the process died %d times while this row alone was running", r.loneCrashes)
	case r.changes >= maxChanges && l.rel.reusesKeys:
		return fmt.Errorf("the row changed while it was being handled, %d times running; leave the column that changes out of the delivered ones, or give the key AUTOINCREMENT", r.changes)
	case r.changes >= maxChanges:
		return fmt.Errorf("the row's %s changed while it was being handled, %d times running; name a version column that the handler and its receiver do not change", l.version.Name, r.changes)
	}
	return nil
}

func (s *store) correct(ctx context.Context, fix corrections) error {
	if len(fix.drop)+len(fix.hold)+len(fix.restamp)+len(fix.later) == 0 {
		return nil
	}
	leaving := append(fix.drop[:len(fix.drop):len(fix.drop)], fix.hold...)
	for delay, receipts := range fix.later {
		leaving = append(leaving, receipts...)
		defer s.lookIn(delay)
	}
	for _, r := range leaving {
		s.release(r, false)
	}
	return s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error {
		for _, r := range fix.restamp {
			err := s.updateEntries(ctx, tx, []*receipt{r}, func(a *args) string {
				return "fingerprint = " + a.int(r.fingerprint) + ", row_group = " + a.int(r.group) + ", seed = " + a.int(r.seed) +
					", attempts = " + a.int(int64(r.attempts)) + ", changes = " + a.int(int64(r.changes))
			})
			if err != nil {
				return err
			}
		}
		for delay, receipts := range fix.later {
			if err := s.handBack(ctx, tx, receipts, delay); err != nil {
				return err
			}
		}
		if _, err := s.dropEntries(ctx, tx, fix.drop); err != nil {
			return err
		}
		return s.updateEntries(ctx, tx, fix.hold, func(a *args) string { return a.park(stateHeld.String(), heldFor) })
	})
}

// echoes notices keys that are pending again, unchanged, right after their mark: a condition such as
// "at < now()" with the mark "at = now()" passes the check inside the transaction.
type echoes struct {
	slots    []echo // a key's place is its hash; a collision only forgets
	warnedAt time.Time
}

type echo struct {
	row   hash
	until int64 // Unix milliseconds
	count int
}

// note records a fresh claim, and returns how long to put the row off.
func (e *echoes) note(s *store, k key, steady int64, now time.Time) time.Duration {
	const slots, tolerated, window, longest = 1 << 14, 3, time.Second, 5 * time.Second
	if e.slots == nil {
		e.slots = make([]echo, slots)
	}
	h := newHash().number(uint64(k.n)).text(k.parts)
	slot, row := &e.slots[h%slots], h^hash(steady)
	if slot.row != row || now.UnixMilli() > slot.until {
		*slot = echo{row: row}
	}
	slot.count++
	delay := min(time.Duration(max(slot.count-tolerated, 0))*250*time.Millisecond, longest)
	slot.until = now.Add(delay + window).UnixMilli()
	if delay > 0 && now.Sub(e.warnedAt) > time.Minute {
		e.warnedAt = now
		s.log.Warn("a row keeps coming back unchanged right after its mark, and is being slowed; check that the mark makes the condition stay false",
			"item", k.String(), "pending", s.cfg.Pending, "done", s.cfg.Done)
	}
	return delay
}
