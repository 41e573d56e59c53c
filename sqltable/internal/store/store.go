// Package store gathers what the steps of the protocol work with. It has no behaviour of its own.
package store

import (
	"log/slog"

	"github.com/lastcall/lastcall/sqltable/internal/blame"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
)

// Store is a session's two tables, as one schema has them, and the state that outlasts a change of schema.
type Store struct {
	Schema  *schema.Schema
	Rows    *rows.Reader
	Marker  *rows.Marker
	Entries *side.Reader
	Side    *side.Writer

	DB      *conn.DB
	Held    *held.Set
	Alarm   *side.Alarm
	Trouble *trouble.Board
	// Marks and Reads have the rows for which those statements fail, and Locks those that someone else holds.
	Marks, Reads *blame.Docket
	Locks        *blame.Locks
	Storage      *rows.Storage
	Log          *slog.Logger
}

// New returns the store of a new session.
func New(pool client.Pool, s *schema.Schema, owner held.Owner, log *slog.Logger) *Store {
	db, board := conn.Open(pool, s.Dialect, s.Config.Lease, s.Side.Name), new(trouble.Board)
	return Store{
		DB:      db,
		Held:    held.NewSet(owner, s.Config.Lease),
		Alarm:   new(side.Alarm),
		Trouble: board,
		Marks:   blame.NewDocket("marked", trouble.Marks, board, log),
		Reads:   blame.NewDocket("read", trouble.Reads, board, log),
		Locks:   &blame.Locks{DB: db, Board: board, Log: log},
		Storage: &rows.Storage{DB: db},
		Log:     log,
	}.With(s)
}

// With returns a copy of the store for another schema.
func (st Store) With(s *schema.Schema) *Store {
	st.Schema = s
	st.Rows = rows.NewReader(s)
	st.Marker = rows.NewMarker(st.Rows)
	st.Entries = side.NewReader(s)
	st.Side = side.NewWriter(s)
	return &st
}
