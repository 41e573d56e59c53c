package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/wake"
	"github.com/lastcall/lastcall/task"
)

// Report is what [Source.Check] learned. The public sqltable.Findings documents it.
type Report[T any] struct {
	// Schema is as much as could be resolved, or nil.
	Schema *schema.Schema
	// Loaded says that the Schema is whole, even if a later step failed.
	Loaded          bool
	Backlog         task.Backlog
	Sample          *task.Item[T]
	Advice          []dialect.Advice
	OtherSideTables []string
	NextFirings     []time.Time
	BatchCaveat     string
}

// fill adds all that can be learned of a sound schema.
func (r *Report[T]) fill(ctx context.Context, s *Session[T]) (err error) {
	pool := s.Pool()
	if err := checkWritable(ctx, s.store()); err != nil {
		return err
	}
	if err := schema.CheckCreatable(ctx, pool, r.Schema); err != nil {
		return err
	}
	if err := schema.CheckHistory(ctx, pool, r.Schema); err != nil {
		return err
	}
	r.Advice = schema.Advise(ctx, pool, r.Schema)
	r.Advice = append(r.Advice, wake.Advise(ctx, pool, r.Schema)...)
	r.BatchCaveat = schema.BatchCaveat(ctx, pool, r.Schema)
	if r.OtherSideTables, err = schema.OtherSideTables(ctx, pool, r.Schema); err != nil {
		return err
	}
	// A task outlives a slow query, so a check must not fail on one.
	if err = r.readBacklog(ctx, s); errors.Is(err, conn.ErrTimedOut) && !errors.Is(err, conn.ErrNotBegun) {
		r.Backlog.Capped = true
		text := fmt.Sprintf("the condition is slow, or the table is locked, so rows will be found late (%v)", err)
		r.Advice = append(r.Advice, dialect.Advice{Kind: dialect.AboutSlowQuery, Text: text})
		return nil
	}
	return err
}

func (r *Report[T]) readBacklog(ctx context.Context, s *Session[T]) (err error) {
	if r.Backlog, err = s.Backlog(ctx); err != nil {
		return err
	}
	keys, err := find.FirstAlive(ctx, s.Pool(), r.Schema)
	if err != nil || len(keys) == 0 {
		return err
	}
	return r.sample(ctx, s, keys[0])
}

// sample reads a row as a handler would get it, or says why it would die.
func (r *Report[T]) sample(ctx context.Context, s *Session[T], k key.Key) error {
	db, found := s.store().DB, map[key.Key]rows.Loaded[T]{}
	err := db.Read(ctx, conn.Options{Job: "read a row"}, func(ctx context.Context, q client.Querier) error {
		_, err := rows.NewLoader[T](r.Schema).Load(ctx, q, []key.Key{k}, 0, found)
		return err
	})
	row, pending := found[k]
	switch {
	case err != nil && (ctx.Err() != nil || db.Inconclusive(err)):
		return err
	case err != nil:
		row.Err = fmt.Errorf("the row cannot be read: %w", err)
	case !pending:
		return nil
	}
	if row.Err != nil {
		text := fmt.Sprintf("the first pending row, %v, would be dead at once: %v", k, row.Err)
		r.Advice = append(r.Advice, dialect.Advice{Kind: dialect.AboutDeadRow, Text: text})
	} else {
		r.Sample = &task.Item[T]{Value: *row.Value, ID: key.DeliveryID(0, k), Key: k.String(), Attempt: 1}
	}
	return nil
}
