package dialect

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type sqliteEngine struct{}

func (sqliteEngine) RollbackIncomplete(context.Context, client.Querier) bool { return false }

func (sqliteEngine) Traits() Traits { return Traits{SingleWriter: true} }

// Begin takes the write lock at once, since a transaction that reads first cannot wait for it later.
// It does so with the busy timeout off: SQLite's own wait backs off to 100 ms, so it would
// lose the lock to a busy peer again and again, and it ignores the context.
func (sqliteEngine) Begin(ctx context.Context, conn client.Conn, limits Limits) (client.Tx, func(), error) {
	// These statements never wait, and an interrupted one would cost the connection.
	quick := context.WithoutCancel(ctx)
	var timeout int
	if _, err := client.First(quick, conn, "PRAGMA busy_timeout", nil, &timeout); err != nil {
		return nil, nothingToRestore, err
	}
	setTimeout := func(q client.Querier, ms int) error {
		_, err := q.Exec(quick, "PRAGMA busy_timeout = "+strconv.Itoa(ms))
		return err
	}
	restore := func() {
		if setTimeout(conn, timeout) != nil {
			conn.Discard()
		}
	}
	if err := setTimeout(conn, 0); err != nil {
		return nil, restore, err
	}
	tx, err := conn.Begin(quick, client.DefaultIsolation)
	if err != nil {
		return nil, restore, err
	}
	if limits.LockOn != "" {
		_, err = tx.Exec(quick, "DELETE FROM "+limits.LockOn+" WHERE 0")
	}
	if err == nil {
		err = setTimeout(tx, timeout) // outside WAL mode the commit waits for readers
	}
	if err != nil {
		return tx, restore, err
	}
	return tx, nothingToRestore, nil
}

func (sqliteEngine) Try(ctx context.Context, tx client.Tx, statement string, args []any) error {
	rows, err := tx.Query(ctx, "EXPLAIN "+statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return rows.Err()
}

// SQLite's primary result codes.
const (
	sqliteBusy     = 5
	sqliteLocked   = 6
	sqliteReadOnly = 8
)

// sqliteOutages are NOMEM, INTERRUPT, IOERR, CORRUPT, FULL, CANTOPEN, PROTOCOL and NOTADB.
var sqliteOutages = []int{7, 9, 10, 11, 13, 14, 15, 26}

func (sqliteEngine) Classify(err error) Class {
	code := 0
	if coded, ok := errors.AsType[interface {
		error
		Code() int
	}](err); ok {
		code = coded.Code() & 0xff
	}
	text := err.Error()
	switch {
	case code == sqliteBusy, code == sqliteLocked, strings.Contains(text, "database is locked"):
		return Conflict
	case code == sqliteReadOnly:
		return Denied
	case slices.Contains(sqliteOutages, code):
		return Unavailable
	case strings.Contains(text, "UNIQUE constraint failed"):
		return Duplicate
	case strings.Contains(text, "no such "), strings.Contains(text, "syntax error"):
		return Misfit
	}
	return classifyUncoded(err)
}
