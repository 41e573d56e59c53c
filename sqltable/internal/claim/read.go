package claim

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// loaded is the rows of a claim that are still pending.
type loaded[T any] map[key.Key]rows.Loaded[T]

// unreadableError is the fault of a row of which nothing is known, not even its fingerprint.
type unreadableError struct{ cause error }

func (e unreadableError) Error() string { return "the row cannot be read: " + e.cause.Error() }

// reader reads the rows of claims.
type reader[T any] struct {
	store  *store.Store
	loader *rows.Loader[T]
	size   *blame.Size
	spare  *spareMap[T]
}

// spareMap lets a claim use the map of the claim before it. A map of rows is the largest thing that a claim allocates.
type spareMap[T any] struct {
	found loaded[T]
	room  int
}

// empty returns a map for n rows, which lasts until the next call.
func (s *spareMap[T]) empty(n int) loaded[T] {
	if s.found == nil || n > s.room || n < s.room/4 {
		s.found, s.room = make(loaded[T], n), n
	}
	clear(s.found)
	return s.found
}

func newReader[T any](st *store.Store) reader[T] {
	return reader[T]{st, rows.NewLoader[T](st.Schema), blame.NewSize(st.Schema.Syntax.MaxKeys, st.Schema.Config.Lease), new(spareMap[T])}
}

// load reads rows on a connection that the caller has, and keeps values up to budget bytes in all.
func (r reader[T]) load(ctx context.Context, q client.Querier, keys []key.Key, budget int, found loaded[T]) (bytes int, err error) {
	began, before := time.Now(), len(found)
	if bytes, err = r.loader.Load(ctx, q, keys, budget, found); err != nil {
		return 0, err
	}
	if bytes > 0 || len(found) > before {
		r.store.Reads.Passed(began)
	}
	r.store.Reads.Dismiss(keys)
	return bytes, nil
}

// read is load that outlives rows which the database refuses to read. Those that are at fault get an unreadableError.
// The others are set aside: it returns how long until each should be read again.
func (r reader[T]) read(ctx context.Context, keys []key.Key, budget int) (found loaded[T], aside map[key.Key]time.Duration, err error) {
	st := r.store
	found = r.spare.empty(len(keys))
	blame.LeastSuspectFirst(st.Reads, keys, func(k key.Key) key.Key { return k })
	outcome, err := blame.Bisect(ctx, keys, blame.Statement[key.Key]{
		Try: func(batch []key.Key, limit time.Duration) error {
			bytes := 0
			err := st.DB.Read(ctx, conn.Options{Job: "read rows", Limit: limit}, func(ctx context.Context, q client.Querier) (err error) {
				bytes, err = r.load(ctx, q, batch, budget, found)
				return err
			})
			budget -= bytes
			return err
		},
		Control: func() error { return r.control(ctx) },
		Size:    r.size,
	})
	if err != nil || len(outcome.Failed) == 0 {
		return found, nil, err
	}

	aside = map[key.Key]time.Duration{}
	for _, f := range outcome.Failed {
		verdict := st.Reads.Judge(blame.Evidence{Key: f.Item, Err: f.Err, Since: f.Since, Inconclusive: st.DB.Inconclusive(f.Err)})
		if verdict.Charged {
			found[f.Item] = rows.Loaded[T]{Snapshot: rows.Snapshot{Ungrouped: true, Err: unreadableError{f.Err}}}
		} else {
			aside[f.Item] = verdict.RetryIn
		}
	}
	for _, k := range outcome.Untried {
		aside[k] = blame.LastRetry
	}
	return found, aside, nil
}

// control reads no row. If that fails, no row is at fault.
func (r reader[T]) control(ctx context.Context) error {
	return r.store.DB.Read(ctx, conn.Options{Job: "test the read"}, r.loader.LoadNone)
}
