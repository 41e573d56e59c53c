// Package history is the table in which a task keeps each attempt, if its config says so.
//
// Entries are written on the Querier that is given, so they commit with the outcome that they tell of.
package history

import (
	"context"
	"os"
	"slices"
	"sync"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // an entry is of use without it
	return name
})

// Add writes entries. The task must keep a history.
func Add(ctx context.Context, tx client.Querier, s *schema.Schema, entries []Entry) error {
	for batch := range slices.Chunk(bundled(s, entries), s.Syntax.MaxKeys) {
		if err := s.Syntax.InsertRows(ctx, tx, s.Statement(), newRows(s, batch)); err != nil {
			return err
		}
	}
	return nil
}

func newRows(s *schema.Schema, bundles []bundle) dialect.NewRows {
	number := func(name string, of func(bundle) int64) dialect.NewColumn {
		return dialect.NewColumn{Name: name, Ints: lists.Map(bundles, of)}
	}
	text := func(name string, of func(bundle) string) dialect.NewColumn {
		return dialect.NewColumn{Name: name, Texts: lists.Map(bundles, of)}
	}
	host := storable(s, hostname())
	return dialect.NewRows{Table: s.History.Quoted, Clock: "at_ms", Columns: []dialect.NewColumn{
		number("key_block", func(b bundle) int64 { return b.block }),
		text("deliveries", func(b bundle) string { return string(b.deliveries) + "]" }),
		number("attempt", func(b bundle) int64 { return int64(b.attempt) }),
		text("outcome", func(b bundle) string { return string(b.outcome) }),
		text("host", func(bundle) string { return host }),
		number("status", func(b bundle) int64 { return int64(b.status) }),
		text("reply", func(b bundle) string { return storable(s, b.reply) }),
		text("error", func(b bundle) string { return storable(s, b.error) }),
	}}
}

// AddNone writes no entry, as a control. It does nothing if the task keeps no history.
func AddNone(ctx context.Context, tx client.Querier, s *schema.Schema) error {
	if s.History == nil {
		return nil
	}
	_, err := tx.Exec(ctx, "INSERT INTO "+s.History.Quoted+" SELECT * FROM "+s.History.Quoted+" WHERE 1 = 0")
	return err
}
