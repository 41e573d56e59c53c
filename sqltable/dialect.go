package sqltable

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/sqltext"
)

// dialect is what differs between databases. The protocol itself is written once, above it.
type dialect interface {
	syntax() *syntax

	// describe reads a table from the catalogue, or returns nil if there is none. An empty schema is the default one.
	describe(ctx context.Context, q querier, schema, name string) (*relation, error)
	// comments returns the comment of every table in a schema that has one.
	comments(ctx context.Context, q querier, schema string) (map[string]string, error)
	// sideDDL returns the statements that create a side table. They run in one transaction.
	sideDDL(side sideSpec) []string
	// try checks a statement without running it.
	try(ctx context.Context, tx *sql.Tx, statement string, args []any) error
	// grant returns the statement that gives the current user privileges on a table.
	grant(ctx context.Context, q querier, privileges, table string) string
	classify(err error) errorClass

	// begin starts a read-committed transaction. The caller runs restore when it is over, even after an error.
	begin(ctx context.Context, conn *sql.Conn, limits txLimits) (tx *sql.Tx, restore func(), err error)

	// exact returns an expression for a column whose value survives being read and bound again.
	exact(c *column, ref string) string
	// typed returns a placeholder with the type of a column, for a value that exact gave.
	typed(c *column, placeholder string) string
	// in returns the condition that refs hold one of keys.
	in(a *args, refs []string, keys []key) string
	// insertEntries adds an entry per row and skips those that exist; see claim.go.
	insertEntries(a *args, into insertion) string
}

// syntax holds the differences that are plain data.
type syntax struct {
	name   Dialect
	flavor sqltext.Flavor
	quoter string
	// now is the database's clock, in Unix milliseconds.
	now string
	// lock and skipLocked end a locking SELECT.
	lock, skipLocked string
	// walkIndex, if set, keeps a planner with stale statistics from sorting a whole backlog for its first rows.
	walkIndex string
	// maxKeys bounds the keys in one statement.
	maxKeys int
	// singleWriter says that a write transaction excludes all others.
	singleWriter bool
	// cachesPlans says that statements are planned once, so reads need begin's settings too.
	cachesPlans bool
}

func (s *syntax) quote(name string) string {
	return s.quoter + strings.ReplaceAll(name, s.quoter, s.quoter+s.quoter) + s.quoter
}

func (s *syntax) qualify(schema, name string) string {
	if schema == "" {
		return s.quote(name)
	}
	return s.quote(schema) + "." + s.quote(name)
}

// txLimits keep one transaction from holding up others.
type txLimits struct {
	// idle ends a transaction whose process has frozen.
	idle time.Duration
	// impatient ends a wait for a row lock within a second.
	impatient bool
	// side is the table on which a single writer takes its lock.
	side string
}

type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// errorClass says what to do about a database error.
type errorClass int

const (
	// classRefused: the data of some row is at fault.
	classRefused errorClass = iota
	// classConflict: nothing happened, and trying again will do.
	classConflict
	// classDuplicate: a unique index refused a value.
	classDuplicate
	// classOutage: the database cannot be reached or cannot write. A commit may have happened.
	classOutage
	// classSchema: the statement does not fit the database.
	classSchema
	// classDenied: a privilege is missing.
	classDenied
)

// classifyUncoded sorts an error that did not come from the server.
func classifyUncoded(err error) errorClass {
	if _, ok := errors.AsType[net.Error](err); ok {
		return classOutage
	}
	for _, target := range []error{driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, io.EOF, io.ErrUnexpectedEOF, context.Canceled, errBroken} {
		if errors.Is(err, target) {
			return classOutage
		}
	}
	// The drivers' own errors, by their text, since this package imports no driver.
	for _, text := range []string{"invalid connection", "conn closed", "failed to connect", "database is closed"} {
		if strings.Contains(err.Error(), text) {
			return classOutage
		}
	}
	return classRefused
}

func dialectOf(db *sql.DB, name Dialect) (dialect, error) {
	if db == nil {
		return nil, &lastcall.ConfigError{Field: "Table", Problem: "the database is nil; pass an open *sql.DB"}
	}
	hint := string(name)
	if name == "" {
		t := reflect.TypeOf(db.Driver())
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		hint = t.PkgPath()
	}
	switch {
	case strings.Contains(hint, "sqlite"):
		return sqlite{}, nil
	case strings.Contains(hint, "postgres"), strings.Contains(hint, "pgx"), strings.HasSuffix(hint, "/pq"):
		return postgres{}, nil
	case strings.Contains(hint, "mysql"):
		return mysql{}, nil
	}
	return nil, &lastcall.ConfigError{Field: "Dialect", Problem: fmt.Sprintf(
		"%q is not a known database; set it to sqltable.SQLite, sqltable.Postgres or sqltable.MySQL", hint)}
}

// each runs a query and calls row after scanning each row into dest.
func each(ctx context.Context, q querier, query string, args []any, dest []any, row func() error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := row(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// first scans the first row of a query into dest, and reports whether there was one.
func first(ctx context.Context, q querier, query string, args []any, dest ...any) (found bool, err error) {
	err = each(ctx, q, query, args, dest, func() error { found = true; return nil })
	return found, err
}

// discard closes a connection whose settings could not be put back, so that the pool never reuses it.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}
