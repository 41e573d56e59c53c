package find

import (
	"context"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// BesideBlockers returns, in key order, pending rows that block nothing and share their group with a row that does.
func BesideBlockers(ctx context.Context, q client.Querier, s *schema.Schema, after *key.Key, limit int) ([]key.Key, error) {
	st := s.Statement()
	blocker := func(c *dialect.Column) string { return "lastcall_blocker." + s.Syntax.Quote(c.Name) }
	blocks := func(refs []string) string {
		var terms strings.Builder
		for i, ref := range refs {
			terms.WriteString("lastcall_entry." + s.Side.KeyRefs[i] + " = " + ref + " AND ")
		}
		return s.Side.Name + " lastcall_entry WHERE " + terms.String() + side.Blocking(s, "lastcall_entry.")
	}
	groups := "SELECT " + blocker(s.Group) + " FROM " + s.Table.Name + " lastcall_blocker, " + blocks(lists.Map(s.Key, blocker))
	return st.Keys(ctx, q, selectPending(s)+" AND "+st.After(s.Table.KeyRefs, after)+
		" AND NOT EXISTS (SELECT 1 FROM "+blocks(s.Table.KeyRefs)+") AND "+s.Ref(s.Group)+" IN ("+groups+")"+
		" ORDER BY "+lists.Commas(s.Table.KeyRefs)+" LIMIT "+st.Int(int64(limit)))
}

// Heads returns, for each of some rows that is pending and not the first of its group, the row that is.
func Heads(ctx context.Context, q client.Querier, s *schema.Schema, keys []key.Key) (map[key.Key]key.Key, error) {
	st, members := s.Statement(), map[int64][]key.Key{}
	var value any
	query := "SELECT " + s.Table.SelectKey + ", " + s.Exact(s.Group) + " FROM " + s.Table.ByKey + " WHERE " + st.In(s.Table.KeyRefs, keys) + " AND " + s.StillPending
	err := st.EachKey(ctx, q, query, func(k key.Key) error {
		group := s.GroupOf(k, value)
		members[group] = append(members[group], k)
		return nil
	}, &value)
	if err != nil {
		return nil, err
	}
	heads := map[key.Key]key.Key{}
	for _, rows := range members {
		st, group := s.Statement(), s.Ref(s.Group)
		first, err := st.Keys(ctx, q, selectPending(s)+" AND "+group+" = (SELECT "+group+" FROM "+s.Table.Name+" WHERE "+st.In(s.Table.KeyRefs, rows[:1])+")"+
			" ORDER BY "+s.Order+" LIMIT 1")
		if err != nil {
			return nil, err
		}
		for _, k := range rows {
			if len(first) > 0 && first[0] != k {
				heads[k] = first[0]
			}
		}
	}
	return heads, nil
}
