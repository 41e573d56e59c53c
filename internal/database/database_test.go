package database_test

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/testenv"
)

func open(t *testing.T, raw string, opts database.Options) *sql.DB {
	t.Helper()
	db, err := database.Open(t.Context(), raw, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func expect(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	var got string
	if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
		t.Errorf("%s gave %q, %v; want %q", query, got, err, want)
	}
}

func refused(t *testing.T, raw, want string) error {
	t.Helper()
	_, err := database.Open(t.Context(), raw, database.Options{})
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line with %q and no password", err, want)
	}
	if errors.Is(err, lastcall.ErrConfig) == errors.Is(err, database.ErrUnreachable) {
		t.Errorf("%v must be either a fault or an outage", err)
	}
	return err
}

func TestSQLiteIsDurableByDefault(t *testing.T) {
	dir := t.TempDir()
	db := open(t, "sqlite:100% #1 é.db", database.Options{Dir: dir, Create: true})
	expect(t, db, "PRAGMA journal_mode", "wal")
	expect(t, db, "PRAGMA synchronous", "2")
	expect(t, db, "PRAGMA busy_timeout", "5000")
	if _, err := os.Stat(filepath.Join(dir, "100% #1 é.db")); err != nil {
		t.Error(err)
	}

	db = open(t, "sqlite:b.db?_pragma=journal_mode(TRUNCATE)&_pragma=synchronous(1)&_pragma=busy_timeout(7)", database.Options{Dir: dir, Create: true})
	expect(t, db, "PRAGMA journal_mode", "truncate")
	expect(t, db, "PRAGMA synchronous", "1")
	expect(t, db, "PRAGMA busy_timeout", "7")
	expect(t, open(t, "sqlite:b.db", database.Options{Dir: dir, Inspect: true}), "PRAGMA journal_mode", "delete")
}

func TestMistypedSQLitePathCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	_ = refused(t, "sqlite:"+filepath.Join(dir, "typo.db"), "no such file")
	_ = refused(t, "sqlite:"+dir, "is a folder")
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
	notes := filepath.Join(dir, "notes.db")
	if err := os.WriteFile(notes, []byte(strings.Repeat("not a database\n", 50)), 0o600); err != nil {
		t.Fatal(err)
	}
	_ = refused(t, notes, "not a SQLite database")
}

func TestScriptsStartedTogetherAllSucceed(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		raw := db.Pick("sqlite:new.db", db.URL, db.URL)
		u, err := database.Parse(raw, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		var starts errgroup.Group
		for range 5 {
			starts.Go(func() error {
				return u.RunScript(t.Context(), "-- notes\r\nCREATE TABLE IF NOT EXISTS notes (body TEXT);\r\nINSERT INTO notes VALUES ('a;?');\r\n-- end\r\n")
			})
		}
		if err := errors.Join(starts.Wait(), u.RunScript(t.Context(), "-- nothing yet\n"), u.RunScript(t.Context(), "")); err != nil {
			t.Fatal(err)
		}
		expect(t, open(t, u.String(), database.Options{}), "SELECT count(*) FROM notes WHERE body = 'a;?'", "5")
		if err := u.RunScript(t.Context(), "SELECT 1; SELECT * FROM absent"); err == nil || !strings.Contains(err.Error(), "absent") {
			t.Errorf("a fault in a later statement gave %v", err)
		}
	})
}

func TestServerRefusalsNameTheFix(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		user := testenv.Name()
		db.MustExec(db.Pick("", "CREATE USER "+user+" PASSWORD 'hunter2'", "CREATE USER "+user+" IDENTIFIED BY 'hunter2'"))
		t.Cleanup(func() { db.MustExec("DROP USER " + user) })
		u, _ := url.Parse(db.URL)

		if err := refused(t, strings.Replace(db.URL, db.Name, "absent", 1), `"absent" does not exist`); errors.Is(err, database.ErrUnreachable) {
			t.Error("an unknown database counts as an outage")
		}
		if db.Kind == testenv.Postgres {
			db.MustExec("REVOKE CONNECT ON DATABASE " + db.Name + " FROM PUBLIC")
		} else { // a trusting Postgres accepts any password; e2e/recipes covers it
			u.User = url.UserPassword(user, "hunter2x")
			_ = refused(t, u.String(), "refused the password")
		}
		u.User = url.UserPassword(user, "hunter2")
		_ = refused(t, u.String(), "run: GRANT")

		u.Host = testenv.FreeAddr(t)
		if err := refused(t, u.String(), u.Host); !errors.Is(err, database.ErrUnreachable) {
			t.Errorf("a closed port gave %v", err)
		}
	}, testenv.Postgres, testenv.MySQL)
}

