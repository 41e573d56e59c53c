package settle

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// parking is an outcome after which the row will be offered again. Rows with the same one share a statement.
type parking struct {
	outcome task.Outcome
	delay   time.Duration
	reason  string
}

// roundUp keeps five bits of a delay, so that jittered retries fall into a few statements.
func roundUp(d time.Duration) time.Duration {
	const century, keptBits = 100 * 365 * 24 * time.Hour, 5
	d = min(max(d, 0), century)
	droppedBits := max(bits.Len64(uint64(d))-keptBits, 0)
	mask := time.Duration(1)<<droppedBits - 1
	return (d + mask) &^ mask
}

// parker records retries, hand-backs and abandoned rows.
type parker struct {
	store *store.Store
	// checkEdits reads the rows that failed, to find those that changed in flight.
	checkEdits bool
}

// park records them all in one transaction.
func (p parker) park(ctx context.Context, parked map[parking][]*held.Receipt) error {
	if len(parked) == 0 {
		return nil
	}
	err := p.write(ctx, parked)
	if err != nil && p.checkEdits && ctx.Err() == nil && !p.store.DB.Inconclusive(err) {
		// One row that can no longer be read must not hold up every result. The janitor or the next claim sees any edit.
		err = parker{store: p.store}.write(ctx, parked)
	}
	if err != nil {
		return err
	}
	for how, receipts := range parked {
		p.store.Alarm.RingIn(how.delay)
		if how.outcome != task.Abandoned {
			record(receipts, nil)
			continue
		}
		for _, r := range receipts {
			r.End(false) // its handler may still be writing to the receipt, so nothing is recorded on it
		}
	}
	return nil
}

func (p parker) write(ctx context.Context, parked map[parking][]*held.Receipt) error {
	return p.store.DB.Write(ctx, conn.Options{Job: "record failures"}, func(ctx context.Context, tx client.Querier) error {
		if err := p.note(ctx, tx, parked); err != nil {
			return err
		}
		for how, receipts := range parked {
			if err := p.parkAlike(ctx, tx, receipts, how); err != nil {
				return err
			}
		}
		return nil
	})
}

// note adds to the history the rows that had a call. One that was handed back before its turn had none.
func (p parker) note(ctx context.Context, tx client.Querier, parked map[parking][]*held.Receipt) error {
	if p.store.Schema.History == nil {
		return nil
	}
	entries := map[*held.Receipt]history.Entry{}
	for how, receipts := range parked {
		for _, r := range receipts {
			switch {
			case how.outcome == task.Retry:
				entries[r] = ended(history.Retry, how.reason)(r)
			case how.outcome == task.Abandoned:
				entries[r] = ended(history.Abandoned, "")(r)
			case r.Attempt.Cause != nil:
				entries[r] = ended(history.HandedBack, r.Attempt.Cause.Error())(r)
			}
		}
	}
	return noteOwned(ctx, p.store, tx, slices.Collect(maps.Keys(entries)), func(r *held.Receipt) history.Entry { return entries[r] })
}

func (p parker) parkAlike(ctx context.Context, tx client.Querier, receipts []*held.Receipt, how parking) error {
	switch how.outcome {
	case task.Retry:
		for batch := range slices.Chunk(receipts, p.store.Schema.Syntax.MaxKeys) {
			if err := p.retry(ctx, tx, batch, how); err != nil {
				return err
			}
		}
		return nil
	case task.Abandoned:
		return p.store.Side.Abandon(ctx, tx, held.Refs(receipts))
	default:
		return p.store.Side.HandBack(ctx, tx, held.Refs(receipts), how.delay)
	}
}

// retry makes rows wait for their next attempt. One that changed in flight is handed back instead, for its next claim to count that.
func (p parker) retry(ctx context.Context, tx client.Querier, batch []*held.Receipt, how parking) error {
	st := p.store
	if p.checkEdits {
		found, err := st.Rows.Fingerprints(ctx, tx, held.Keys(batch), rows.Plain)
		if err != nil {
			return err
		}
		var edited []*held.Receipt
		edited, batch = splitEdited(batch, found)
		if err := st.Side.HandBack(ctx, tx, held.Refs(edited), 0); err != nil {
			return err
		}
	}
	for _, r := range batch {
		if stamp := r.Stamp(); stamp.Storage != r.Entry.Stamp.Storage || !maps.Equal(stamp.Columns, r.Entry.Stamp.Columns) {
			if err := st.Side.Remember(ctx, tx, r.Ref(), stamp); err != nil {
				return err
			}
		}
	}
	return st.Side.Wait(ctx, tx, held.Refs(batch), how.delay, how.reason)
}
