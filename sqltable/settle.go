package sqltable

import (
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/lastcall/lastcall/task"
)

// maxErrorBytes bounds the error text kept with an entry.
const maxErrorBytes = 2000

// parking is an outcome that keeps the entry. Rows with the same one share a statement.
type parking struct {
	outcome task.Outcome
	delay   time.Duration
	reason  string
}

// Settle records results. Every statement tests the token, so repeating one changes nothing.
func (s *store) Settle(ctx context.Context, results []task.Result) error {
	receipts := make([]*receipt, len(results))
	done := make([]*receipt, 0, len(results))
	var dead []*receipt
	parked := map[parking][]*receipt{}
	for i, result := range results {
		r, ok := result.Receipt.(*receipt)
		if !ok || r.claim.store != s {
			return task.Permanent(fmt.Errorf("result %d carries a receipt that is not from this session", i))
		}
		receipts[i] = r
		r.ending.Store(true)
		how := parking{outcome: result.Outcome, delay: roundUp(result.Delay)}
		if result.Err != nil && result.Outcome != task.HandedBack {
			how.reason = storable(result.Err.Error(), maxErrorBytes)
		}
		switch {
		case result.Outcome == task.Abandoned: // its handler may still be writing to the receipt
			parked[how] = append(parked[how], r)
		case r.recorded:
		case result.Outcome == task.Done:
			r.refusal = nil
			done = append(done, r)
		case result.Outcome == task.Dead:
			r.reason, r.refusal = how.reason, nil
			dead = append(dead, r)
		default:
			r.refusal = nil
			parked[how] = append(parked[how], r)
		}
	}

	err := s.park(ctx, parked)
	if err == nil {
		err = s.completeAll(ctx, done)
	}
	if err == nil {
		err = s.buryAll(ctx, dead)
	}
	refused := task.BatchError{}
	for i, r := range receipts {
		if results[i].Outcome == task.Abandoned {
			continue
		}
		if r.recorded {
			s.release(r, results[i].Outcome == task.Done && r.refusal == nil)
		}
		if r.refusal != nil {
			refused[i] = r.refusal
		}
	}
	if err == nil && len(refused) > 0 {
		return refused
	}
	return s.outage(ctx, err)
}

// roundUp keeps five bits of a delay, so that jittered retries fall into a few statements.
func roundUp(d time.Duration) time.Duration {
	d = min(max(d, 0), 100*365*24*time.Hour)
	low := time.Duration(1)<<max(bits.Len64(uint64(d))-5, 0) - 1
	return (d + low) &^ low
}

