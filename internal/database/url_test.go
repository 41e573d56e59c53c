package database

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, raw, dir string) *URL {
	t.Helper()
	u, err := Parse(raw, dir)
	if err != nil {
		t.Fatalf("Parse(%q): %v", raw, err)
	}
	return u
}

func TestPostgresURLsOfOtherClients(t *testing.T) {
	for raw, wantSchema := range map[string]string{
		"postgres://app:p%40ss%20+w@db:5433/shop":                                                                 "",
		" postgresql://app:p@ss%20+w@db:5433/shop ":                                                               "",
		"postgresql+psycopg://app:p%40ss%20+w@db:5433,spare:5432/shop?keepalives=1":                               "",
		"postgresql://app:p%40ss%20+w@db:5433/shop?schema=Sales&pgbouncer=true&connection_limit=5":                `"Sales"`,
		"jdbc:postgresql://db:5433/shop?user=app&password=p@ss+%2Bw&currentSchema=a,b&reWriteBatchedInserts=true": "a,b",
	} {
		cfg, schema, err := mustParse(t, raw, "").postgresConfig()
		if err != nil {
			t.Fatalf("%s: %v", raw, err)
		}
		got := fmt.Sprintln(cfg.User, cfg.Password, cfg.Host, cfg.Port, cfg.Database, cfg.RuntimeParams)
		if want := "app p@ss +w db 5433 shop map[application_name:lastcall]\n"; got != want || schema != wantSchema {
			t.Errorf("%s\ngave %s in schema %q", raw, got, schema)
		}
	}
}

func TestMySQLURLsOfOtherClients(t *testing.T) {
	for raw, wantTLS := range map[string]string{
		"mysql://app:s%2Fc@db/shop":                                                           "preferred",
		"mysql://app:s%2Fc@tcp(db:3306)/shop?tls=true&parseTime=false":                        "true",
		"mysql2://app:s%2Fc@db/shop?encoding=utf8&pool=5&timeout=5000":                        "preferred",
		"mysql+pymysql://app:s%2Fc@db/shop?charset=latin1&ssl-mode=REQUIRED":                  "skip-verify",
		"jdbc:mariadb://db:3306/shop?user=app&password=s/c&sslMode=verify-full":               "true",
		"jdbc:mysql://db/shop?user=app&password=s/c&useSSL=false&useUnicode=true":             "false",
		"jdbc:mysql://db/shop?user=app&password=s/c&useSSL=true&requireSSL=false":             "preferred",
		"jdbc:mysql://db/shop?user=app&password=s/c&requireSSL=false&autocommit=0":            "preferred",
		"jdbc:mysql://db/shop?user=app&password=s/c&requireSSL=true":                          "skip-verify",
		"mysql://app:s%2Fc@db/shop?useSSL=true&requireSSL=false&verifyServerCertificate=true": "true",
	} {
		cfg, err := mustParse(t, raw, "").mysqlConfig()
		if err != nil {
			t.Fatalf("%s: %v", raw, err)
		}
		got := fmt.Sprintln(cfg.User, cfg.Passwd, cfg.Addr, cfg.DBName, cfg.ParseTime, cfg.Params, cfg.TLSConfig)
		if want := "app s/c db:3306 shop true map[autocommit:1] " + wantTLS + "\n"; got != want {
			t.Errorf("%s\ngave %s", raw, got)
		}
	}
}

func TestJavaTimeZones(t *testing.T) {
	for zone, want := range map[string]string{"GMT%2B8": "+08:00", "UTC-03:30": "-03:30", "%2B0545": "+05:45", "Asia/Tokyo": "+09:00", "UTC": "+00:00"} {
		cfg, err := mustParse(t, "jdbc:mysql://db/shop?serverTimezone="+zone, "").mysqlConfig()
		if err != nil {
			t.Fatalf("%s: %v", zone, err)
		}
		if got := time.Now().In(cfg.Loc).Format("-07:00"); got != want {
			t.Errorf("%s is %s, want %s", zone, got, want)
		}
	}
}

func TestSQLitePaths(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my café")
	if err := os.Mkdir(dir, 0o750); err != nil {
		t.Fatal(err)
	}
	want := filepath.Join(dir, "app.db")
	abs := strings.TrimPrefix(filepath.ToSlash(want), "/")
	for _, raw := range []string{
		"app.db", want, "sqlite:app.db", "sqlite3:./app.db", "sqlite://app.db", "sqlite:///app.db", "sqlite+aiosqlite:///app.db",
		"sqlite:" + want, "sqlite:///" + abs, "sqlite:///" + want, "jdbc:sqlite:app.db", "file:./app.db?connection_limit=1",
		"file:///" + strings.ReplaceAll(abs, " ", "%20"),
	} {
		if got := mustParse(t, raw, dir).Path; got != want {
			t.Errorf("%s means %s", raw, got)
		}
	}
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	for raw, want := range map[string]string{
		"":                                      "sqlite:FILE",
		"oracle://app:hunter2@db/shop":          "sqlite:FILE",
		"app:hunter2@tcp(db)/shop":              "sqlite:FILE",
		"host=db password=hunter2":              "sqlite:FILE",
		"postgres://app:12/hunter2@db/shop":     "%2F",
		"postgres://app:hunter2?x@db/shop":      "%3F",
		"postgres://app:hunter2%@db/shop":       "%25",
		"jdbc:mysql://db/shop;password=hunter2": "joined by &",
		"mysql://app:hunter2@db":                "names no database",
		"mysql://app:hunter2@db/shop?pool=many": "whole number",
		"sqlite::memory:":                       "in-memory",
		"sqlite://":                             "names no file",
	} {
		_, err := Parse(raw, "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+Redact(raw), "hunter2") {
			t.Errorf("%s: got %v, want it to mention %s", raw, err, want)
		}
	}
}

func FuzzPasswordIsNeverShown(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "?", "#", "%", ":", "@x/", "?a=", " "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		if strings.Contains(middle, "/") && strings.Contains(middle, "?") {
			t.Skip("may spell a whole valid URL, ending in an option")
		}
		for _, scheme := range []string{"postgres", "mysql"} {
			raw := scheme + "://app:hunter2" + middle + "hunter2@db:x/shop?sslmode=nonsense"
			u, err := Parse(raw, "")
			shown := fmt.Sprint(Redact(raw), err)
			if err == nil {
				_, _, pgErr := u.postgresConfig()
				_, myErr := u.mysqlConfig()
				shown += fmt.Sprintf("%v %+v %#v %v %v", u, u, u, pgErr, myErr)
			}
			if strings.Contains(shown, "hunter2") {
				t.Errorf("%s is shown as %s", raw, shown)
			}
		}
	})
}
