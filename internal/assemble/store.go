package assemble

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lastcall/lastcall/internal/database"
)

// A purpose says what a connection is for.
type purpose int

const (
	// forRunning is the only purpose that switches a SQLite file to WAL.
	forRunning purpose = iota
	forChecking
	// forMending is for work on dead items, which needs no destination.
	forMending
)

// Bounds on a database's pool, unless its URL sets one. The upper one lets two
// processes share a Postgres with its default of 100 connections.
const (
	minConns = 16
	maxConns = 40
)

// stores holds one store for each database URL in the file.
type stores struct {
	dir    string
	faults *planFaults
	all    []*store
}

// at returns the database at the URL raw, which the file gives at key. It
// returns nil if the URL is missing or at fault.
func (ss *stores) at(key, raw string) *store {
	if s := ss.find(raw); s != nil {
		return s
	}
	if raw == "" {
		return nil
	}
	u, err := database.Parse(raw, ss.dir)
	if err != nil {
		ss.faults.add(key, err)
		return nil
	}
	s := &store{raw: raw, name: u.String(), key: key, url: u}
	ss.all = append(ss.all, s)
	return s
}

func (ss *stores) find(raw string) *store {
	for _, s := range ss.all {
		if s.raw == raw {
			return s
		}
	}
	return nil
}

// borrow makes each store use the pool that running has open for the same URL. Call it before any is opened.
func (ss *stores) borrow(running *stores) {
	for _, s := range ss.all {
		s.db = running.find(s.raw).pool()
	}
}

// grow makes room in the borrowed pools whose tasks could now use more connections.
func (ss *stores) grow(ctx context.Context, lender *stores) {
	for _, s := range ss.all {
		if db, before := s.pool(), lender.find(s.raw); db != nil && db == before.pool() && s.size() > before.size() {
			s.url.GrowPool(ctx, db, s.size())
		}
	}
}

// without returns the stores whose pool other does not share.
func (ss *stores) without(other *stores) *stores {
	shared := func(s *store) bool { return s.pool() == other.find(s.raw).pool() }
	return &stores{all: slices.DeleteFunc(slices.Clone(ss.all), shared)}
}

func (ss *stores) advice() (advice []string) {
	for _, s := range ss.all {
		advice = append(advice, s.advice()...)
	}
	return advice
}

func (ss *stores) close() error {
	var errs []error
	for _, s := range ss.all {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}

// A store is one database, shared by the tasks that name its URL.
type store struct {
	raw   string
	name  string // The URL without its password.
	key   string // Where the file first names it.
	url   *database.URL
	conns int // How many connections its tasks could use at once.

	mu  sync.Mutex // It guards all below.
	db  *sql.DB
	err error
	// shortage says that the server has fewer connections free than the tasks could use.
	shortage string
}

func (s *store) size() int { return min(max(s.conns, minConns), maxConns) }

// pool returns the pool if there is a store and it is open.
func (s *store) pool() *sql.DB {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db
}

// open connects once. Until close, every caller gets that pool or that error,
// so that many tasks do not each wait for a server that is away.
func (s *store) open(ctx context.Context, why purpose) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil || s.err != nil {
		return s.db, s.err
	}
	s.db, s.err = s.url.Open(ctx, database.Options{Inspect: why != forRunning, Conns: s.size()})
	if s.err != nil {
		return nil, s.err
	}
	s.shortage = ""
	free, shrunk := s.url.FitPool(ctx, s.db)
	if size := s.db.Stats().MaxOpenConnections; shrunk && size < s.conns {
		s.shortage = fmt.Sprintf("%s has only %d connections free, so lastcall uses %d, and its tasks may wait for each other: "+
			"raise the server's max_connections or the account's limit, or size the pool with ?connection_limit=N", s.name, free, size)
	}
	return s.db, nil
}

// advice returns what open found that works but should be mended.
func (s *store) advice() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shortage == "" {
		return nil
	}
	return []string{s.shortage}
}

func (s *store) close() error {
	s.mu.Lock()
	db := s.db
	s.db, s.err = nil, nil
	s.mu.Unlock()
	if db == nil {
		return nil
	}
	return db.Close()
}
