package session

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/settle"
	"github.com/lastcall/lastcall/task"
)

// InTx makes a handler that runs fn in the transaction that marks the item's row. Tx is one client's kind of
// transaction. An item from another client, or from no table at all, is a fault with the text wrongSource.
func InTx[T any, Tx client.Tx](wrongSource string, fn func(context.Context, Tx, task.Item[T]) error) func(context.Context, task.Item[T]) error {
	return func(ctx context.Context, it task.Item[T]) error {
		r, ok := it.Receipt().(*held.Receipt)
		if !ok {
			return fault.New("Handle", "%s", wrongSource)
		}
		return r.Claim.Set.Owner.CompleteWith(ctx, r, func(ctx context.Context, q client.Querier, _ []*held.Receipt) error {
			tx, ok := q.(Tx)
			if !ok {
				return fault.New("Handle", "%s", wrongSource)
			}
			return fn(ctx, tx, it)
		})
	}
}

// InTxBatch is InTx for rows that share a transaction.
func InTxBatch[T any, Tx client.Tx](wrongSource string, fn func(context.Context, Tx, []task.Item[T]) error) func(context.Context, []task.Item[T]) error {
	return func(ctx context.Context, items []task.Item[T]) error {
		if len(items) == 0 {
			return nil
		}
		s, receipts := sessionOf(items)
		if s == nil {
			return fault.New("HandleBatch", "%s", wrongSource)
		}
		itemOf := make(map[*held.Receipt]task.Item[T], len(items))
		for i, r := range receipts {
			itemOf[r] = items[i]
		}
		return settle.CompleteBatch(ctx, receipts, &s.turns, s.handlerOf(func(ctx context.Context, q client.Querier, pending []*held.Receipt) error {
			tx, ok := q.(Tx)
			if !ok {
				return fault.New("HandleBatch", "%s", wrongSource)
			}
			// A panic, or an error whose methods panic, must reach only the row that causes it.
			return scope.Catch(func() error {
				return oneError(fn(ctx, tx, lists.Map(pending, func(r *held.Receipt) task.Item[T] { return itemOf[r] })))
			})
		}))
	}
}

// oneError returns the first failure that a BatchError names, since any of them rolls the whole transaction back.
func oneError(err error) error {
	if err == nil {
		return nil
	}
	_ = err.Error() // a nil pointer shows itself here
	perItem, _ := errors.AsType[task.BatchError](err)
	for _, i := range slices.Sorted(maps.Keys(perItem)) {
		if perItem[i] != nil {
			return perItem[i]
		}
	}
	if _, bare := err.(task.BatchError); bare { //nolint:errorlint // one that is wrapped or joined has more to say
		return nil
	}
	return err
}

// sessionOf returns the session that delivered all the items, with their receipts, or else nil.
func sessionOf[T any](items []task.Item[T]) (s *Session[T], receipts []*held.Receipt) {
	for _, it := range items {
		r, ok := it.Receipt().(*held.Receipt)
		if !ok || s != nil && r.Claim.Set.Owner != held.Owner(s) {
			return nil, nil
		}
		s, _ = r.Claim.Set.Owner.(*Session[T])
		receipts = append(receipts, r)
	}
	return s, receipts
}
