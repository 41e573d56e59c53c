package tidy

import (
	"context"
	"errors"
	"fmt"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/explore"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// DeadRows is what a person can do with a task's dead rows. It is safe for concurrent use.
type DeadRows struct{ Store *store.Store }

// List returns dead rows, latest first.
func (d DeadRows) List(ctx context.Context, limit int) (items []task.DeadItem, err error) {
	if !d.Store.Schema.Side.Exists {
		return nil, nil
	}
	err = d.Store.DB.Read(ctx, conn.Options{Job: "list dead rows"}, func(ctx context.Context, q client.Querier) (err error) {
		items, err = d.Store.Entries.Dead(ctx, q, limit)
		return err
	})
	return items, err
}

// Retry gives the dead rows that pass a filter fresh attempts under their old delivery ids.
func (d DeadRows) Retry(ctx context.Context, f task.Filter) (int, error) {
	return d.eachPage(ctx, f, func(page []side.Parked) (int, error) {
		return d.write(ctx, "retry dead rows", page, explore.MatchOf(f), history.Revived, d.Store.Side.Revive)
	})
}

// Skip marks the dead rows that pass a filter without delivering them. A row that was edited since it died is revived instead.
func (d DeadRows) Skip(ctx context.Context, f task.Filter) (int, error) {
	return d.eachPage(ctx, f, func(page []side.Parked) (int, error) {
		stillDead, err := review(ctx, d.Store, page)
		if err != nil {
			return 0, err
		}
		return d.write(ctx, "skip dead rows", stillDead, explore.MatchOf(f), history.Skipped, d.skip)
	})
}

// skipped is a row that is marked with no delivery.
type skipped key.Key

func (s skipped) RowKey() key.Key { return key.Key(s) }

func (s skipped) Params() schema.Params {
	return schema.Params{Attempt: 1, ID: key.DeliveryID(0, key.Key(s))}
}

func (d DeadRows) skip(ctx context.Context, tx client.Querier, keys []key.Key) (int, error) {
	keys, err := d.Store.Side.DropDead(ctx, tx, keys)
	if err != nil {
		return 0, err
	}
	_, err = d.Store.Marker.MarkIfPending(ctx, tx, lists.Map(keys, func(k key.Key) rows.Target { return skipped(k) }))
	if _, ok := errors.AsType[*rows.StillPendingError](err); ok {
		err = fmt.Errorf("%w; mend that first", err)
	}
	return len(keys), err
}

// change is a write to some entries. It returns how many it changed.
type change func(ctx context.Context, tx client.Querier, keys []key.Key) (int, error)

// write checks the match again under a lock: since the page was read, a row may have been retried and died of something else.
func (d DeadRows) write(ctx context.Context, job string, page []side.Parked, m side.Match, outcome history.Outcome, apply change) (n int, err error) {
	if len(page) == 0 {
		return 0, nil
	}
	kept, err := history.Exists(ctx, d.Store.DB, d.Store.Schema)
	if err != nil {
		return 0, err
	}
	err = d.Store.DB.Write(ctx, conn.Options{Job: job}, func(ctx context.Context, tx client.Querier) (err error) {
		if !kept && m == (side.Match{}) { // each change tests the state itself
			n, err = apply(ctx, tx, keysOf(page))
			return err
		}
		n = 0
		dead, err := d.Store.Entries.LockDead(ctx, tx, keysOf(page), m)
		if err != nil || len(dead) == 0 {
			return err
		}
		if kept {
			entries := lists.Map(dead, func(e side.Listed) history.Entry { return history.Entry{Key: e.Key, Seed: e.Seed, Outcome: outcome} })
			if err := history.Add(ctx, tx, d.Store.Schema, entries); err != nil {
				return err
			}
		}
		n, err = apply(ctx, tx, lists.Map(dead, func(e side.Listed) key.Key { return e.Key }))
		return err
	})
	return n, err
}

// eachPage calls mend for the dead entries that pass a filter, and adds up what it returns.
func (d DeadRows) eachPage(ctx context.Context, f task.Filter, mend func([]side.Parked) (int, error)) (total int, err error) {
	if !d.Store.Schema.Side.Exists {
		return 0, nil
	}
	defer d.Store.Alarm.RingIn(0)
	pages := d.matching
	if len(f.Keys) > 0 {
		pages = d.named
	}
	err = pages(ctx, f, func(page []side.Parked) error {
		n, err := mend(page)
		if err == nil {
			total += n
		}
		return err
	})
	return total, err
}

// matching goes by key, so it meets no row twice, even one that dies again meanwhile.
func (d DeadRows) matching(ctx context.Context, f task.Filter, visit func([]side.Parked) error) error {
	query := func(ctx context.Context, q client.Querier, after *key.Key) ([]side.Parked, error) {
		return d.Store.Entries.DeadPage(ctx, q, explore.MatchOf(f), after)
	}
	for after := (*key.Key)(nil); ; {
		page, next, err := readPage(ctx, d.Store, query, after)
		if err == nil {
			err = visit(page)
		}
		if after = next; err != nil || after == nil {
			return err
		}
	}
}

func (d DeadRows) named(ctx context.Context, f task.Filter, visit func([]side.Parked) error) error {
	named, err := explore.Name(ctx, d.Store, f.Keys)
	visitNamed := func(page []side.Parked) error {
		return visit(lists.Filter(page, func(e side.Parked) bool { return named.Has(e.Key) }))
	}
	if errors.Is(err, task.ErrBadQuery) { // such a key can still be met among them all
		return d.matching(ctx, f, visitNamed)
	}
	for i := 0; i < len(named.Batches) && err == nil; i++ {
		var page []side.Parked
		page, _, err = readPage(ctx, d.Store, func(ctx context.Context, q client.Querier, _ *key.Key) ([]side.Parked, error) {
			return d.Store.Entries.DeadByKey(ctx, q, named.Batches[i], explore.MatchOf(f))
		}, nil)
		if err == nil {
			err = visitNamed(page)
		}
	}
	return err
}
