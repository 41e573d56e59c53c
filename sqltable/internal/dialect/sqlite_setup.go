package dialect

import (
	"context"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// sqliteSetup has one schema, which always exists, and no privileges.
type sqliteSetup struct{}

func (sqliteSetup) HasSchema(context.Context, client.Querier, string) (bool, error) { return true, nil }

func (sqliteSetup) DefaultSchema(context.Context, client.Querier) (string, error) { return "", nil }

func (sqliteSetup) Namesakes(context.Context, client.Querier, string) (map[string]string, error) {
	return map[string]string{}, nil
}

func (sqliteSetup) MayCreate(context.Context, client.Tx, SideSpec) (bool, error) { return true, nil }

func (sqliteSetup) Obstacle(ctx context.Context, q client.Querier, side SideSpec) (string, error) {
	if strings.HasPrefix(strings.ToLower(side.Name), "sqlite_") {
		return "names that begin with sqlite_ are SQLite's own; name another side table", nil
	}
	// Tables and indexes share their names.
	const query = `SELECT 'the ' || type || ' ' || name || ' is in the way; name another side table' FROM sqlite_master
		WHERE type = 'index' AND name = ? COLLATE NOCASE OR type IN ('table', 'view') AND (name = ? COLLATE NOCASE OR ? AND name = ? COLLATE NOCASE)`
	return scalar[string](ctx, q, query, side.Name, side.Name+"_due", side.Grouped, side.Name+"_group")
}

func (sqliteSetup) CreateSchema(string) string { return "" }

func (sqliteSetup) Move(string, SideSpec) string { return "" }

// Recomment makes the table again, since the comment is part of its CREATE TABLE. A savepoint works inside a transaction and outside.
func (sqliteSetup) Recomment(side SideSpec, columns []string) []string {
	const kept = "temp.lastcall_kept"
	create := sqliteSideDDL(side)
	create[0] = strings.Replace(create[0], "-- "+side.Comment, "/* -- "+side.Comment+" */", 1)
	create[0] = strings.NewReplacer("\n  ", " ", "\n", " ").Replace(create[0])
	list := lists.Commas(lists.Map(columns, doubleQuote.name))
	return slices.Concat(
		[]string{"SAVEPOINT lastcall", "CREATE TABLE " + kept + " AS SELECT * FROM " + side.Quoted, "DROP TABLE " + side.Quoted},
		create,
		[]string{"INSERT INTO " + side.Quoted + " (" + list + ") SELECT " + list + " FROM " + kept, "DROP TABLE " + kept, "RELEASE lastcall"},
	)
}

func (sqliteSetup) CreateSide(side SideSpec) []string { return sqliteSideDDL(side) }

// AddColumn has no statement that is safe to run twice, and needs none: whoever can work on the file can alter its tables.
func (sqliteSetup) AddColumn(string, SideSpec, Column) []string { return nil }

func (sqliteSetup) CreateIndex(_ *Relation, ix NewIndex) []string { return ix.ifNotExists() }

func (sqliteSetup) IndexPart(c *Column) string { return doubleQuote.name(c.Name) }

var sqliteColumnTypes = map[ColumnType]string{
	IntegerColumn: "bigint", SerialColumn: "INTEGER PRIMARY KEY AUTOINCREMENT",
	NameColumn: "text", TextColumn: "text", TimeColumn: "datetime",
}

func (sqliteSetup) CreateSystem(t SystemSpec) []string {
	create := "CREATE TABLE IF NOT EXISTS " + t.Quoted + " ( -- " + t.Comment + "\n" + t.body(sqliteColumnTypes) + "\n)"
	return append([]string{create}, t.createIndexes()...)
}

func (sqliteSetup) TypeName(t ColumnType) string { return sqliteColumnTypes[t] }
