package settle

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// Control runs a completion for no row, and rolls it back. If that fails, no row is at fault.
func Control(ctx context.Context, st *store.Store) error {
	return control(ctx, st, st.Marker.MarkNone)
}

// control changes no entry, runs a statement that changes no row, and rolls back.
func control(ctx context.Context, st *store.Store, statement conn.Work) error {
	return st.DB.Write(ctx, conn.Options{Job: "test the mark", RollBack: true}, func(ctx context.Context, tx client.Querier) error {
		if err := st.Side.ChangeNone(ctx, tx); err != nil {
			return err
		}
		if err := history.AddNone(ctx, tx, st.Schema); err != nil {
			return err
		}
		return statement(ctx, tx)
	})
}
