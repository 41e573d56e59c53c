package sqltable

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/sqltext"
)

// turn is a lock that is fair and that a context can give up on.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// shared is what the sessions on one *sql.DB have in common.
type shared struct {
	db *sql.DB
	// writer queues this process's transactions for a single writer's lock. It guards the two times.
	writer           turn
	restedAt, freeAt time.Time
	// handler lets one InTx handler at a time ask for that lock, so that the others hold no connection.
	handler turn
	// renewer guards reserved, the connection that handlers cannot take from the renewal of leases.
	renewer  turn
	reserved *sql.Conn

	vacancies vacancies

	sessions map[*store]bool // true once admitted as a running task; guarded by registry
}

var registry = struct {
	sync.Mutex
	byDB map[*sql.DB]*shared
}{byDB: map[*sql.DB]*shared{}}

func join(db *sql.DB, s *store) *shared {
	registry.Lock()
	defer registry.Unlock()
	sh := registry.byDB[db]
	if sh == nil {
		sh = &shared{db: db, writer: make(turn, 1), handler: make(turn, 1), renewer: make(turn, 1), sessions: map[*store]bool{}}
		registry.byDB[db] = sh
	}
	sh.sessions[s] = false
	return sh
}

func (sh *shared) leave(s *store) {
	registry.Lock()
	delete(sh.sessions, s)
	last := len(sh.sessions) == 0
	if last {
		delete(registry.byDB, sh.db)
	}
	registry.Unlock()
	if last && sh.reserved != nil { // no session is left to hold the renewer's turn
		_ = sh.reserved.Close() // it only goes back to the pool
	}
}

// admit refuses a task that would take another's rows, and reserves the connection for leases.
func (sh *shared) admit(ctx context.Context, s *store) error {
	if err := sh.register(s); err != nil {
		return err
	}
	if sh.db.Stats().MaxOpenConnections == 1 {
		s.log.Warn("the database allows one connection, so a handler that holds it keeps leases from being renewed; allow at least two")
	}
	return sh.withReserved(ctx, func(*sql.Conn) error { return nil })
}

func (sh *shared) register(s *store) error {
	registry.Lock()
	defer registry.Unlock()
	for other, running := range sh.sessions {
		if !running || other.task == s.task {
			continue
		}
		conflict := func(field, problem string) error {
			return &lastcall.ConfigError{Field: field, Problem: fmt.Sprintf("task %q %s", other.task, problem)}
		}
		switch {
		case other.side == s.side:
			return conflict("SideTable", "uses "+s.side+" too; give each task its own")
		case other.table != s.table:
		case other.cfg.Delete || s.cfg.Delete:
			return conflict("Delete", "works on "+s.table+" too, and one would delete rows that the other still needs; give each task its own mark")
		case other.pending == s.pending:
			return conflict("Pending", "has the same condition on "+s.table+", so each would take rows from the other; give each task its own mark")
		default:
			if name := cmp.Or(s.fingerprintSetBy(other.layout), other.fingerprintSetBy(s.layout)); name != "" {
				return conflict("Columns", "works on "+s.table+" too, and the mark of one sets "+name+", which the other takes for an edit and would send again; "+
					"leave it out of the delivered columns and the version, or list it as Unwatched")
			}
		}
	}
	sh.sessions[s] = true
	return nil
}

// fingerprintSetBy returns a column of this task's fingerprint that another task's clauses set, or "".
func (l *layout) fingerprintSetBy(other *layout) string {
	for _, name := range slices.Concat(sqltext.Assigned(other.done), sqltext.Assigned(other.failed)) {
		if c := l.rel.column(name); c != nil && (c == l.version || l.rel.reusesKeys && slices.Contains(l.watched, c)) {
			return c.Name
		}
	}
	return ""
}

// withReserved lends the reserved connection, or nil if the pool is too small to spare one.
func (sh *shared) withReserved(ctx context.Context, use func(*sql.Conn) error) (err error) {
	if sh.db.Stats().MaxOpenConnections == 1 {
		return use(nil)
	}
	if err := sh.renewer.take(ctx); err != nil {
		return err
	}
	defer sh.renewer.release()
	if sh.reserved == nil {
		if sh.reserved, err = sh.db.Conn(ctx); err != nil {
			return err
		}
	}
	if err = use(sh.reserved); err != nil && (ctx.Err() != nil || sh.reserved.PingContext(ctx) != nil) {
		go sh.reserved.Close() //nolint:errcheck // it is broken, and may even block
		sh.reserved = nil
	}
	return err
}

// takeWriter waits for this process's turn at a single writer's lock. After a long run of
// transactions it leaves the lock free for a moment, since other processes get it only by polling.
func (sh *shared) takeWriter(ctx context.Context) error {
	const run, rest = 100 * time.Millisecond, 2 * time.Millisecond
	if err := sh.writer.take(ctx); err != nil {
		return err
	}
	if now := time.Now(); now.Sub(sh.freeAt) >= rest {
		sh.restedAt = now
	} else if now.Sub(sh.restedAt) > run {
		time.Sleep(rest)
		sh.restedAt = time.Now()
	}
	return nil
}

func (sh *shared) releaseWriter() {
	sh.freeAt = time.Now()
	sh.writer.release()
}
