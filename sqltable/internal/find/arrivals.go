package find

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
)

// costlySearch is the cost from which the pause between two searches is long enough to notice.
const costlySearch = 5 * time.Millisecond

// arrivals finds new rows between two costly searches. Where the key is one integer they have the greatest keys,
// and are cheap to find however many rows a search has to step over.
type arrivals struct {
	queries queries
	// mark is the greatest key in the table when the last search began. It is nil if arrivals are not watched.
	mark  *key.Key
	looks pace.Query
}

// worthWatching reports whether the next of these searches should set the mark.
func (a *arrivals) worthWatching(searches *pace.Query) bool {
	cheap := searches.Ran() && searches.Took < costlySearch
	return !cheap && a.queries.schema.IntegerKey()
}

// greatest returns the greatest key in the table, or nil if that is empty.
func (a *arrivals) greatest(ctx context.Context, q client.Querier) (*key.Key, error) {
	s := a.queries.schema
	ref := s.Table.KeyRefs[0]
	keys, err := s.Statement().Keys(ctx, q, "SELECT "+s.Table.SelectKey+" FROM "+s.Table.Name+" WHERE "+ref+" IS NOT NULL ORDER BY "+ref+" DESC LIMIT 1")
	if len(keys) == 0 {
		return nil, err
	}
	return &keys[0], err
}

// watched reports whether new rows are found without a search.
func (a *arrivals) watched() bool { return a.mark != nil }

// look calls read with the condition for the rows beyond the mark, if there are any and it is time to look.
// It returns the greatest key that the condition covers, or else the mark.
func (a *arrivals) look(ctx context.Context, read func(context.Context, client.Querier, condition) error) (top *key.Key, err error) {
	if !a.watched() || !a.looks.Due(hungryFactor, 0) {
		return a.mark, nil
	}
	refs, began := a.queries.schema.Table.KeyRefs, time.Now()
	err = a.queries.db.Read(ctx, conn.Options{Job: "find new rows"}, func(ctx context.Context, q client.Querier) (err error) {
		if top, err = a.greatest(ctx, q); err != nil || top == nil || top.Compare(*a.mark) <= 0 {
			top = a.mark
			return err
		}
		// With both ends given, planners take the key's index and not the one that has the order.
		return read(ctx, q, func(st *dialect.Statement) string { return st.After(refs, a.mark) + " AND " + st.UpTo(refs, top) })
	})
	a.looks.Record(time.Since(began))
	return top, err
}
