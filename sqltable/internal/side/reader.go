package side

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/identity"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/task"
)

// PageSize is the most entries that [Reader.Unleased] and [Reader.DeadPage] return.
const PageSize = 500

// Reader has the queries on a side table.
type Reader struct{ schema *schema.Schema }

// NewReader returns a Reader for the side table of s.
func NewReader(s *schema.Schema) *Reader { return &Reader{s} }

// Overview is the earliest entry of each state.
type Overview struct {
	// Now is the database's clock.
	Now int64
	// DueAt is the least due_ms of each state but Dead.
	DueAt [Dead]sql.NullInt64
	// Crashes is the least count among the suspects.
	Crashes int
}

// Overview costs one probe of an index per state, however many entries there are.
func (r *Reader) Overview(ctx context.Context, q client.Querier) (o Overview, err error) {
	side := r.schema.Side.Name
	var crashes sql.NullInt64
	query := "SELECT " + r.schema.Syntax.Now + ", (SELECT min(crashes) FROM " + side + " WHERE state = " + Suspect.String() + ")"
	dest := []any{&o.Now, &crashes}
	for state := Claimed; state < Dead; state++ {
		query += ", (SELECT due_ms FROM " + side + " WHERE state = " + state.String() + " ORDER BY due_ms LIMIT 1)"
		dest = append(dest, &o.DueAt[state])
	}
	_, err = client.First(ctx, q, query, nil, dest...)
	o.Crashes = int(crashes.Int64)
	return o, err
}

// Selection says which free entries to take.
type Selection struct {
	State State
	Limit int
	// Early takes entries that are not due yet too.
	Early bool
	// MaxCrashes bounds the crashes of suspects.
	MaxCrashes int
	// Except lists tokens whose entries to leave: their rows are still in hand, though their lease lapsed.
	Except []int64
	// Only, if set, has the keys to choose from.
	Only []key.Key
}

// LockFree returns free entries, those due longest first, and locks them. It skips entries that are locked.
func (r *Reader) LockFree(ctx context.Context, tx client.Querier, pick Selection) (entries []Entry, err error) {
	s, st, from := r.schema, r.schema.Statement(), r.schema.Side.Name
	where := "state = " + pick.State.String()
	if len(pick.Only) > 0 {
		from, where = s.Side.ByKey, where+" AND "+st.In(s.Side.KeyRefs, pick.Only)
	}
	if !pick.Early {
		where += " AND due_ms <= " + s.Syntax.Now
	}
	if pick.State == Suspect {
		where += " AND crashes <= " + strconv.Itoa(pick.MaxCrashes)
	}
	order := "due_ms"
	// Waiting entries may be too many to sort, so they go by key only where the index has that order.
	if pick.State != Waiting || s.Syntax.IndexEndsInKey {
		order += ", " + lists.Commas(s.Side.KeyRefs)
	}
	columns := "seed, coalesce(row_group, 0), coalesce(attempts, 0), coalesce(lone_crashes, 0), coalesce(changes, 0), coalesce(last_error, ''), " + stampColumns(s)
	query := "SELECT " + s.Side.SelectKey + ", " + columns + " FROM " + from + " WHERE " + where + notTokens(pick.Except) +
		" ORDER BY " + order + " LIMIT " + strconv.Itoa(pick.Limit) + s.Syntax.SkipLocked
	var e Entry
	var stamp storedStamp
	dest := append([]any{&e.Seed, &e.Group, &e.Attempts, &e.LoneCrashes, &e.Changes, &e.LastError}, stamp.dest()...)
	err = st.EachKey(ctx, tx, query, func(k key.Key) error {
		e.Key, e.Stamp = k, stamp.value()
		entries = append(entries, e)
		return nil
	}, dest...)
	return entries, err
}

// BusyGroups says which of these groups have a claimed row.
func (r *Reader) BusyGroups(ctx context.Context, q client.Querier, groups []int64) (map[int64]bool, error) {
	query := "SELECT claimed_group FROM " + r.schema.Side.Name + " WHERE claimed_group IN (" + lists.Commas(lists.Map(groups, formatInt)) + ")"
	busy := map[int64]bool{}
	var group int64
	return busy, client.Each(ctx, q, query, nil, []any{&group}, func() error {
		busy[group] = true
		return nil
	})
}

// Owned says which of the entries still carry their token.
func (r *Reader) Owned(ctx context.Context, q client.Querier, refs []Ref) (map[Ref]bool, error) {
	return r.owned(ctx, q, refs, "")
}

