// Package database opens SQLite, Postgres and MySQL from the URLs that
// applications already have: libpq, JDBC, SQLAlchemy, Rails and Prisma forms.
//
// No error or string that it returns holds a password.
package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"
)

const (
	defaultConns = 16
	// Under the idle limits of cloud balancers, which drop connections silently.
	maxIdleTime = 3 * time.Minute
)

// Options say how to open a database.
type Options struct {
	// Dir is where a relative path in the URL starts. Only the package-level
	// Open reads it. Default: the working directory.
	Dir string
	// Create allows a missing SQLite file to be made.
	Create bool
	// Inspect leaves a SQLite file's journal mode as it is, for commands that
	// promise to change nothing.
	Inspect bool
	// Conns bounds the pool, unless the URL does. Default 16.
	Conns int

	script bool // one Exec may hold several statements
}

// Open is Parse followed by URL.Open.
func Open(ctx context.Context, rawURL string, opts Options) (*sql.DB, error) {
	u, err := Parse(rawURL, opts.Dir)
	if err != nil {
		return nil, err
	}
	return u.Open(ctx, opts)
}

// Open returns a pool that has connected once. Unless ctx has ended, its error
// matches either lastcall.ErrConfig or ErrUnreachable.
func (u *URL) Open(ctx context.Context, opts Options) (*sql.DB, error) {
	open := u.openSQLite
	switch u.Kind {
	case Postgres:
		open = u.openPostgres
	case MySQL:
		open = u.openMySQL
	}
	db, err := open(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u, cmp.Or(ctx.Err(), err))
	}
	conns := cmp.Or(u.conns, opts.Conns, defaultConns)
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	db.SetConnMaxIdleTime(maxIdleTime)
	return db, nil
}

// RunScript runs a file's worth of statements on a connection of its own,
// making a SQLite file if there is none. On Postgres and MySQL, processes that
// start together take turns, since CREATE ... IF NOT EXISTS can race.
func (u *URL) RunScript(ctx context.Context, script string) error {
	db, err := u.Open(ctx, Options{Create: true, script: true})
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	// Closing the pool releases the lock and rolls back a failed script.
	steps := []string{script}
	switch u.Kind {
	case Postgres:
		steps = []string{"BEGIN", "SELECT pg_advisory_xact_lock(hashtext('lastcall setup'))", script, "COMMIT"}
	case MySQL:
		// A script of comments alone would be refused as an empty query.
		steps = []string{"DO GET_LOCK(CONCAT('lastcall setup ', MD5(DATABASE())), 3600);\n" + script}
	}
	for _, step := range steps {
		if _, err := conn.ExecContext(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// ping makes the first connection, and closes db if that fails.
func ping(ctx context.Context, db *sql.DB) error {
	// The connect timeout does not cover a pooler that lets us in and has no server.
	ctx, cancel := context.WithTimeout(ctx, 3*connectTimeout)
	defer cancel()
	err := db.PingContext(ctx)
	if err != nil {
		_ = db.Close()
	}
	return err
}
