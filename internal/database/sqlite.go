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
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const busyTimeout = 5 * time.Second

// parseFile returns the absolute path of the file that a SQLite URL names, and its options.
func parseFile(scheme, rest, dir string) (path string, params []param, err error) {
	path, query := cutOptions(rest)
	if params, err = parseQuery(query); err != nil {
		return "", nil, errors.New("the options after ? in the SQLite URL are malformed: write name=value&name=value")
	}
	// JDBC and SQLAlchemy can wrap one of SQLite's own URIs.
	if uri, ok := strings.CutPrefix(strings.TrimPrefix(path, "///"), "file:"); ok {
		scheme, path = "file", uri
	}
	path, slashes := strings.CutPrefix(path, "//")
	if strings.Trim(path, "/") == "" {
		return "", nil, errors.New("the URL names no file: write sqlite:FILE")
	}
	if strings.HasSuffix(path, ":memory:") || slices.Contains(params, param{"mode", "memory"}) {
		return "", nil, errors.New("an in-memory database cannot be shared or survive a restart: name a file, as in sqlite:app.db")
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
			paths = append(paths, resolve(dir, decoded))
		}
		paths = append(paths, resolve(dir, reading))
	}
	path, err = choosePath(paths)
	return path, params, err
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
		return nil, judge(err, explainSQLite)
	}
	params := maps.Clone(u.forDriver)
	params.Set("mode", "rw")
	if opts.Create {
		params.Set("mode", "rwc")
	}
	if !params.Has("_time_format") {
		params.Set("_time_format", "sqlite")
	}
	if !slices.ContainsFunc(shorthands["busy_timeout"], params.Has) {
		params.Set("_busy_timeout", strconv.FormatInt(busyTimeout.Milliseconds(), 10))
	}
	if !setsPragma(params, "synchronous") {
		params.Set("_synchronous", "FULL")
	}
	if opts.Inspect {
		dropPragma(params, "journal_mode")
	}
	path := filepath.ToSlash(u.Path)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: params.Encode()}).String())
	if err != nil {
		return nil, fault{err}
	}

	first := "PRAGMA journal_mode = WAL"
	if opts.Inspect || setsPragma(params, "journal_mode") {
		first = "PRAGMA schema_version"
	}
	if err := execWhenFree(ctx, db, first); err != nil {
		_ = db.Close()
		return nil, judge(err, explainSQLite)
	}
	return db, nil
}

func checkFile(path string, create bool) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return faultf("this is a folder: name the database file inside it")
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case !create:
		return faultf("no such file: correct the path, or give a setup script to create the database")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return faultf("the folder %s does not exist: create it, or correct the path", filepath.Dir(path))
	}
	return nil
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
	switch code := sqliteCode(err); {
	case code == sqlite3.SQLITE_NOTADB:
		return faultf("this file is not a SQLite database: correct the path")
	case code == sqlite3.SQLITE_CANTOPEN, code == sqlite3.SQLITE_READONLY, errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return faultf("%w: this user must be able to write both the file and its folder", err)
	case code == sqlite3.SQLITE_BUSY:
		return errors.New("another process keeps it locked")
	case code == sqlite3.SQLITE_ERROR, code == 0 && !isFault(err) && !errors.As(err, new(*fs.PathError)):
		// SQLite refused a pragma, or the driver refused an option.
		return faultf("an option in the URL is wrong: %w", err)
	}
	return err
}
