package dialect

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// sqliteObserver has little to tell: package conn knows of the one lock that there is.
type sqliteObserver struct{}

func (sqliteObserver) ReadOnly(context.Context, client.Querier) (bool, error) { return false, nil }

// Storage is the table's place in the catalogue and in the file. SQLite has no TRUNCATE.
func (sqliteObserver) Storage(ctx context.Context, q client.Querier, table *Relation) (sql.NullInt64, error) {
	return scalar[sql.NullInt64](ctx, q, "SELECT rowid << 32 | rootpage FROM sqlite_master WHERE type = 'table' AND name = ?", table.Name)
}

func (sqliteObserver) MayAlter(context.Context, client.Querier, string) (bool, error) {
	return true, nil
}

func (sqliteObserver) RowLockHolder(context.Context, client.Querier, string, string, []any) (string, error) {
	return "", nil
}

func (sqliteObserver) TableLockHolder(context.Context, client.Querier, *Relation, string) (string, error) {
	return "", nil
}

func (sqliteObserver) SideEffect(ctx context.Context, q client.Querier, table *Relation) (string, error) {
	const query = `SELECT CASE type WHEN 'trigger' THEN 'a trigger' ELSE 'a deferrable constraint' END FROM sqlite_master
		WHERE tbl_name = ? COLLATE NOCASE AND (type = 'trigger' OR sql LIKE '%INITIALLY%DEFERRED%') LIMIT 1`
	return scalar[string](ctx, q, query, table.Name)
}
