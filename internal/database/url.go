package database

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a family of databases.
type Kind string

// The supported families. MySQL includes MariaDB.
const (
	SQLite   Kind = "sqlite"
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
)

var schemes = map[string]Kind{
	"sqlite": SQLite, "sqlite3": SQLite, "file": SQLite,
	"postgres": Postgres, "postgresql": Postgres, "pgsql": Postgres, "postgis": Postgres,
	"mysql": MySQL, "mysql2": MySQL, "mariadb": MySQL, "trilogy": MySQL,
}

var (
	// The scheme, less JDBC's prefix and SQLAlchemy's "+driver".
	schemePattern = regexp.MustCompile(`(?i)^(?:jdbc:)?([a-z][a-z0-9]+)(?:\+\w+)?:`)

	errForm = errors.New("not a supported database URL: write sqlite:FILE, " +
		"postgres://USER:PASSWORD@HOST/DATABASE or mysql://USER:PASSWORD@HOST/DATABASE")
	errEscape = errors.New("the database URL is malformed: " +
		"in a password, write / as %2F, ? as %3F, & as %26, @ as %40 and % as %25")
)

// URL is a parsed database URL. Printing one shows no secret.
type URL struct {
	Kind Kind
	// Path is the absolute path of a SQLite file.
	Path string

	dir            string
	user, password string
	host           string // may be a list
	name           string
	params         url.Values
	conns          int
}

// Parse reads a database URL without connecting. Relative paths start at dir.
func Parse(raw, dir string) (*URL, error) {
	raw = strings.TrimSpace(raw)
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	scheme, rest := "", raw
	if m := schemePattern.FindStringSubmatch(raw); m != nil {
		scheme, rest = strings.ToLower(m[1]), raw[len(m[0]):]
	} else if slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, filepath.Ext(raw)) {
		scheme = "sqlite"
	}

	u := &URL{Kind: schemes[scheme], dir: dir}
	switch u.Kind {
	case SQLite:
		err = u.parseFile(scheme, rest)
	case Postgres, MySQL:
		err = u.parseServer(rest)
	default:
		err = errForm
	}
	if err != nil {
		return nil, err
	}
	if limit := u.take("connection_limit", "pool_max_conns", "pool"); limit != "" {
		if u.conns, err = strconv.Atoi(limit); err != nil || u.conns < 1 {
			return nil, errors.New("the connection limit in the database URL must be a whole number above 0")
		}
	}
	return u, nil
}

// parseServer splits by hand because net/url refuses lists of hosts, and
// quotes the password in its errors.
func (u *URL) parseServer(rest string) error {
	rest, ok := strings.CutPrefix(rest, "//")
	if !ok {
		return errForm
	}
	rest, query, _ := strings.Cut(rest, "?")
	authority, name, hasName := strings.Cut(rest, "/")
	// An unescaped / or ? in a password moves part of it to a field that is shown.
	if strings.Contains(name, "@") || !hasName && strings.Contains(query, "@") {
		return errEscape
	}
	u.host, u.name = authority, name
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		u.user, u.password, _ = strings.Cut(authority[:at], ":")
		u.host = authority[at+1:]
	}
	var err error
	for _, field := range []*string{&u.user, &u.password, &u.name} {
		if *field, err = url.PathUnescape(*field); err != nil {
			return errEscape
		}
	}
	if strings.Contains(u.host+u.name, ";") {
		return errors.New("options in a database URL follow a ? and are joined by &")
	}
	if u.params, err = url.ParseQuery(query); err != nil {
		return errEscape
	}
	for key := range u.params {
		if !paramPattern.MatchString(key) {
			return errEscape
		}
	}
	for key, field := range map[string]*string{"user": &u.user, "password": &u.password, "dbname": &u.name} {
		if v := u.take(key); v != "" {
			*field = v
		}
	}
	if u.Kind == MySQL && u.name == "" {
		return errors.New("the URL names no database: write mysql://USER:PASSWORD@HOST/DATABASE")
	}
	return nil
}

var paramPattern = regexp.MustCompile(`^[\w.-]+$`)

// take removes the named parameters and returns the last that had a value.
func (u *URL) take(names ...string) string { return take(u.params, names...) }

func take(params url.Values, names ...string) (value string) {
	for _, name := range names {
		if v := params.Get(name); v != "" {
			value = v
		}
		params.Del(name)
	}
	return value
}

// resolve makes a path from the URL absolute.
func (u *URL) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(u.dir, path)
}

// String names the database, without its password or options.
func (u *URL) String() string {
	if u.Kind == SQLite {
		return "sqlite:" + u.Path
	}
	user := ""
	if u.user != "" {
		user = u.user + "@"
	}
	return fmt.Sprintf("%s://%s%s/%s", u.Kind, user, u.host, u.name)
}

// GoString keeps the password out of %#v.
func (u *URL) GoString() string { return u.String() }

// Redact returns a form of any database URL, valid or not, that is safe to show.
func Redact(raw string) string {
	u, err := Parse(raw, "")
	switch {
	case err != nil:
		return "(invalid database URL)"
	case u.Kind == SQLite:
		path, _ := cutOptions(strings.TrimSpace(raw))
		return path
	}
	return u.String()
}

// isJDBCOption tells the tuning knobs of Java drivers, which mean nothing
// here, from server settings, which are lower case.
func isJDBCOption(name string) bool { return name != strings.ToLower(name) }

// HasSecret reports whether the URL holds a password, its own or a key file's.
func (u *URL) HasSecret() bool {
	for name := range u.params {
		if name = strings.ToLower(name); strings.Contains(name, "pass") || strings.Contains(name, "pwd") {
			return true
		}
	}
	return u.password != ""
}