// LockOwned is Owned, and locks those entries.
func (r *Reader) LockOwned(ctx context.Context, tx client.Querier, refs []Ref) (map[Ref]bool, error) {
	return r.owned(ctx, tx, refs, r.schema.Syntax.Lock)
}

func (r *Reader) owned(ctx context.Context, q client.Querier, refs []Ref, suffix string) (map[Ref]bool, error) {
	s, ours := r.schema, make(map[Ref]bool, len(refs))
	for _, batch := range batches(s, refs) {
		st := s.Statement()
		keys, err := st.Keys(ctx, q, selectKeys(s)+owned(s, st, "", batch)+suffix)
		if err != nil {
			return nil, err
		}
		found := lists.Set(keys)
		for _, ref := range batch {
			ours[ref] = found[ref.Key]
		}
	}
	return ours, nil
}

// CountUnleased counts the entries that nobody holds, and reports whether there may be lapsed ones beside them.
func (r *Reader) CountUnleased(ctx context.Context, q client.Querier) (free int64, lapsed bool, err error) {
	side, lastLeased := r.schema.Side.Name, Abandoned.String()
	query := "SELECT (SELECT count(*) FROM " + side + " WHERE state > " + lastLeased + "), " +
		"(SELECT due_ms <= " + r.schema.Syntax.Now + " FROM " + side + " WHERE state <= " + lastLeased + " ORDER BY state, due_ms LIMIT 1)"
	var overdue sql.NullBool
	_, err = client.First(ctx, q, query, nil, &free, &overdue)
	return free, overdue.Bool, err
}

// Parked is an entry that nobody holds, or whose lease has lapsed.
type Parked struct {
	Key   key.Key
	State State
	Stamp identity.Stamp
	// Due says that its time has come.
	Due bool
	// dueAt changes whenever the entry is claimed or freed.
	dueAt int64
}

// Unleased returns a page of the entries that nobody holds or whose lease has lapsed, in key order.
func (r *Reader) Unleased(ctx context.Context, q client.Querier, after *key.Key) ([]Parked, error) {
	return r.page(ctx, q, r.schema.Statement(), unleased(r.schema), after)
}

func (r *Reader) page(ctx context.Context, q client.Querier, st *dialect.Statement, where string, after *key.Key) (entries []Parked, err error) {
	s := r.schema
	query := "SELECT " + s.Side.SelectKey + ", state, due_ms, due_ms <= " + s.Syntax.Now + ", " + stampColumns(s) + " FROM " + s.Side.ByKey +
		" WHERE " + where + " AND " + st.After(s.Side.KeyRefs, after) +
		" ORDER BY " + lists.Commas(s.Side.KeyRefs) + " LIMIT " + st.Int(PageSize)
	var e Parked
	var stamp storedStamp
	err = st.EachKey(ctx, q, query, func(k key.Key) error {
		e.Key, e.Stamp = k, stamp.value()
		entries = append(entries, e)
		return nil
	}, append([]any{&e.State, &e.dueAt, &e.Due}, stamp.dest()...)...)
	return entries, err
}

// CountFailed counts the entries that wait for a retry, and the dead ones.
func (r *Reader) CountFailed(ctx context.Context, q client.Querier) (waiting, dead int64, err error) {
	count := func(state State) string {
		return "(SELECT count(*) FROM " + r.schema.Side.Name + " WHERE state = " + state.String() + ")"
	}
	_, err = client.First(ctx, q, "SELECT "+count(Waiting)+", "+count(Dead), nil, &waiting, &dead)
	return waiting, dead, err
}

// Dead lists dead entries, latest first.
func (r *Reader) Dead(ctx context.Context, q client.Querier, limit int) (items []task.DeadItem, err error) {
	s, st := r.schema, r.schema.Statement()
	query := "SELECT " + s.Side.SelectKey + ", seed, due_ms, coalesce(attempts, 0), coalesce(last_error, '') FROM " + s.Side.Name +
		" WHERE state = " + Dead.String() +
		" ORDER BY due_ms DESC, " + strings.Join(s.Side.KeyRefs, " DESC, ") + " DESC LIMIT " + st.Int(int64(limit))
	var item task.DeadItem
	var seed, died int64
	err = st.EachKey(ctx, q, query, func(k key.Key) error {
		item.Key, item.ID, item.Died = k.String(), key.DeliveryID(seed, k), time.UnixMilli(died).UTC()
		items = append(items, item)
		return nil
	}, &seed, &died, &item.Attempts, &item.Error)
	return items, err
}
