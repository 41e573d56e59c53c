package database

import (
	"context"
	"database/sql"
	"time"
)

// fewestConns is a pool in which tasks still claim, complete and renew side by side.
const fewestConns = 4

// FitPool shrinks db, which Open returned, to half of the connections that the server has free.
// The rest are left to the application and to other processes. It returns the number that were
// free, and whether it shrank the pool. A URL that sizes the pool, or a server that does not
// tell, leaves the pool as it is.
func (u *URL) FitPool(ctx context.Context, db *sql.DB) (free int, shrunk bool) {
	if u.conns > 0 || u.Kind == SQLite {
		return 0, false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	count := freeOnPostgres
	if u.Kind == MySQL {
		count = freeOnMySQL
	}
	free, err := count(ctx, db)
	if err != nil {
		return 0, false
	}
	free++ // The connection that asked is the pool's own.
	size := max(free/2, min(free, fewestConns), 2)
	if size >= db.Stats().MaxOpenConnections {
		return free, false
	}
	db.SetMaxOpenConns(size)
	return free, true
}

// GrowPool raises the bound of db, which is in use, towards conns, as far as FitPool allows. A URL that sizes the pool leaves it as it is.
func (u *URL) GrowPool(ctx context.Context, db *sql.DB, conns int) {
	before := db.Stats().MaxOpenConnections
	if u.conns > 0 || conns <= before {
		return
	}
	db.SetMaxOpenConns(conns)
	u.FitPool(ctx, db)
	size := max(before, db.Stats().MaxOpenConnections)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
}

// freeOnPostgres takes the least of what the server, the role and the database allow. LEAST ignores NULL.
func freeOnPostgres(ctx context.Context, db *sql.DB) (free int, err error) {
	err = db.QueryRowContext(ctx, `SELECT LEAST(
		(SELECT sum(setting::int * CASE name WHEN 'max_connections' THEN 1 ELSE -1 END) FROM pg_catalog.pg_settings
			WHERE name IN ('max_connections', 'superuser_reserved_connections', 'reserved_connections'))
			- (SELECT sum(numbackends) FROM pg_catalog.pg_stat_database),
		(SELECT rolconnlimit - (SELECT count(*) FROM pg_catalog.pg_stat_activity WHERE usename = session_user)
			FROM pg_catalog.pg_roles WHERE rolname = session_user AND rolconnlimit >= 0),
		(SELECT datconnlimit - pg_catalog.pg_stat_get_db_numbackends(oid)
			FROM pg_catalog.pg_database WHERE datname = current_database() AND datconnlimit >= 0))`).Scan(&free)
	return free, err
}

// freeOnMySQL takes the lesser of what the server and the account allow.
func freeOnMySQL(ctx context.Context, db *sql.DB) (int, error) {
	var name string
	var open, serverLimit, accountLimit, accountOpen int
	if err := db.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_connected'").Scan(&name, &open); err != nil {
		return 0, err
	}
	err := db.QueryRowContext(ctx, `SELECT @@max_connections, @@max_user_connections,
		(SELECT count(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1))`).Scan(&serverLimit, &accountLimit, &accountOpen)
	if accountLimit > 0 {
		return min(serverLimit-open, accountLimit-accountOpen), err
	}
	return serverLimit - open, err
}
