package rows

import (
	"context"
	"errors"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// errKeyNotUnique can happen where a unique index does not cover all that a query reads, or compares more strictly than its column.
var errKeyNotUnique = errors.New("more than one row has this key")

// scanned is the current row of a query. It lasts only until the next.
type scanned struct {
	rows   client.Rows
	values []any
}

// visitor is given a pending row. For one that was too large to read, scanned is zero.
type visitor func(key.Key, Snapshot, scanned)

// scanNone runs the query of scan for no row.
func scanNone(ctx context.Context, q client.Querier, sel *selection) error {
	s := sel.schema
	query := "SELECT " + lists.Commas(sel.exprs) + " FROM " + s.Table.ByKey + " WHERE 1 = 0 AND " + s.StillPending
	return client.EachRow(ctx, q, query, nil, func(client.Rows) error { return nil })
}

// scan visits those of the rows that are still pending. A row of over maxBytes is never loaded.
func scan(ctx context.Context, q client.Querier, sel *selection, keys []key.Key, lock string, maxBytes int, visit visitor) error {
	if len(keys) == 0 {
		return nil
	}
	s := sel.schema
	from := func(st *dialect.Statement, sizeTest string) string {
		clause := " FROM " + s.Table.ByKey + " WHERE " + st.In(s.Table.KeyRefs, keys) + " AND " + s.StillPending
		if sel.size != "" {
			clause += " AND " + sel.size + sizeTest + st.Int(int64(maxBytes))
		}
		return clause + lock
	}

	st, seen := s.Statement(), 0
	query := "SELECT " + lists.Commas(sel.exprs) + from(st, " <= ")
	width := sel.shape.Width()
	hashes := make([]key.Hash, width*len(keys))
	err := client.EachRow(ctx, q, query, st.Args(), func(rows client.Rows) error {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		if seen++; seen > len(keys) {
			return errKeyNotUnique
		}
		k := key.Make(sel.keyColumns, values)
		visit(k, sel.snapshot(k, values, hashes[(seen-1)*width:seen*width]), scanned{rows, values})
		return nil
	})
	if err != nil || seen == len(keys) || sel.size == "" {
		return err
	}

	groupSQL := "NULL"
	if sel.group != absent {
		groupSQL = sel.exprs[sel.group]
	}
	var size int
	var group any
	st = s.Statement()
	query = "SELECT " + s.Table.SelectKey + ", " + sel.size + ", " + groupSQL + from(st, " > ")
	return st.EachKey(ctx, q, query, func(k key.Key) error {
		visit(k, sel.unread(k, size, group), scanned{})
		return nil
	}, &size, &group)
}
