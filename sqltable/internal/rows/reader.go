// Package rows is the user's table: it reads, locks, hashes, decodes and marks rows, always by key.
//
// Every method runs on the Querier that it is given, so the caller decides on transactions.
package rows

import (
	"context"
	"maps"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Locking says whether a read locks its rows.
type Locking int

const (
	Plain Locking = iota
	// ForMark waits for a row that someone else has locked, and ForMarkNow fails with a conflict.
	ForMark
	ForMarkNow
)

func (l Locking) clause(s *schema.Schema) string {
	return [...]string{Plain: "", ForMark: s.Syntax.Lock, ForMarkNow: s.Syntax.NoWait}[l]
}

// Reader tells what state rows are in.
type Reader struct {
	schema                 *schema.Schema
	fingerprints, contents *selection
}

// NewReader returns a Reader for the user's table.
func NewReader(s *schema.Schema) *Reader {
	r := &Reader{schema: s, fingerprints: newSelection(s, versionOnly), contents: newSelection(s, withContent)}
	if s.Relation.ReusesKeys {
		r.fingerprints = r.contents
	}
	return r
}

// Fingerprints returns those of the rows that are still pending. Of each, only what its fingerprint covers is read.
func (r *Reader) Fingerprints(ctx context.Context, q client.Querier, keys []key.Key, lock Locking) (map[key.Key]Snapshot, error) {
	return r.snapshots(ctx, q, r.fingerprints, keys, lock)
}

// Contents is Fingerprints with each row's Content as well.
func (r *Reader) Contents(ctx context.Context, q client.Querier, keys []key.Key, lock Locking) (map[key.Key]Snapshot, error) {
	return r.snapshots(ctx, q, r.contents, keys, lock)
}

func (r *Reader) snapshots(ctx context.Context, q client.Querier, sel *selection, keys []key.Key, lock Locking) (map[key.Key]Snapshot, error) {
	found := make(map[key.Key]Snapshot, len(keys))
	err := scan(ctx, q, sel, keys, lock.clause(r.schema), r.schema.Config.MaxRowBytes, func(k key.Key, snap Snapshot, _ scanned) { found[k] = snap })
	return found, err
}

// ReadNone is Contents for no row, as a control.
func (r *Reader) ReadNone(ctx context.Context, q client.Querier) error {
	return scanNone(ctx, q, r.contents)
}

// Schema returns the schema that the Reader was made for.
func (r *Reader) Schema() *schema.Schema { return r.schema }

// ShapeID stands for the columns that a fingerprint covers.
func (r *Reader) ShapeID() int64 { return r.fingerprints.shape.ID }

// Pending returns the keys of those rows that are still pending.
func (r *Reader) Pending(ctx context.Context, q client.Querier, keys []key.Key, lock Locking) ([]key.Key, error) {
	s, st := r.schema, r.schema.Statement()
	where := st.In(s.Table.KeyRefs, keys) + " AND " + s.StillPending
	return st.Keys(ctx, q, "SELECT "+s.Table.SelectKey+" FROM "+s.Table.ByKey+" WHERE "+where+lock.clause(s))
}

// Locked returns the keys of those rows that another transaction has locked. It locks the others, and waits for none.
func (r *Reader) Locked(ctx context.Context, tx client.Querier, keys []key.Key) ([]key.Key, error) {
	s, st := r.schema, r.schema.Statement()
	query := "SELECT " + s.Table.SelectKey + " FROM " + s.Table.ByKey + " WHERE " + st.In(s.Table.KeyRefs, keys)
	visible, err := st.Keys(ctx, tx, query)
	if err != nil {
		return nil, err
	}
	lockable, err := st.Keys(ctx, tx, query+s.Syntax.SkipLocked)
	free := lists.Set(lockable)
	return lists.Filter(visible, func(k key.Key) bool { return !free[k] }), err
}

// ParamColumns returns each row's values for the parameters of the handlers that are made of SQL.
func (r *Reader) ParamColumns(ctx context.Context, q client.Querier, keys []key.Key) (map[key.Key]map[string]any, error) {
	s, st := r.schema, r.schema.Statement()
	names := slices.Sorted(maps.Keys(s.ParamColumns))
	if len(names) == 0 {
		return nil, nil
	}
	values, dest := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		dest[i] = &values[i]
	}
	exprs := lists.Map(names, func(name string) string { return s.ParamColumns[name].SQL })
	query := "SELECT " + s.Table.SelectKey + ", " + lists.Commas(exprs) + " FROM " + s.Table.ByKey + " WHERE " + st.In(s.Table.KeyRefs, keys)
	found := make(map[key.Key]map[string]any, len(keys))
	return found, st.EachKey(ctx, q, query, func(k key.Key) error {
		found[k] = make(map[string]any, len(names))
		for i, name := range names {
			found[k][name] = values[i]
		}
		return nil
	}, dest...)
}