// park records retries, hand-backs and abandoned rows in one transaction.
func (s *store) park(ctx context.Context, parked map[parking][]*receipt) error {
	if len(parked) == 0 {
		return nil
	}
	err := s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) (err error) {
		for how, receipts := range parked {
			switch how.outcome {
			case task.Retry:
				err = s.retry(ctx, tx, receipts, how)
			case task.Abandoned:
				err = s.updateEntries(ctx, tx, receipts, func(a *args) string {
					return "state = " + stateAbandoned.String() + ", due_ms = " + a.fromNow(s.lease)
				})
			default:
				err = s.handBack(ctx, tx, receipts, how.delay)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for how, receipts := range parked {
		s.lookIn(how.delay)
		for _, r := range receipts {
			if how.outcome == task.Abandoned {
				s.release(r, false)
			} else {
				r.recorded = true
			}
		}
	}
	return nil
}

// retry makes rows wait for their next attempt. One that changed in flight is handed back instead, for its next claim to count that.
func (s *store) retry(ctx context.Context, tx *sql.Tx, receipts []*receipt, how parking) error {
	for batch := range slices.Chunk(receipts, s.syntax.maxKeys) {
		var changed []*receipt
		if s.fingerprinted() {
			rows, err := s.snapshots(ctx, tx, s.printSpec, keysOf(batch), "")
			if err != nil {
				return err
			}
			changed, batch = partition(batch, func(r *receipt) bool { return r.changedIn(rows) })
		}
		if err := s.handBack(ctx, tx, changed, 0); err != nil {
			return err
		}
		err := s.updateEntries(ctx, tx, batch, func(a *args) string {
			return a.park(stateWaiting.String(), how.delay) + ", changes = NULL" + a.countFailure(how.reason)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// park returns the assignments that give up an entry's lease. It keeps its id and its counts.
func (a *args) park(state string, delay time.Duration) string {
	return "state = " + state + ", token = 0, claimed_group = NULL, due_ms = " + a.fromNow(delay+time.Millisecond-1)
}

// countFailure returns the assignments for a failed attempt, which also shows that the row does not crash its process.
func (a *args) countFailure(reason string) string {
	return ", attempts = coalesce(attempts, 0) + 1, crashes = NULL, lone_crashes = NULL, last_error = " + a.bind(reason)
}

func (s *store) handBack(ctx context.Context, tx *sql.Tx, receipts []*receipt, delay time.Duration) error {
	return s.updateEntries(ctx, tx, receipts, func(a *args) string { return a.park(freeState, delay) })
}

// updateEntries changes the entries that still carry their receipt's token.
func (s *store) updateEntries(ctx context.Context, tx *sql.Tx, receipts []*receipt, set func(*args) string) error {
	for _, batch := range s.byToken(receipts) {
		a := s.args()
		if _, err := a.exec(ctx, tx, "UPDATE "+s.sideByKey+" SET "+set(a)+" WHERE "+a.owned(batch)); err != nil {
			return err
		}
	}
	return nil
}

// dropEntries deletes the entries that still carry their receipt's token, and returns how many did.
func (s *store) dropEntries(ctx context.Context, tx *sql.Tx, receipts []*receipt) (dropped int, err error) {
	for _, batch := range s.byToken(receipts) {
		a := s.args()
		n, err := a.exec(ctx, tx, s.deleteEntries()+a.owned(batch))
		if err != nil {
			return 0, err
		}
		dropped += n
	}
	return dropped, nil
}

// stillOwned splits receipts by whether their entry carries their token.
func (s *store) stillOwned(ctx context.Context, q querier, receipts []*receipt, lock string) (owned, lost []*receipt, err error) {
	for _, batch := range s.byToken(receipts) {
		keys, err := s.ownedKeys(ctx, q, batch, lock)
		if err != nil {
			return nil, nil, err
		}
		ours := setOf(keys)
		yes, no := partition(batch, func(r *receipt) bool { return ours[r.key] })
		owned, lost = append(owned, yes...), append(lost, no...)
	}
	return owned, lost, nil
}

// buryAll makes rows dead. One whose data the database refuses is found by halving, and buried without reading or marking it.
func (s *store) buryAll(ctx context.Context, receipts []*receipt) error {
	for queue := slices.Collect(slices.Chunk(receipts, s.syntax.maxKeys)); len(queue) > 0; queue = queue[1:] {
		batch := queue[0]
		err := s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error { return s.bury(ctx, tx, batch) })
		if err != nil && s.isRowFault(ctx, err) {
			if len(batch) > 1 {
				queue = append(queue, batch[:len(batch)/2], batch[len(batch)/2:])
				continue
			}
			reason := fmt.Sprint(batch[0].reason)
			if s.failed != nil {
				reason = storable(fmt.Sprintf("%s (and the failed clause was refused: %v)", reason, err), 2*maxErrorBytes)
			}
			err = s.buryUnread(ctx, batch, reason)
		}
		if err != nil {
			return err
		}
		for _, r := range batch {
			r.recorded = true
		}
	}
	return nil
}

// buryUnread makes rows dead with no record of their content, so that no edit revives them.
func (s *store) buryUnread(ctx context.Context, receipts []*receipt, reason string) error {
	return s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error {
		return s.updateEntries(ctx, tx, receipts, func(a *args) string {
			return a.park(stateDead.String(), 0) + ", content = NULL" + a.countFailure(reason)
		})
	})
}

// bury applies Failed, and records each row's content so that an edit can revive it.
func (s *store) bury(ctx context.Context, tx *sql.Tx, receipts []*receipt) error {
	owned, _, err := s.stillOwned(ctx, tx, receipts, s.syntax.lock)
	if err != nil {
		return err
	}
	lock := ""
	if s.failed != nil {
		lock = s.syntax.lock
	}
	rows, err := s.snapshots(ctx, tx, s.contentSpec, keysOf(owned), lock)
	if err != nil {
		return err
	}
	// What failed is no longer what the row says, so it goes again.
	edited, dying := partition(owned, func(r *receipt) bool {
		if r.refusal = nil; !r.doomed && r.changedIn(rows) {
			r.refusal = task.ErrSuperseded
		}
		return r.refusal != nil
	})
	if err := s.handBack(ctx, tx, edited, 0); err != nil {
		return err
	}
	if s.failed != nil {
		pending, _ := partition(dying, func(r *receipt) bool { _, ok := rows[r.key]; return ok })
		if err := s.updateRows(ctx, tx, s.failed, pending, ""); err != nil {
			return err
		}
		if rows, err = s.snapshots(ctx, tx, s.contentSpec, keysOf(pending), ""); err != nil {
			return err
		}
	}

	var finished []*receipt
	for _, r := range dying {
		row, pending := rows[r.key]
		if !pending {
			finished = append(finished, r)
			continue
		}
		err := s.updateEntries(ctx, tx, []*receipt{r}, func(a *args) string {
			return a.park(stateDead.String(), 0) + ", content = " + a.int(row.content) + ", fingerprint = " + a.int(row.fingerprint) +
				a.countFailure(fmt.Sprint(r.reason))
		})
		if err != nil {
			return err
		}
	}
	_, err = s.dropEntries(ctx, tx, finished)
	return err
}
