package tidy

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/identity"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

func keysOf(entries []side.Parked) []key.Key {
	return lists.Map(entries, func(e side.Parked) key.Key { return e.Key })
}

// mismatches are the entries that are out of step with their rows.
type mismatches struct {
	// finished have no pending row. editedDead and editedWaiting have a row that changed since it failed.
	finished, editedDead, editedWaiting []key.Key
	// replaced have a different row under their key, in a table that was truncated or made again.
	replaced []side.Parked
	// outdated are sound, but their stamp is not. They carry the new one.
	outdated []side.Parked
}

// review compares entries with their rows, mends those that are out of step, and returns those that keep their state.
func review(ctx context.Context, st *store.Store, entries []side.Parked) (current []side.Parked, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	storage, err := st.Storage.Read(ctx, st.Schema)
	if err != nil {
		return nil, err
	}
	found, unreadable, err := readRows(ctx, st, keysOf(entries))
	if err != nil {
		return nil, err
	}
	var m mismatches
	for _, e := range entries {
		switch row, pending := found[e.Key]; {
		case unreadable[e.Key]:
			current = append(current, e)
		case !pending:
			m.finished = append(m.finished, e.Key)
		case m.compare(st.Schema, e, row.Row, storage):
			current = append(current, e)
		}
	}
	if len(current) == len(entries) && len(m.outdated) == 0 {
		return current, nil
	}
	if now, err := st.Storage.Read(ctx, st.Schema); err != nil || now != storage {
		return nil, cmp.Or(err, errors.New("the table was rewritten while its rows were read; try again"))
	}
	return current, m.mend(ctx, st)
}

// compare notes what is wrong with the entry of a pending row, and reports whether it keeps its state.
func (m *mismatches) compare(s *schema.Schema, e side.Parked, row identity.Row, storage sql.NullInt64) bool {
	switch {
	case row.Replaces(e.Stamp, storage):
		m.replaced = append(m.replaced, e)
		return false
	case e.State == side.Dead && e.Stamp.Content.Valid && row.EditedSince(e.Stamp):
		m.editedDead = append(m.editedDead, e.Key)
		return false
	case e.State == side.Waiting && row.NewVersionOf(e.Stamp):
		m.editedWaiting = append(m.editedWaiting, e.Key)
		return false
	case e.State < side.Waiting && e.Due:
		return true // it is about to be claimed, and a claim skips an entry that is being written
	case row.NewVersionOf(e.Stamp), !s.Side.Extended:
		return true // its next claim sees to it
	}
	if stamp := row.Stamp(e.Stamp, storage); stamp.Storage != e.Stamp.Storage || !maps.Equal(stamp.Columns, e.Stamp.Columns) {
		e.Stamp = stamp
		m.outdated = append(m.outdated, e)
	}
	return true
}

// readRows returns those of the rows that are pending, and those that the database refuses to read.
func readRows(ctx context.Context, st *store.Store, keys []key.Key) (found map[key.Key]rows.Snapshot, unreadable map[key.Key]bool, err error) {
	found = map[key.Key]rows.Snapshot{}
	outcome, err := blame.Bisect(ctx, keys, blame.Statement[key.Key]{
		Try: func(batch []key.Key, limit time.Duration) error {
			return st.DB.Read(ctx, conn.Options{Job: "review waiting and dead rows", Limit: limit}, func(ctx context.Context, q client.Querier) error {
				some, err := st.Rows.Contents(ctx, q, batch, rows.Plain)
				maps.Copy(found, some)
				return err
			})
		},
		Control: func() error { return st.DB.Read(ctx, conn.Options{Job: "test the read"}, st.Rows.ReadNone) },
		Size:    blame.NewSize(side.PageSize, st.Schema.Config.Lease),
	})
	unreadable = lists.Set(outcome.Untried)
	for _, f := range outcome.Failed {
		unreadable[f.Item] = true
	}
	return found, unreadable, err
}

func (m *mismatches) mend(ctx context.Context, st *store.Store) error {
	defer st.Alarm.RingIn(0)
	return st.DB.Write(ctx, conn.Options{Job: "tidy the side table", Impatient: true}, func(ctx context.Context, tx client.Querier) error {
		for _, e := range m.replaced {
			if err := st.Side.Forget(ctx, tx, e); err != nil {
				return err
			}
		}
		for _, e := range m.outdated {
			if err := st.Side.Refresh(ctx, tx, e); err != nil {
				return err
			}
		}
		if _, err := st.Side.Revive(ctx, tx, m.editedDead); err != nil {
			return err
		}
		if err := st.Side.Hasten(ctx, tx, m.editedWaiting); err != nil {
			return err
		}
		// A row may have become pending again since it was read, and its entry may by now carry a delivered id.
		return st.Side.DropUnleased(ctx, tx, m.finished, func(locked []key.Key) ([]key.Key, error) {
			found, err := st.Rows.Fingerprints(ctx, tx, locked, rows.Plain)
			return lists.Filter(locked, func(k key.Key) bool {
				_, pending := found[k]
				return !pending
			}), err
		})
	})
}
