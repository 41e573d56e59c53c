package wake

import (
	"context"
	"errors"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// minPool leaves one connection for renewing leases, and one for all else.
const minPool = 3

// obstacle is a reason why a pool cannot listen, which no further try will mend.
type obstacle string

func (o obstacle) Error() string { return string(o) }

const (
	smallPool   obstacle = "it would keep one connection, and the pool has fewer than three; allow more"
	otherDriver obstacle = "this driver cannot wait for notifications; use pgx's stdlib driver with no wrapper, or pgxtable"
	pooler      obstacle = "PgBouncer or another pooler is in between, which loses notifications; connect to the server directly"
)

// connect takes a connection to listen on. It has changed nothing in the session.
func connect(ctx context.Context, pool client.Pool, notifier dialect.Notifier) (client.Listener, error) {
	if size := pool.Stats().Max; size > 0 && size < minPool {
		return nil, smallPool
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	listener := client.ListenerOf(conn)
	if listener == nil {
		conn.Release()
		return nil, otherDriver
	}
	direct, err := notifier.Direct(ctx, listener)
	if err == nil && !direct {
		err = pooler
	}
	if err != nil {
		conn.Release()
		return nil, err
	}
	return listener, nil
}

// Advise says what would keep a task from listening.
func Advise(ctx context.Context, pool client.Pool, s *schema.Schema) []dialect.Advice {
	if !s.Config.Notify {
		return nil
	}
	listener, err := connect(ctx, pool, s.Dialect.Notifier)
	if err == nil {
		listener.Release()
	}
	if why, ok := errors.AsType[obstacle](err); ok {
		return []dialect.Advice{{Kind: dialect.AboutNotify, Text: "notify has no effect, and new rows are found by polling alone: " + string(why)}}
	}
	return nil
}