func TestTimesComeBackAsTimes(t *testing.T) {
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE events (at " + db.Pick("DATETIME", "TIMESTAMPTZ", "DATETIME") + ")")
		pool := open(t, db.URL, database.Options{})
		want := time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)
		if _, err := pool.Exec(db.Bind("INSERT INTO events VALUES (?)"), want); err != nil {
			t.Fatal(err)
		}
		var got time.Time
		if err := pool.QueryRow("SELECT at FROM events").Scan(&got); err != nil || !got.Equal(want) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestPostgresSchemaAndPoolSizeComeFromTheURL(t *testing.T) {
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec(`CREATE SCHEMA "Sales"`)
	u, _ := url.Parse(db.URL)
	u.RawQuery += "&schema=Sales&connection_limit=3"
	pool := open(t, u.String(), database.Options{Conns: 20})
	expect(t, pool, "SELECT current_schema()", "Sales")
	if got := pool.Stats().MaxOpenConnections; got != 3 {
		t.Errorf("the pool holds %d connections", got)
	}
}

func TestMySQLVariablesAreSetAsValues(t *testing.T) {
	db := testenv.NewDB(t, testenv.MySQL)
	for _, c := range []struct{ option, want string }{
		{"time_zone=%2B00:00", "+00:00"},
		{"time_zone=+02:00", "+02:00"},
		{"time_zone=-03:00", "-03:00"},
		{"time_zone=%27%2B01:00%27", "+01:00"},
		{"sql_mode=STRICT_TRANS_TABLES,NO_ZERO_DATE", "STRICT_TRANS_TABLES,NO_ZERO_DATE"},
		{"sql_mode=CONCAT('NO_ZERO','_DATE')", "NO_ZERO_DATE"},
		{"sql_mode=", ""},
		{"wait_timeout=77", "77"},
		{"sql_safe_updates=ON", "1"},
	} {
		name, _, _ := strings.Cut(c.option, "=")
		expect(t, open(t, db.URL+"?"+c.option, database.Options{}), "SELECT @@"+name, c.want)
	}
	_ = refused(t, db.URL+"?time_zone='%2B00:00',wait_timeout=5", "refused a setting")
}

func TestSQLitePragmasUnderTheirOwnNames(t *testing.T) {
	dir := t.TempDir()
	db := open(t, "jdbc:sqlite:app.db?foreign_keys=on&journal_mode=DELETE&busy_timeout=9&recursive_triggers=true&date_class=TEXT", database.Options{Dir: dir, Create: true})
	for pragma, want := range map[string]string{"foreign_keys": "1", "journal_mode": "delete", "busy_timeout": "9", "recursive_triggers": "1"} {
		expect(t, db, "PRAGMA "+pragma, want)
	}
	expect(t, open(t, "sqlite:app.db?journal_mode=WAL", database.Options{Dir: dir, Inspect: true}), "PRAGMA journal_mode", "delete")
	_ = refused(t, "sqlite:"+filepath.Join(dir, "app.db")+"?foreign_keys=maybe", "foreign_keys")

	if _, err := db.Exec(`CREATE TABLE mail (id INTEGER PRIMARY KEY);
		CREATE TABLE parts (mail REFERENCES Mail ON DELETE CASCADE); CREATE TABLE notes (mail REFERENCES mail)`); err != nil {
		t.Fatal(err)
	}
	for pool, want := range map[*sql.DB]string{db: "", open(t, "sqlite:app.db", database.Options{Dir: dir, Inspect: true}): "parts"} {
		if got, err := database.SkippedCascades(t.Context(), pool, "mail"); err != nil || strings.Join(got, " ") != want {
			t.Errorf("the skipped cascades are %q, %v; want %q", got, err, want)
		}
	}
}
