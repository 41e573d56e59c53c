package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/task"
)

// Reasons to roll a completion back.
var (
	errNotOwner = errors.New("an entry no longer carries its token")
	errRecheck  = errors.New("a row that was not locked is still pending")
)

var errLocked = task.RetryAfter(250*time.Millisecond, errors.New("another transaction holds the row"))

// setAside rolls a completion back because of some of its rows.
type setAside struct {
	rows []*receipt
	// wrongMark says that they are still pending after their mark. Otherwise they changed in flight.
	wrongMark bool
}

func (*setAside) Error() string { return "some rows cannot be completed" }

// completion is one transaction that marks rows.
type completion struct {
	rows []*receipt
	// careful locks and reads the rows before it marks them.
	careful bool
	// inTx runs between the check and the mark, if the row is still pending.
	inTx body
}

func (s *store) complete(ctx context.Context, tx *sql.Tx, c completion) error {
	// The DELETE is the proof of ownership. A SELECT would let two owners both pass.
	if n, err := s.dropEntries(ctx, tx, c.rows); err != nil {
		return err
	} else if n != len(c.rows) {
		return errNotOwner
	}
	if !c.careful && !s.fingerprinted() {
		err := s.markPending(ctx, tx, c.rows)
		if _, ok := errors.AsType[*setAside](err); ok {
			return errRecheck // it may have been cancelled before the mark and re-armed after it
		}
		return err
	}

	rows, err := s.snapshots(ctx, tx, s.printSpec, keysOf(c.rows), s.syntax.lock)
	if err != nil {
		return err
	}
	if changed, _ := partition(c.rows, func(r *receipt) bool { return r.changedIn(rows) }); len(changed) > 0 {
		return &setAside{rows: changed}
	}
	// A row that is gone or no longer pending was cancelled, or marked by its receiver.
	pending, _ := partition(c.rows, func(r *receipt) bool { _, ok := rows[r.key]; return ok })
	if c.inTx != nil && len(pending) > 0 {
		if err := c.inTx(ctx, tx); err != nil {
			return err
		}
	}
	return s.mark(ctx, tx, pending, "")
}

// markPending marks those of the rows that are still pending.
func (s *store) markPending(ctx context.Context, tx *sql.Tx, rows []*receipt) error {
	if s.syntax.name != MySQL || !s.condition.hasSubquery() || len(rows) == 0 {
		return s.mark(ctx, tx, rows, " AND "+s.stillPending)
	}
	// MySQL refuses a subquery on the table that a statement changes.
	keys, err := s.pendingKeys(ctx, tx, rows, s.syntax.lock)
	if err != nil {
		return err
	}
	return s.mark(ctx, tx, withKeys(rows, keys), "")
}

func (s *store) pendingKeys(ctx context.Context, tx *sql.Tx, rows []*receipt, lock string) ([]key, error) {
	a := s.args()
	return a.keys(ctx, tx, "SELECT "+s.selectKey+" FROM "+s.tableByKey+" WHERE "+a.rows(keysOf(rows))+" AND "+s.stillPending+lock)
}

// mark applies Done or Delete to those of the rows that meet guard, and checks that none is still pending.
func (s *store) mark(ctx context.Context, tx *sql.Tx, rows []*receipt, guard string) error {
	if len(rows) == 0 {
		return nil
	}
	if s.cfg.Delete {
		a := s.args()
		// Fewer may mean that a trigger or a policy kept a row.
		if n, err := a.exec(ctx, tx, s.deleteRows()+a.rows(keysOf(rows))+guard); err != nil || n == len(rows) {
			return err
		}
	} else if err := s.updateRows(ctx, tx, s.done, rows, guard); err != nil {
		return err
	}
	unmarked, err := s.pendingKeys(ctx, tx, rows, "")
	if err != nil || len(unmarked) == 0 {
		return err
	}
	return &setAside{rows: withKeys(rows, unmarked), wrongMark: true}
}

func (l *layout) wrongMark() string {
	if l.cfg.Delete {
		return "is still pending after its DELETE, which a trigger or a policy must have stopped"
	}
	return fmt.Sprintf("still matches %q after the mark %q", l.cfg.Pending, l.cfg.Done)
}

// updateRows applies a SET clause to the user's rows: all at once, or one by one if it has parameters.
func (s *store) updateRows(ctx context.Context, tx *sql.Tx, set fragment, rows []*receipt, guard string) error {
	size := s.syntax.maxKeys
	if len(set.params()) > 0 {
		size = 1
	}
	for batch := range slices.Chunk(rows, size) {
		a := s.args()
		if _, err := a.exec(ctx, tx, "UPDATE "+s.tableByKey+" SET "+a.bindParams(set, batch[0], nil)+" WHERE "+a.rows(keysOf(batch))+guard); err != nil {
			return err
		}
	}
	return nil
}

