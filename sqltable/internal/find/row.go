package find

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// row is what a scan reads of a pending row.
type row struct {
	key key.Key
	// state is that of its entry, or 0 if it has none.
	state side.State
	// group is the hash of groupValue, and partition the name for partitionValue.
	group                      int64
	partition                  string
	groupValue, partitionValue value
}

// value is a value of the group's or the partition's column, in a form that can be compared and bound again.
type value struct {
	column *dialect.Column
	packed key.Key
	null   bool
}

func valueOf(c *dialect.Column, read any) value {
	if read == nil {
		return value{column: c, null: true}
	}
	return value{column: c, packed: key.Make(dialect.KeyColumns([]*dialect.Column{c}), []any{read})}
}

// bind returns a value that is not NULL as SQL.
func (v value) bind(st *dialect.Statement) string {
	if n, ok := v.packed.Int(); ok {
		return st.Int(n)
	}
	return st.BindAs(v.column, v.packed.Values()[0])
}

// matches returns the condition for the rows that have the value.
func (v value) matches(s *schema.Schema) condition {
	return func(st *dialect.Statement) string {
		if v.null {
			return s.Ref(v.column) + " IS NULL"
		}
		return s.Ref(v.column) + " = " + v.bind(st)
	}
}

// rowSource is a kind of query for rows.
type rowSource struct {
	schema *schema.Schema
	// selects begins the query, up to a condition that more can be added to.
	selects string
	// narrow, if set, turns a condition on the user's table into one that fits the query.
	narrow func(string) string
	order  string
	// grouped says that the query reads each row's group and state before its partition.
	grouped bool
}

// pendingRows reads pending rows by an expression for the condition. Rows with entries are left out unless there are groups, which they hold back.
func pendingRows(s *schema.Schema, table, pending string) rowSource {
	columns := s.Table.SelectKey
	if s.Group != nil {
		columns += ", " + s.Exact(s.Group) + ", " + side.StateOfRow(s)
	} else {
		pending += " AND " + noEntry(s)
	}
	if s.Partition != nil {
		columns += ", " + s.Exact(s.Partition)
	}
	return rowSource{schema: s, selects: "SELECT " + columns + " FROM " + table + " WHERE " + pending, order: s.Order, grouped: s.Group != nil}
}

// each visits up to limit rows, or all if that is 0.
func (src rowSource) each(ctx context.Context, q client.Querier, where condition, limit int, visit func(row) error) error {
	s, st := src.schema, src.schema.Statement()
	text := where(st)
	if src.narrow != nil {
		text = src.narrow(text)
	}
	text = src.selects + " AND " + text + " ORDER BY " + src.order
	if limit > 0 {
		text += " LIMIT " + st.Int(int64(limit))
	}
	var group, partition any
	var state sql.NullInt64
	var rest []any
	if src.grouped {
		rest = append(rest, &group, &state)
	}
	if s.Partition != nil {
		rest = append(rest, &partition)
	}
	return st.EachKey(ctx, q, text, func(k key.Key) error {
		r := row{key: k, state: side.State(state.Int64)}
		if src.grouped {
			r.group, r.groupValue = s.GroupOf(k, group), valueOf(s.Group, group)
		}
		if s.Partition != nil {
			r.partition, r.partitionValue = s.PartitionOf(partition), valueOf(s.Partition, partition)
		}
		return visit(r)
	}, rest...)
}

// list is each, for few enough rows to keep.
func (src rowSource) list(ctx context.Context, q client.Querier, where condition, limit int) (rows []row, err error) {
	err = src.each(ctx, q, where, limit, func(r row) error {
		rows = lists.AppendUpTo(rows, r, limit)
		return nil
	})
	return rows, err
}

// valueIn returns the row's value in the group's or the partition's column.
func (r row) valueIn(c *dialect.Column) value {
	if r.groupValue.column == c {
		return r.groupValue
	}
	return r.partitionValue
}
