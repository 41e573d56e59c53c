package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const busyTimeout = 5 * time.Second

func (u *URL) parseFile(scheme, rest string) error {
	path, query := cutOptions(rest)
	var err error
	if u.params, err = url.ParseQuery(query); err != nil {
		return errors.New("the options after ? in the SQLite URL are malformed: write name=value&name=value")
	}
	path, slashes := strings.CutPrefix(path, "//")
	if strings.Trim(path, "/") == "" {
		return errors.New("the URL names no file: write sqlite:FILE")
	}
	if strings.HasSuffix(path, ":memory:") || u.params.Get("mode") == "memory" {
		return errors.New("an in-memory database cannot be shared or survive a restart: name a file, as in sqlite:app.db")
	}

	readings := []string{path}
	if relative, ok := strings.CutPrefix(path, "/"); ok {
		switch {
		case filepath.VolumeName(relative) != "" && !strings.HasPrefix(relative, "/"): // file:///C:/app.db
			readings = []string{relative}
		case slashes && scheme != "file":
			// sqlite:///app.db is relative to SQLAlchemy and Django, absolute to Rails.
			readings = []string{relative, path}
		}
	}
	var paths []string
	for _, reading := range readings {
		if decoded, err := url.PathUnescape(reading); err == nil && (slashes || scheme == "file") {
			paths = append(paths, u.resolve(decoded))
		}
		paths = append(paths, u.resolve(reading))
	}
	u.Path, err = choosePath(paths)
	return err
}

// cutOptions splits off "?name=value", leaving alone a ? that is part of a path.
func cutOptions(s string) (path, query string) {
	if i := strings.LastIndexByte(s, '?'); i >= 0 && strings.Contains(s[i:], "=") {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// choosePath picks the reading of a URL that names a file, or else the first
// whose folder exists.
func choosePath(paths []string) (string, error) {
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	found := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(p string) bool { return !exists(p) })
	switch {
	case len(found) > 1:
		return "", fmt.Errorf("the URL could mean %s or %s, and both exist: write sqlite: followed by the one you mean", found[0], found[1])
	case len(found) == 1:
		return found[0], nil
	}
	return paths[max(0, slices.IndexFunc(paths, func(p string) bool { return exists(filepath.Dir(p)) }))], nil
}

func (u *URL) openSQLite(ctx context.Context, opts Options) (*sql.DB, error) {
	if err := checkFile(u.Path, opts.Create); err != nil {
		return nil, err
	}
	params := maps.Clone(u.params)
	params.Del("cache") // a shared cache fails with LOCKED, which no timeout covers
	params.Set("mode", "rw")
	if opts.Create {
		params.Set("mode", "rwc")
	}
	if !params.Has("_time_format") {
		params.Set("_time_format", "sqlite")
	}
	if !params.Has("_busy_timeout") {
		params.Set("_busy_timeout", strconv.FormatInt(busyTimeout.Milliseconds(), 10))
	}
	if !setsPragma(params, "synchronous", "_synchronous", "_sync") {
		params.Set("_synchronous", "FULL")
	}
	path := filepath.ToSlash(u.Path)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: params.Encode()}).String())
	if err != nil {
		return nil, err
	}

	first := "PRAGMA journal_mode = WAL"
	if opts.Inspect || setsPragma(params, "journal_mode", "_journal_mode", "_journal") {
		first = "PRAGMA schema_version"
	}
	if err := execWhenFree(ctx, db, first); err != nil {
		_ = db.Close()
		return nil, explainSQLite(err)
	}
	return db, nil
}

func checkFile(path string, create bool) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return errors.New("this is a folder: name the database file inside it")
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case !create:
		return errors.New("no such file: correct the path, or give a setup script to create the database")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the folder %s does not exist: create it, or correct the path", filepath.Dir(path))
	}
	return nil
}

func setsPragma(params url.Values, pragma string, shorthands ...string) bool {
	return slices.ContainsFunc(shorthands, params.Has) ||
		slices.ContainsFunc(params["_pragma"], func(p string) bool { return strings.HasPrefix(strings.ToLower(p), pragma) })
}

// execWhenFree retries BUSY, which a change of journal mode can return without
// waiting for the busy timeout.
func execWhenFree(ctx context.Context, db *sql.DB, statement string) error {
	deadline := time.Now().Add(3 * connectTimeout)
	for {
		_, err := db.ExecContext(ctx, statement)
		if sqliteCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func explainSQLite(err error) error {
	switch sqliteCode(err) {
	case sqlite3.SQLITE_NOTADB:
		return errors.New("this file is not a SQLite database: correct the path")
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		return fmt.Errorf("%w: this user must be able to write both the file and its folder", err)
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("%w: another process keeps it locked", ErrUnreachable)
	}
	return err
}
