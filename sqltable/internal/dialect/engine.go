package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// Engine is how a database runs transactions, and what its errors mean.
type Engine interface {
	// Traits never change.
	Traits() Traits
	// Begin starts a read-committed transaction. Even after an error, the caller ends tx if there is one, and then runs restore.
	Begin(ctx context.Context, conn client.Conn, limits Limits) (tx client.Tx, restore func(), err error)
	// Try checks a statement without running it.
	Try(ctx context.Context, tx client.Tx, statement string, args []any) error
	// RollbackIncomplete reports whether the last statement on q rolled back a transaction and had to leave some of its writes.
	RollbackIncomplete(ctx context.Context, q client.Querier) bool
	// Classify says what to do about an error.
	Classify(err error) Class
}

// Traits are what package conn must know of an [Engine].
type Traits struct {
	// SingleWriter says that a write transaction excludes all others.
	SingleWriter bool
	// CachesPlans says that a statement is planned once unless Begin says otherwise, so even reads need a transaction.
	CachesPlans bool
}

// Limits keep one transaction from holding up others.
type Limits struct {
	// Idle ends a transaction whose process has frozen.
	Idle time.Duration
	// Impatient ends a wait for a lock within a second.
	Impatient bool
	// Statement, if set, is when the client will give up on the transaction's work.
	Statement time.Duration
	// LockOn is a table on which a single writer can take its lock. If it is empty, the first write takes it.
	LockOn string
}

// Class is what an error's code says. It never says whose fault a failure is: package blame finds that out by experiment.
type Class int

const (
	// Unknown is any error that no other class covers.
	Unknown Class = iota
	// Conflict means that nothing happened, and trying again at once will do.
	Conflict
	// Lost means that the connection is gone. A commit may have happened.
	Lost
	// ReadOnly means that the connection leads to a server that takes no writes, so a new one may do better.
	ReadOnly
	// Duplicate means that a unique index refused a value.
	Duplicate
	// Aborted means that an earlier statement of the transaction failed, and its error was swallowed.
	Aborted

	// The other classes only help to word the faults of a config.

	// Unavailable means that the server is in trouble of a kind that may pass.
	Unavailable
	// Misfit means that the statement does not fit the database's schema.
	Misfit
	// Denied means that a privilege is missing.
	Denied
)

// Passes reports whether an error of this class may go away by itself.
func (c Class) Passes() bool { return c == Conflict || c == Lost || c == ReadOnly || c == Unavailable }

// classifyUncoded sorts an error that did not come from the server.
func classifyUncoded(err error) Class {
	if _, ok := errors.AsType[net.Error](err); ok {
		return Lost
	}
	for _, target := range []error{driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, io.EOF, io.ErrUnexpectedEOF, context.Canceled} {
		if errors.Is(err, target) {
			return Lost
		}
	}
	// The drivers' own errors are known by their text, since this package imports no driver.
	for _, text := range []string{"invalid connection", "conn closed", "failed to connect", "database is closed"} {
		if strings.Contains(err.Error(), text) {
			return Lost
		}
	}
	return Unknown
}

func nothingToRestore() {}
