package assemble

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lastcall/lastcall/internal/database"
)

// A purpose says what a connection is for.
type purpose int

const (
	forRunning purpose = iota // the only one that switches a SQLite file to WAL
	forChecking
	forMending // dead items, which needs no destination
)

// Bounds on a database's pool, unless its URL sets one. The upper one lets two
// processes share a Postgres with its default of 100 connections.
const (
	minConns = 16
	maxConns = 40
)

// A store is one database, shared by the tasks that name its URL.
type store struct {
	raw   string
	name  string // safe to show
	key   string // where the file first names it
	url   *database.URL
	conns int // that its tasks could use at once

	mu sync.Mutex
	db *sql.DB
}

// store returns the database at raw, or nil if the URL is at fault.
func (p *Plan) store(key, raw string) *store {
	for _, s := range p.stores {
		if s.raw == raw {
			return s
		}
	}
	if raw == "" {
		return nil
	}
	u, err := database.Parse(raw, p.file.Dir)
	if err != nil {
		p.add(key, err)
		return nil
	}
	s := &store{raw: raw, name: u.String(), key: key, url: u}
	p.stores = append(p.stores, s)
	return s
}

func (s *store) open(ctx context.Context, why purpose) (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.db == nil {
		s.db, err = s.url.Open(ctx, database.Options{Inspect: why != forRunning, Conns: min(max(s.conns, minConns), maxConns)})
	}
	return s.db, err
}

func (s *store) close() error {
	s.mu.Lock()
	db := s.db
	s.db = nil
	s.mu.Unlock()
	if db == nil {
		return nil
	}
	return db.Close()
}

func (p *Plan) planSetup() {
	p.store("database", p.file.Database) // so that a bad URL is found even if no task uses it
	if p.file.Setup != "" {
		var err error
		p.setup, err = p.file.ReadSetup()
		p.add("setup", err)
	}
}

func (p *Plan) runSetup(ctx context.Context) problems {
	s := p.store("database", p.file.Database)
	if s == nil || p.file.Setup == "" {
		return nil
	}
	// Connect first, so that a bad account is not put down to the script.
	db, err := s.url.Open(ctx, database.Options{Create: true, Inspect: true})
	if err != nil {
		return place(p.file, s.key, err).asAbsences()
	}
	_ = db.Close()
	return p.scriptProblems(s.url.RunScript(ctx, p.setup))
}

func (p *Plan) scriptProblems(err error) problems {
	found := place(p.file, "setup", err).asAbsences()
	for i := range found {
		at := filepath.Base(p.file.Setup)
		if line := scriptLine(p.setup, err); line > 0 {
			at += fmt.Sprintf(":%d", line)
		}
		found[i].Problem = at + ": " + found[i].Problem
	}
	return found
}

// nearText matches the part of a script that SQLite or MySQL quotes in a syntax error.
var nearText = regexp.MustCompile(`(?s)near (?:"(.+)": syntax error|'(.+)' at line \d+)`)

// scriptLine returns the line of script that err is about, or 0 if that is not certain.
func scriptLine(script string, err error) int {
	var before string
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Position > 0 {
		characters := []rune(script)
		before = string(characters[:min(int(e.Position)-1, len(characters))])
	} else if m := nearText.FindStringSubmatch(err.Error()); m != nil && strings.Count(script, m[1]+m[2]) == 1 {
		before, _, _ = strings.Cut(script, m[1]+m[2])
	} else {
		return 0
	}
	return 1 + strings.Count(before, "\n")
}

// rehearseSetup stands a temporary SQLite file, made by setup, in for one that
// does not exist yet. It returns the folder to remove, or "" if it did nothing.
func (p *Plan) rehearseSetup(ctx context.Context) (string, problems) {
	s := p.store("database", p.file.Database)
	if s == nil || p.file.Setup == "" || len(p.faults.At("setup")) > 0 || s.url.Kind != database.SQLite {
		return "", nil
	}
	if _, err := os.Stat(s.url.Path); !errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if _, err := os.Stat(filepath.Dir(s.url.Path)); err != nil {
		return "", nil // run would fail too
	}
	dir, err := os.MkdirTemp("", "lastcall-check-")
	if err != nil {
		return "", p.scriptProblems(err)
	}
	s.url.Path = filepath.Join(dir, filepath.Base(s.url.Path))
	return dir, p.scriptProblems(s.url.RunScript(ctx, p.setup))
}
