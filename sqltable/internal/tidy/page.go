package tidy

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// pageQuery is a method of side.Reader that returns a page of entries.
type pageQuery func(ctx context.Context, q client.Querier, after *key.Key) ([]side.Parked, error)

// readPage returns the entries after a key, and the key after which more may follow, or nil.
func readPage(ctx context.Context, st *store.Store, query pageQuery, after *key.Key) (page []side.Parked, next *key.Key, err error) {
	err = st.DB.Read(ctx, conn.Options{Job: "list waiting and dead rows"}, func(ctx context.Context, q client.Querier) (err error) {
		page, err = query(ctx, q, after)
		return err
	})
	if len(page) == side.PageSize {
		next = &page[len(page)-1].Key
	}
	return page, next, err
}