// completeAll marks rows in as few transactions as it can. A batch that fails is halved until the row at fault is alone.
func (s *store) completeAll(ctx context.Context, receipts []*receipt) error {
	var queue []completion
	for batch := range slices.Chunk(receipts, s.syntax.maxKeys) {
		if slices.ContainsFunc(batch, func(r *receipt) bool { return r.lockedOut > 0 }) {
			var err error
			if batch, err = s.withoutLocked(ctx, batch); err != nil {
				return err
			}
		}
		queue = append(queue, completion{rows: batch})
	}
	for ; len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		if len(c.rows) == 0 {
			continue
		}
		err := s.write(ctx, txOptions{impatient: true}, func(ctx context.Context, tx *sql.Tx) error { return s.complete(ctx, tx, c) })
		rest, err := s.afterCompletion(ctx, c.rows, err)
		conflict := err != nil && ctx.Err() == nil && s.dialect.classify(err) == classConflict
		if conflict {
			if free, lockErr := s.withoutLocked(ctx, c.rows); lockErr != nil || len(free) < len(c.rows) {
				rest, err, conflict = free, lockErr, false
			}
		}
		switch half := len(c.rows) / 2; {
		case err == nil:
			queue = append(queue, completion{rows: rest, careful: c.careful})
		case errors.Is(err, errRecheck):
			queue = append(queue, completion{rows: c.rows, careful: true})
		case half > 0 && (conflict || s.isRowFault(ctx, err)):
			queue = append(queue, completion{rows: c.rows[:half], careful: c.careful}, completion{rows: c.rows[half:], careful: c.careful})
		case conflict:
			s.lockOut(c.rows[0])
		case s.isRowFault(ctx, err):
			c.rows[0].refusal = fmt.Errorf("the row could not be marked: %w", err)
		default:
			for _, r := range c.rows {
				r.inDoubt = true
			}
			return err
		}
	}
	return nil
}

// withoutLocked puts off the rows that another transaction holds, and returns the others.
func (s *store) withoutLocked(ctx context.Context, rows []*receipt) ([]*receipt, error) {
	var visible, lockable []key
	err := s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) (err error) {
		a := s.args()
		query := "SELECT " + s.selectKey + " FROM " + s.tableByKey + " WHERE " + a.rows(keysOf(rows))
		if visible, err = a.keys(ctx, tx, query); err == nil {
			lockable, err = a.keys(ctx, tx, query+s.syntax.skipLocked)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	exists, free := setOf(visible), setOf(lockable)
	locked, rest := partition(rows, func(r *receipt) bool { return exists[r.key] && !free[r.key] })
	for _, r := range locked {
		s.lockOut(r)
	}
	return rest, nil
}

// lockOut has the task bring a row's result again later. Its lease is kept meanwhile.
func (s *store) lockOut(r *receipt) {
	const tellAfter = 8 // about two seconds
	if r.lockedOut++; r.lockedOut == tellAfter {
		s.log.Warn("a finished row cannot be marked while another transaction holds its lock", "item", r.key.String())
	}
	r.refusal = errLocked
}

// isRowFault reports whether an error came from the data, so that waiting will not cure it.
func (s *store) isRowFault(ctx context.Context, err error) bool {
	class := s.dialect.classify(err)
	return ctx.Err() == nil && !errors.Is(err, errBroken) && (class == classRefused || class == classDuplicate)
}

// afterCompletion records what a completing transaction showed, and returns the rows to try again.
// Errors that the protocol does not explain pass through.
func (s *store) afterCompletion(ctx context.Context, rows []*receipt, txErr error) (rest []*receipt, err error) {
	aside, isAside := errors.AsType[*setAside](txErr)
	switch {
	case txErr == nil:
		for _, r := range rows {
			r.recorded = true
		}
		return nil, nil

	case errors.Is(txErr, errNotOwner):
		var lost []*receipt
		err = s.reader(ctx, func(ctx context.Context, q querier) (err error) {
			rest, lost, err = s.stillOwned(ctx, q, rows, "")
			return err
		})
		for _, r := range lost {
			if r.recorded = true; !r.inDoubt { // or else our own commit took the entry
				r.refusal = task.ErrSuperseded
			}
		}
		return rest, err

	case isAside && aside.wrongMark:
		fault := fmt.Errorf("row %v %s, so it would be delivered for ever; mend that, then retry or skip the dead rows", aside.rows[0].key, s.wrongMark())
		s.mu.Lock()
		s.failure = task.Permanent(fault)
		s.mu.Unlock()
		err = s.buryUnread(ctx, aside.rows, storable("it was delivered, but "+s.wrongMark(), maxErrorBytes))

	case isAside:
		// The next claim sees the new fingerprint and renews the id.
		err = s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error { return s.handBack(ctx, tx, aside.rows, 0) })
		s.lookIn(0)

	default:
		return nil, txErr
	}
	if err != nil {
		return nil, err
	}
	for _, r := range aside.rows {
		r.recorded, r.refusal = true, task.ErrSuperseded
	}
	_, rest = partition(rows, func(r *receipt) bool { return r.recorded })
	return rest, nil
}
