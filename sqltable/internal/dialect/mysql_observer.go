package dialect

import (
	"context"
	"database/sql"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type mysqlObserver struct{}

// ReadOnly asks InnoDB too, which is how Aurora's replicas say it. Newer MariaDB spells the values out.
func (mysqlObserver) ReadOnly(ctx context.Context, q client.Querier) (bool, error) {
	var server, engine string
	_, err := client.First(ctx, q, "SELECT @@read_only, @@innodb_read_only", nil, &server, &engine)
	on := func(value string) bool { return value != "0" && value != "OFF" }
	return err == nil && (on(server) || on(engine)), err
}

// Storage is InnoDB's id of the table, which takes the PROCESS privilege to read. Without that it is the time of the table's creation.
func (mysqlObserver) Storage(ctx context.Context, q client.Querier, table *Relation) (sql.NullInt64, error) {
	tables := "innodb_tables"
	if strings.Contains(table.Server, "MariaDB") {
		tables = "innodb_sys_tables"
	}
	// A partition's name is the table's with a suffix after #.
	query := "SELECT CAST(sum(table_id) AS SIGNED) FROM information_schema." + tables + " WHERE substring_index(name, '#', 1) = ?"
	id, err := scalar[sql.NullInt64](ctx, q, query, table.Schema+"/"+table.Name)
	if id.Valid || err != nil && (mysqlEngine{}).Classify(err) != Denied {
		return id, err
	}
	const created = "SELECT CAST(UNIX_TIMESTAMP(create_time) AS SIGNED) FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
	return scalar[sql.NullInt64](ctx, q, created, table.Schema, table.Name)
}

// MayAlter asks for a change that cannot be made, and sees why it is refused. The catalogue does not show privileges that come through roles.
func (mysqlObserver) MayAlter(ctx context.Context, q client.Querier, table string) (bool, error) {
	const noSuchColumn = 1091
	_, err := q.Exec(ctx, "ALTER TABLE "+table+" DROP COLUMN lastcall_no_such_column")
	switch {
	case err == nil, mysqlCodeOf(err) == noSuchColumn:
		return true, nil
	case (mysqlEngine{}).Classify(err) == Denied:
		return false, nil
	}
	return false, err
}

// RowLockHolder names the oldest transaction that has locked rows, since the server tells the holder only of a lock that someone waits for.
func (mysqlObserver) RowLockHolder(ctx context.Context, q client.Querier, _, _ string, _ []any) (string, error) {
	return scalar[string](ctx, q, `SELECT concat('another transaction, probably that of connection ', p.id, ' (user ', p.user, ')')
		FROM information_schema.innodb_trx t JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id
		WHERE t.trx_rows_locked > 0 AND p.db = database() ORDER BY t.trx_started LIMIT 1`)
}

// TableLockHolder can only tell that there is one.
func (mysqlObserver) TableLockHolder(ctx context.Context, q client.Querier, table *Relation, side string) (string, error) {
	const query = `SELECT 'another connection' FROM information_schema.processlist
		WHERE state LIKE 'Waiting for % lock' AND (instr(info, ?) > 0 OR instr(info, ?) > 0) LIMIT 1`
	return scalar[string](ctx, q, query, backtick.table(table.Schema, table.Name), side)
}

// SideEffect sees only the triggers that the server shows to this account.
func (mysqlObserver) SideEffect(ctx context.Context, q client.Querier, table *Relation) (string, error) {
	const query = "SELECT 'a trigger' FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ? LIMIT 1"
	return scalar[string](ctx, q, query, table.Schema, table.Name)
}
