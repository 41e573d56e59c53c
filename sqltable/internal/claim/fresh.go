package claim

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// freshClaimer claims rows that had no entry when they were found, by inserting one for each.
type freshClaimer[T any] struct {
	store     *store.Store
	finder    find.Finder
	deliverer *deliverer[T]
	// widest is the width of the widest key that the side table is known to hold.
	widest int
	rivals rivals
}

// errKeyCut means that the key's type was widened in the user's table, and not yet in the side table.
var errKeyCut = errors.New("a key does not fit the side table")

// insertion is what came of trying to insert a claim's entries.
type insertion[T any] struct {
	// sent is when the INSERT was sent. It is zero if it never was.
	sent time.Time
	won  []*held.Receipt
	// found is set if the rows were read on the way.
	found loaded[T]
}

func (f *freshClaimer[T]) claim(ctx context.Context, r *round[T], candidates []find.Candidate) error {
	c := f.store.Held.NewClaim(side.NoEntry, f.finder.Ended)
	c.Storage = f.store.Storage.Last()
	c.WantNew(len(candidates), func(i int) (key.Key, int64) { return candidates[i].Key, candidates[i].Group })

	var result insertion[T]
	// The stop must not cancel the INSERT, which might commit all the same.
	err := f.store.DB.Publish(ctx, conn.Options{Job: "claim rows", Finishing: true}, func(ctx context.Context, q client.Querier) error {
		return f.insert(ctx, q, c, r.demand.Bytes, &result)
	})
	if err != nil {
		if !result.sent.IsZero() {
			f.deliverer.unconfirmed.add(c)
		}
		f.finder.Missed(candidates, true)
		return err
	}

	if len(result.won) < len(candidates) {
		ours := lists.Set(held.Keys(result.won))
		lost := lists.Filter(candidates, func(found find.Candidate) bool { return !ours[found.Key] })
		f.finder.Missed(lost, 2*len(lost) > len(candidates))
		r.claimed.More = r.claimed.More || f.store.Schema.Group == nil
	}
	if len(result.won) == 0 {
		return nil
	}
	c.Receipts = result.won
	f.store.Held.Keep(c, result.sent)
	return f.deliverer.deliver(ctx, r, c, result.found)
}

// insert adds the entries, and finds out which rows this claim won.
func (f *freshClaimer[T]) insert(ctx context.Context, q client.Querier, c *held.Claim, budget int, result *insertion[T]) (err error) {
	wanted := c.Receipts
	if f.store.Schema.Fingerprinted() {
		if wanted, result.found, err = f.takeFingerprints(ctx, q, wanted, budget); err != nil {
			return err
		}
	}
	if result.won = nil; len(wanted) == 0 {
		return nil
	}
	result.sent = time.Now()
	n, err := f.insertEntries(ctx, q, c.Token, wanted)
	if err != nil || n == 0 {
		return err
	}
	widest := f.widestOf(wanted)
	if n == len(wanted) && widest == f.widest {
		result.won = wanted
		return nil
	}
	owned, err := f.store.Entries.Owned(ctx, q, held.Refs(wanted))
	if err != nil {
		return err
	}
	result.won, _ = held.SplitByOwner(wanted, owned)
	if widest > f.widest && len(result.won) < n {
		return errKeyCut
	}
	f.widest = f.widestOf(result.won)
	return nil
}

// insertEntries returns how many entries it added.
func (f *freshClaimer[T]) insertEntries(ctx context.Context, q client.Querier, token int64, wanted []*held.Receipt) (int, error) {
	st, entries := f.store, lists.Map(wanted, func(r *held.Receipt) *side.Entry { return &r.Entry })
	unopposed := f.rivals.unlikely(len(entries))
	n, err := st.Side.Insert(ctx, q, token, st.Rows.ShapeID(), entries, unopposed)
	if err != nil && unopposed && st.DB.Classify(err) == dialect.Duplicate {
		f.rivals.surprised()
		n, err = st.Side.Insert(ctx, q, token, st.Rows.ShapeID(), entries, false)
	}
	f.rivals.note(n, len(entries))
	return n, err
}

// widestOf returns the width of the widest key so far, where the database might cut a wider one in silence.
func (f *freshClaimer[T]) widestOf(receipts []*held.Receipt) int {
	widest := f.widest
	for i := 0; i < len(receipts) && f.store.Schema.Syntax.CoercesKeys; i++ {
		widest = max(widest, receipts[i].RowKey().Width())
	}
	return widest
}

// takeFingerprints gives each entry its row's fingerprint, and returns the receipts still worth claiming.
// Where nothing can change before the INSERT it reads the whole rows, which spares reading them again.
func (f *freshClaimer[T]) takeFingerprints(ctx context.Context, q client.Querier, wanted []*held.Receipt, budget int) ([]*held.Receipt, loaded[T], error) {
	stamp := func(r *held.Receipt, row rows.Snapshot) {
		r.Entry.Stamp.Fingerprint = sql.NullInt64{Int64: row.Row.Fingerprint, Valid: true}
	}
	keys := held.Keys(wanted)
	if !f.store.DB.Exclusive() {
		found, err := f.store.Rows.Fingerprints(ctx, q, keys, rows.Plain)
		for _, r := range wanted {
			stamp(r, found[r.RowKey()])
		}
		return wanted, nil, err
	}
	found := f.deliverer.reader.spare.empty(len(keys))
	if _, err := f.deliverer.reader.load(ctx, q, keys, budget, found); err != nil {
		// The read after the claim finds out whose fault it is, and puts the fingerprints right.
		return wanted, nil, ctx.Err()
	}
	read := lists.Filter(wanted, func(r *held.Receipt) bool {
		row := found[r.RowKey()]
		stamp(r, row.Snapshot)
		return row.Row.Known()
	})
	return read, found, nil
}
