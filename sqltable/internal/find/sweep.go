package find

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
)

// sweepPage bounds the rows with entries that one statement of a sweep steps over, so that many dead rows delay no claim for long.
const sweepPage = 5000

// sweep searches from the start of the table up to a cursor, a piece at a time.
type sweep struct {
	queries queries
	parked  *atomic.Int64
	last    pace.Query

	running bool
	// reached is how far the sweep has come, and pageEnd where its current page ends. Each is nil for no bound.
	reached, pageEnd *key.Key
	cost             time.Duration
}

// next returns up to n more rows, and begins a sweep if none is running.
func (w *sweep) next(ctx context.Context, cursor *key.Key, n int) (keys []key.Key, err error) {
	began, s := time.Now(), w.queries.schema
	if !w.running {
		w.running, w.reached, w.pageEnd, w.cost = true, nil, nil, 0
	}
	upTo := func(end *key.Key) condition {
		return func(st *dialect.Statement) string {
			return st.After(s.Table.KeyRefs, w.reached) + " AND " + st.UpTo(s.Table.KeyRefs, end)
		}
	}
	if w.pageEnd == nil && w.parked.Load() > sweepPage {
		if w.pageEnd, err = w.queries.nth(ctx, upTo(cursor), sweepPage); err != nil {
			return nil, err
		}
	}
	keys, err = w.queries.unclaimed(ctx, query{job: "find rows that came late", where: upTo(cmp.Or(w.pageEnd, cursor)), order: s.Order, limit: n})
	if err != nil {
		return nil, err
	}
	if len(keys) == n {
		w.reached = &keys[n-1]
		return keys, nil
	}

	// The page is done. Only this last search of it counts as cost, since the others paid for themselves in rows.
	w.cost += time.Since(began)
	w.running = w.pageEnd != nil
	w.reached, w.pageEnd = w.pageEnd, nil
	if !w.running {
		w.last.Record(w.cost)
	}
	return keys, nil
}
