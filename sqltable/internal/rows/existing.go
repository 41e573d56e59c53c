package rows

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// Existing returns those of the rows that exist, each with whether it is pending.
func (r *Reader) Existing(ctx context.Context, q client.Querier, keys []key.Key) (map[key.Key]bool, error) {
	s, st, found := r.schema, r.schema.Statement(), map[key.Key]bool{}
	query := "SELECT " + s.Table.SelectKey + ", " + s.StillPending + " FROM " + s.Table.ByKey + " WHERE " + st.In(s.Table.KeyRefs, keys)
	var pending bool
	return found, st.EachKey(ctx, q, query, func(k key.Key) error {
		found[k] = pending
		return nil
	}, &pending)
}

// TryKeys has the database compare keys with the key's columns, and reads no row. With no keys it is its own control.
func (r *Reader) TryKeys(ctx context.Context, q client.Querier, keys []key.Key) error {
	s, st := r.schema, r.schema.Statement()
	where := "1 = 0"
	if len(keys) > 0 {
		where = st.In(s.Table.KeyRefs, keys)
	}
	_, err := st.Keys(ctx, q, "SELECT "+s.Table.SelectKey+" FROM "+s.Table.ByKey+" WHERE "+where+" LIMIT 0")
	return err
}
