// Package spydriver wraps a database/sql driver for tests. It shows each call to a hook, which may let
// it through to the real driver, fail it, hold it up, or let it through and then lose its answer.
package spydriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Op is a kind of call to a driver.
type Op string

// The calls that a hook sees. Running a prepared statement is an Exec or a Query.
const (
	Connect  Op = "connect"
	Ping     Op = "ping"
	Begin    Op = "begin"
	Prepare  Op = "prepare"
	Exec     Op = "exec"
	Query    Op = "query"
	Next     Op = "next"
	Commit   Op = "commit"
	Rollback Op = "rollback"
)

// Call is one call to the driver. Its functions may be used only until the hook returns.
type Call struct {
	Op Op
	// SQL is the statement of a Prepare, Exec, Query or Next. A hook may change it before it proceeds,
	// which has no effect on a statement that is prepared already.
	SQL string
	// Tx is the context with which the connection's open transaction began, or nil if there is none.
	Tx context.Context
	// Proceed makes the real call.
	Proceed func() error
	// Disconnect closes the real connection, which makes the database roll back what was not committed.
	// Every later call on that connection returns [driver.ErrBadConn], and the hook does not see it.
	Disconnect func()
}

// Hook stands between database/sql and the driver. It returns the error of call.Proceed, or an error of its own.
// It is called from many goroutines. Next gets the context of its query; Commit and Rollback get that of their Begin.
//
// Whatever a call opened is closed again if the hook then fails it. A Commit or Rollback that the hook
// fails without proceeding is rolled back, as a server that refuses a commit would do.
type Hook func(ctx context.Context, call *Call) error

// Open is [sql.Open] with a hook. The pool's Driver is the real one, and the pool is closed when t ends.
func Open(t testing.TB, driverName, dsn string, hook Hook) *sql.DB {
	t.Helper()
	plain, err := sql.Open(driverName, dsn)
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	c := &connector{driver: plain.Driver(), hook: hook}
	c.connect = func(context.Context) (driver.Conn, error) { return c.driver.Open(dsn) }
	if modern, ok := c.driver.(driver.DriverContext); ok {
		inner, err := modern.OpenConnector(dsn)
		if err != nil {
			t.Fatal(err)
		}
		c.connect = inner.Connect
	}
	db := sql.OpenDB(c)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

type connector struct {
	driver  driver.Driver
	connect func(context.Context) (driver.Conn, error)
	hook    Hook
}

func (c *connector) Driver() driver.Driver { return c.driver }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	spy := &conn{hook: c.hook, open: map[closer]bool{}}
	err := spy.show(ctx, Connect, "", func(string) error {
		inner, err := c.connect(ctx)
		if err == nil {
			spy.inner = inner.(contextConn) //nolint:errcheck // all three drivers take contexts
		}
		return err
	})
	if err != nil {
		spy.disconnect()
		return nil, err
	}
	if native, ok := spy.inner.(pgxOwner); ok {
		return pgxConn{spy, native}, nil
	}
	return spy, nil
}

type pgxOwner interface{ Conn() *pgx.Conn }

// pgxConn keeps the method by which [sql.Conn.Raw] reaches pgx's own connection.
type pgxConn struct {
	*conn
	native pgxOwner
}

func (c pgxConn) Conn() *pgx.Conn { return c.native.Conn() }
