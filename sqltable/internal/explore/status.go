// Package explore answers a person's questions about a task's rows: which are in a state, why they failed, and where one stands.
// It only reads. Its functions are safe for concurrent use.
package explore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// standing is a row with its entry, if it has one, and with the first row of its group, if that is another.
type standing struct {
	side.Listed
	head *side.Listed
}

func (s standing) state() task.ItemState {
	switch {
	case s.Running():
		return task.StateRunning
	case s.State == side.Waiting:
		return task.StateWaiting
	case s.State == side.Dead:
		return task.StateDead
	case s.head != nil && s.head.Blocks():
		return task.StateBlocked
	}
	return task.StatePending
}

func (s standing) status() task.ItemStatus {
	status := task.ItemStatus{Key: s.Key.String(), State: s.state(), Attempts: s.Attempts, Error: s.LastError}
	if s.State != side.NoEntry {
		status.ID = key.DeliveryID(s.Seed, s.Key)
	}
	switch due := time.UnixMilli(s.DueAt).UTC(); {
	case status.State == task.StateDead:
		status.Died = due
	case status.State == task.StateBlocked:
		status.BlockedBy = s.head.Key.String()
	case status.State == task.StateWaiting, s.State == side.Returned && !s.Due:
		status.NextAttempt = due
	}
	return status
}

// standings returns where some rows stand, in their order. The keys must be as the database spells them.
func standings(ctx context.Context, st *store.Store, q client.Querier, keys []key.Key) (all []standing, err error) {
	for batch := range slices.Chunk(keys, side.PageSize/2) { // each may bring a head
		var heads map[key.Key]key.Key
		if st.Schema.Group != nil {
			if heads, err = find.Heads(ctx, q, st.Schema, batch); err != nil {
				return nil, err
			}
		}
		entries := map[key.Key]side.Listed{}
		for _, k := range batch {
			entries[k] = side.Listed{Place: side.Place{Key: k}}
		}
		for _, k := range heads {
			entries[k] = side.Listed{Place: side.Place{Key: k}}
		}
		if err := fillEntries(ctx, st, q, entries); err != nil {
			return nil, err
		}
		all = append(all, lists.Map(batch, func(k key.Key) standing {
			if head, behind := heads[k]; behind {
				return standing{entries[k], new(entries[head])}
			}
			return standing{Listed: entries[k]}
		})...)
	}
	return all, nil
}

func fillEntries(ctx context.Context, st *store.Store, q client.Querier, entries map[key.Key]side.Listed) error {
	if !st.Schema.Side.Exists {
		return nil
	}
	found, err := st.Entries.ListByKey(ctx, q, slices.Collect(maps.Keys(entries)), side.Match{})
	for _, e := range found {
		entries[e.Key] = e
	}
	return err
}

// read returns what one call to the database gives.
func read[R any](ctx context.Context, st *store.Store, job string, query func(context.Context, client.Querier) (R, error)) (result R, err error) {
	err = st.DB.Read(ctx, conn.Options{Job: job, NoSideTable: true}, func(ctx context.Context, q client.Querier) (err error) {
		result, err = query(ctx, q)
		return err
	})
	return result, err
}
