package find

import (
	"context"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// FirstOfGroups says which of some claimed rows are the first pending row of their group.
// This, and not the finder, is what keeps a group in order.
func FirstOfGroups(ctx context.Context, db *conn.DB, s *schema.Schema, keys []key.Key) (firsts map[key.Key]bool, err error) {
	build := firstsByRank
	if s.Indexed(s.Group) {
		build = firstsByIndex
	} else if s.Sort == nil {
		build = firstsByLeastKey
	}
	st := s.Statement()
	text := build(s, st, keys)
	err = db.Read(ctx, conn.Options{Job: "check the order of rows"}, func(ctx context.Context, q client.Querier) error {
		found, err := st.Keys(ctx, q, text)
		firsts = lists.Set(found)
		return err
	})
	return firsts, err
}

// firstsByIndex looks up the first row of each claimed row's group.
func firstsByIndex(s *schema.Schema, st *dialect.Statement, keys []key.Key) string {
	claimed := func(c *dialect.Column) string { return "lastcall_row." + s.Syntax.Quote(c.Name) }
	refs := lists.Map(s.Key, claimed)
	selected := lists.Map(s.Key, func(c *dialect.Column) string { return s.Syntax.Exact(c, claimed(c)) })
	first := "SELECT " + lists.Commas(s.Table.KeyRefs) + " FROM " + s.Table.Name +
		" WHERE " + s.Pending + " AND " + s.Ref(s.Group) + " = " + claimed(s.Group) + " ORDER BY " + s.Order + " LIMIT 1"
	return "SELECT " + lists.Commas(selected) + " FROM " + s.Table.Name + " lastcall_row" +
		" WHERE " + st.In(refs, keys) + " AND (" + lists.Commas(refs) + ") = (" + first + ")"
}

// firstsByLeastKey makes one pass over the backlog, up to the last claimed row. The key is one integer.
func firstsByLeastKey(s *schema.Schema, st *dialect.Statement, keys []key.Key) string {
	last := slices.MaxFunc(keys, key.Key.Compare)
	return "SELECT min(" + s.Table.KeyRefs[0] + ") FROM " + s.Table.Name +
		" WHERE " + s.Pending + " AND " + st.UpTo(s.Table.KeyRefs, &last) + " AND " + inGroupsOf(s, st, keys) + " GROUP BY " + s.Ref(s.Group)
}

// inGroupsOf is the condition for the rows in the groups of some others. It spares the database from ranking the rest of the backlog.
func inGroupsOf(s *schema.Schema, st *dialect.Statement, keys []key.Key) string {
	group := s.Ref(s.Group)
	return group + " IN (SELECT " + group + " FROM " + s.Table.Name + " WHERE " + st.In(s.Table.KeyRefs, keys) + ")"
}

// firstsByRank sorts the pending rows of the claimed rows' groups.
func firstsByRank(s *schema.Schema, st *dialect.Statement, keys []key.Key) string {
	group := s.Ref(s.Group)
	var named strings.Builder
	for i, c := range s.Key {
		named.WriteString(s.Exact(c) + " AS " + s.Side.KeyRefs[i] + ", ")
	}
	ranked := "SELECT " + named.String() + "row_number() OVER (PARTITION BY " + group + " ORDER BY " + s.Order + ") AS place" +
		" FROM " + s.Table.Name + " WHERE " + s.Pending + " AND " + inGroupsOf(s, st, keys)
	return "SELECT " + lists.Commas(s.Side.KeyRefs) + " FROM (" + ranked + ") lastcall_places WHERE place = 1"
}
