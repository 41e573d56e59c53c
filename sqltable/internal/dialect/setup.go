package dialect

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// Setup is how one database places and mends side tables. It changes nothing: it asks, and it spells statements for others to run.
type Setup interface {
	// HasSchema reports whether a schema exists, as far as the current user can see.
	HasSchema(ctx context.Context, q client.Querier, schema string) (bool, error)
	// DefaultSchema returns the schema in which a table is created if none is named.
	DefaultSchema(ctx context.Context, q client.Querier) (string, error)
	// Namesakes returns the comments of the tables that have this name, by their schema.
	Namesakes(ctx context.Context, q client.Querier, table string) (map[string]string, error)
	// MayCreate reports whether the current user may create a side table, and its schema if that is missing, and then use it.
	MayCreate(ctx context.Context, tx client.Tx, side SideSpec) (bool, error)
	// Obstacle says why nobody could create a side table, or returns "".
	Obstacle(ctx context.Context, q client.Querier, side SideSpec) (string, error)

	// CreateSchema returns a statement that is safe to run twice.
	CreateSchema(schema string) string
	// Move returns the statement that brings a side table from another schema.
	Move(from string, side SideSpec) string
	// Recomment returns the statements that give a side table, which has these columns, its comment. They are safe to run twice, and hold no line break.
	Recomment(side SideSpec, columns []string) []string

	// CreateSide, AddColumn and CreateIndex return statements that are safe to run twice. server is [Relation.Server].
	CreateSide(side SideSpec) []string
	AddColumn(server string, side SideSpec, c Column) []string
	CreateIndex(table *Relation, ix NewIndex) []string
	// CreateSystem returns the statements that create one of lastcall's own tables. They are safe to run twice.
	CreateSystem(SystemSpec) []string
	// TypeName returns a type as CreateSystem declares it.
	TypeName(ColumnType) string
	// IndexPart returns a column as an index lists it, or "" if no index can.
	IndexPart(c *Column) string
}

// NewIndex is an index to create on the user's table.
type NewIndex struct {
	Name string
	// Quoted is the name as an identifier, and On all that follows it in the statement.
	Quoted, On string
}

// String returns the plain statement.
func (ix NewIndex) String() string { return "CREATE INDEX " + ix.Quoted + " " + ix.On }

func (ix NewIndex) ifNotExists() []string {
	return []string{"CREATE INDEX IF NOT EXISTS " + ix.Quoted + " " + ix.On}
}
