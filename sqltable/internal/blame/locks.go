package blame

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
)

const (
	// lockLasts is how long rows are taken to be locked after they were last seen so. It is well above the pause between two looks.
	lockLasts = 3 * time.Second
	// A lock that has lasted holderAfter is worth asking who holds it, and then once in each holderEvery.
	holderAfter = time.Second
	holderEvery = 5 * time.Second
)

// Locks keeps track of rows that someone else has locked. It is safe for concurrent use.
type Locks struct {
	DB    *conn.DB
	Board *trouble.Board
	Log   *slog.Logger

	// HandlersMark says that handlers complete their own rows. A locked row is then not delivered:
	// its handler would have to wait for the lock, or be run again.
	HandlersMark atomic.Bool

	mu                     sync.Mutex
	since, lastSeen, asked time.Time
	holder                 string
	warned                 bool
}

// Find returns the keys of those rows that someone else has locked, and reports them.
func (l *Locks) Find(ctx context.Context, table *rows.Reader, keys []key.Key) (locked []key.Key, err error) {
	err = l.DB.Write(ctx, conn.Options{Job: "look for locked rows"}, func(ctx context.Context, tx client.Querier) (err error) {
		locked, err = table.Locked(ctx, tx, keys)
		return err
	})
	if err == nil && len(locked) > 0 && table.Schema().Relation.RowSecurity != nil {
		locked, err = l.unlessHidden(ctx, table, locked)
	}
	if err == nil && len(locked) > 0 {
		l.report(ctx, table.Schema(), locked[0])
	}
	return locked, err
}

// unlessHidden tells rows that are locked from rows that a policy hides from every locking read. Only the first make one fail.
func (l *Locks) unlessHidden(ctx context.Context, table *rows.Reader, keys []key.Key) ([]key.Key, error) {
	err := l.DB.Write(ctx, conn.Options{Job: "look for locked rows", Impatient: true}, func(ctx context.Context, tx client.Querier) error {
		_, err := table.Pending(ctx, tx, keys, rows.ForMarkNow)
		return err
	})
	if err != nil && l.DB.Classify(err) == dialect.Conflict {
		return keys, nil
	}
	return nil, err
}

func (l *Locks) report(ctx context.Context, s *schema.Schema, k key.Key) {
	if l.holderIsDue() {
		l.askHolder(ctx, s, k)
	}
	l.mu.Lock()
	holder := cmp.Or(l.holder, "another transaction")
	l.mu.Unlock()
	detail := fmt.Sprintf("row %v is locked by %s", k, holder)
	l.Board.Report(trouble.RowLocks, stall.Lock, detail, lockLasts)
}

func (l *Locks) holderIsDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.lastSeen) > lockLasts {
		l.since, l.holder, l.warned = now, "", false
	}
	l.lastSeen = now
	due := now.Sub(l.since) >= holderAfter && now.Sub(l.asked) >= holderEvery
	if due {
		l.asked = now
	}
	return due
}

func (l *Locks) askHolder(ctx context.Context, s *schema.Schema, k key.Key) {
	var holder string
	// If the database does not tell, the holder stays unnamed.
	_ = l.DB.Direct(ctx, conn.Options{Job: "ask who holds a lock"}, func(ctx context.Context, q client.Querier) (err error) {
		st := s.Statement()
		row := st.In(s.Table.KeyRefs, []key.Key{k})
		holder, err = s.Dialect.Observer.RowLockHolder(ctx, q, s.Table.Name, row, st.Args())
		return err
	})
	l.mu.Lock()
	warn := !l.warned
	l.holder, l.warned = holder, true
	l.mu.Unlock()
	if warn {
		l.Log.Warn("a row cannot be marked while another transaction holds its lock", "item", k.String(), "holder", cmp.Or(holder, "unknown"))
	}
}
