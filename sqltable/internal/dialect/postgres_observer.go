package dialect

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type postgresObserver struct{}

func (postgresObserver) ReadOnly(ctx context.Context, q client.Querier) (bool, error) {
	return scalar[bool](ctx, q, "SELECT current_setting('transaction_read_only') = 'on'")
}

// Storage is the table's file, or the sum of its partitions' files.
func (postgresObserver) Storage(ctx context.Context, q client.Querier, table *Relation) (sql.NullInt64, error) {
	const query = `SELECT coalesce(pg_relation_filenode(t)::bigint, (SELECT sum(pg_relation_filenode(relid)::bigint)::bigint FROM pg_partition_tree(t)))
		FROM to_regclass($1) t`
	return scalar[sql.NullInt64](ctx, q, query, doubleQuote.table(table.Schema, table.Name))
}

func (postgresObserver) MayAlter(ctx context.Context, q client.Querier, table string) (bool, error) {
	return scalar[bool](ctx, q, "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($1)", table)
}

// postgresSession describes the row a of pg_stat_activity. It leaves out the session's query, which may hold secrets.
const postgresSession = `'process ' || a.pid || ' (user ' || coalesce(a.usename::text, 'unknown') || coalesce(', ' || nullif(a.application_name, ''), '') ||
	coalesce(', ' || a.state, '') || ')'`

// RowLockHolder knows that a locked row's xmax is the transaction that locked it, unless several share the lock.
func (postgresObserver) RowLockHolder(ctx context.Context, q client.Querier, table, condition string, args []any) (string, error) {
	query := "SELECT " + postgresSession + " FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid" +
		" WHERE l.granted AND l.transactionid IN (SELECT " + table + ".xmax FROM " + table + " WHERE " + condition + ") LIMIT 1"
	return scalar[string](ctx, q, query, args...)
}

func (postgresObserver) TableLockHolder(ctx context.Context, q client.Querier, table *Relation, side string) (string, error) {
	const query = "SELECT " + postgresSession + ` FROM pg_locks l JOIN pg_stat_activity waiter ON waiter.pid = l.pid
			JOIN pg_stat_activity a ON a.pid = (pg_blocking_pids(l.pid))[1]
		WHERE NOT l.granted AND l.locktype = 'relation' AND l.mode IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')
			AND l.relation IN (to_regclass($1), to_regclass($2)) AND waiter.datname = current_database() LIMIT 1`
	return scalar[string](ctx, q, query, doubleQuote.table(table.Schema, table.Name), side)
}

// SideEffect looks at a table's partitions too. The trigger that wakes tasks does not count.
func (postgresObserver) SideEffect(ctx context.Context, q client.Querier, table *Relation) (string, error) {
	const query = `WITH parts AS (SELECT to_regclass($1) AS id UNION SELECT relid FROM pg_partition_tree(to_regclass($1)))
		SELECT CASE WHEN tgdeferrable THEN 'a deferrable constraint' ELSE 'a trigger' END FROM pg_trigger JOIN parts ON tgrelid = id
			WHERE tgdeferrable OR NOT tgisinternal AND tgname <> '` + wakeTrigger + `'
		UNION ALL SELECT 'a rule' FROM pg_rewrite JOIN parts ON ev_class = id LIMIT 1`
	return scalar[string](ctx, q, query, doubleQuote.table(table.Schema, table.Name))
}
