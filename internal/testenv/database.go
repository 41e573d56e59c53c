package testenv

import (
	"context"
	"database/sql"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	_ "modernc.org/sqlite"             // registers "sqlite"
)

// Kind is a kind of database.
type Kind string

// The databases that lastcall supports. MySQL stands for MariaDB too.
const (
	SQLite   Kind = "sqlite"
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
)

// Kinds lists every [Kind].
var Kinds = []Kind{SQLite, Postgres, MySQL}

// DB is an empty database that belongs to one test and is dropped when it ends.
type DB struct {
	*sql.DB
	Kind   Kind
	Name   string // the database's name, or the file's path
	URL    string // for the database key of a config file
	Driver string // for sql.Open
	DSN    string // for sql.Open

	t testing.TB
}

// EachDB runs test as a parallel subtest on a fresh database of each of kinds,
// or of every kind if none is given.
func EachDB(t *testing.T, test func(t *testing.T, db *DB), kinds ...Kind) {
	t.Helper()
	if len(kinds) == 0 {
		kinds = Kinds
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, NewDB(t, kind))
		})
	}
}

// NewDB creates a database: a file in WAL mode for SQLite, and otherwise a
// database on the server that tests share.
func NewDB(t testing.TB, kind Kind) *DB {
	t.Helper()
	return newDB(t, kind, "")
}

// NewEncodedDB creates a Postgres database that keeps its text in an encoding such as LATIN1.
func NewEncodedDB(t testing.TB, encoding string) *DB {
	t.Helper()
	return newDB(t, Postgres, " TEMPLATE template0 LOCALE 'C' ENCODING '"+encoding+"'")
}

func newDB(t testing.TB, kind Kind, options string) *DB {
	t.Helper()
	var server *url.URL
	switch kind {
	case SQLite:
		path := filepath.Join(t.TempDir(), "test.db")
		dsn := path + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)"
		db := open(t, &DB{Kind: SQLite, Name: path, URL: "sqlite:" + path, Driver: "sqlite", DSN: dsn})
		db.MustExec("SELECT 1") // creates the file
		return db
	case Postgres:
		server = serverURL(t, "LASTCALL_TEST_POSTGRES", "postgres://postgres@127.0.0.1:5432/postgres?sslmode=disable")
	case MySQL:
		server = serverURL(t, "LASTCALL_TEST_MYSQL", "mysql://root@127.0.0.1:3306/")
	default:
		t.Fatalf("unknown kind of database %q", kind)
	}

	admin := Connect(t, kind, server)
	admin.SetMaxIdleConns(0)
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if err := admin.PingContext(ctx); err != nil {
		Missing(t, "no %s server at %s: %v; start one or set LASTCALL_TEST_%s", kind, server.Host, err, strings.ToUpper(string(kind)))
	}
	name := Name()
	admin.MustExec("CREATE DATABASE " + name + options)
	t.Cleanup(func() { admin.drop(name) })
	if kind == Postgres { // no test crashes this server, so its commits need not wait for a busy disk
		admin.MustExec("ALTER DATABASE " + name + " SET synchronous_commit = off")
	}
	own := *server
	own.Path = "/" + name
	return Connect(t, kind, &own)
}

// Connect opens an existing Postgres or MySQL database, such as one behind a
// proxy or on a private server. It is closed, but not dropped, when t ends.
func Connect(t testing.TB, kind Kind, u *url.URL) *DB {
	t.Helper()
	db := &DB{Kind: kind, Name: strings.TrimPrefix(u.Path, "/"), URL: u.String(), Driver: "pgx", DSN: u.String()}
	if kind == MySQL {
		cfg := mysql.NewConfig()
		cfg.Net, cfg.Addr, cfg.DBName, cfg.User = "tcp", u.Host, db.Name, u.User.Username()
		cfg.Passwd, _ = u.User.Password()
		cfg.ParseTime = true
		db.Driver, db.DSN = "mysql", cfg.FormatDSN()
	}
	return open(t, db)
}

// Reopen returns another pool on the same database, which is closed when t ends.
// A test in fake time needs one, since a connection must stay on one side of its bubble.
func (db *DB) Reopen(t testing.TB) *DB {
	t.Helper()
	another := *db
	return open(t, &another)
}

func open(t testing.TB, db *DB) *DB {
	t.Helper()
	pool, err := sql.Open(db.Driver, db.DSN)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	db.DB, db.t = pool, t
	return db
}

// drop removes a database even if a test left connections to it open.
func (db *DB) drop(name string) {
	statement := "DROP DATABASE IF EXISTS " + name
	if db.Kind == Postgres {
		statement += " WITH (FORCE)"
	} else {
		for _, id := range db.Strings("SELECT id FROM information_schema.processlist WHERE db = ?", name) {
			_, _ = db.Exec("KILL " + id) // it may have just ended
		}
	}
	db.MustExec(statement)
}

// Pick returns the one of three texts that suits the database.
func (db *DB) Pick(sqlite, postgres, mysql string) string {
	return map[Kind]string{SQLite: sqlite, Postgres: postgres, MySQL: mysql}[db.Kind]
}

// Serial is the column type of a generated integer primary key that is never reused.
func (db *DB) Serial() string {
	return db.Pick("INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY", "BIGINT AUTO_INCREMENT PRIMARY KEY")
}

// Bind rewrites every ? in query as the database's placeholder.
func (db *DB) Bind(query string) string {
	for n := 1; db.Kind == Postgres && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", "$"+strconv.Itoa(n), 1)
	}
	return query
}

// MustExec runs one statement, with ? for each argument, or fails the test.
func (db *DB) MustExec(query string, args ...any) {
	db.t.Helper()
	if _, err := db.Exec(db.bindArgs(query, args), args...); err != nil {
		db.t.Fatalf("%.300s: %v", query, err)
	}
}

// Int returns the one integer that query selects, or fails the test.
func (db *DB) Int(query string, args ...any) int {
	db.t.Helper()
	var n int
	if err := db.QueryRow(db.bindArgs(query, args), args...).Scan(&n); err != nil {
		db.t.Fatalf("%s: %v", query, err)
	}
	return n
}

// Strings returns the one column that query selects, NULL as "", or fails the test.
func (db *DB) Strings(query string, args ...any) []string {
	db.t.Helper()
	rows, err := db.Query(db.bindArgs(query, args), args...)
	if err != nil {
		db.t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	var values []string
	for rows.Next() {
		var v sql.NullString
		if err := rows.Scan(&v); err != nil {
			db.t.Fatalf("%s: %v", query, err)
		}
		values = append(values, v.String)
	}
	if err := rows.Err(); err != nil {
		db.t.Fatalf("%s: %v", query, err)
	}
	return values
}

// bindArgs leaves the question marks of a query without arguments alone.
func (db *DB) bindArgs(query string, args []any) string {
	if len(args) == 0 {
		return query
	}
	return db.Bind(query)
}
