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
		"jdbc:aws-wrapper:postgresql://db:5433/shop?user=app&password=p@ss+%2Bw&wrapperPlugins=failover,efm2":     "",
		"postgres://app:p%40ss%20+w@db:5433/shop?sslmode=require&supa=base-pooler.x&load_balance_hosts=random":    "",
		"postgres://app:p%40ss%20+w@db:5433/shop?checkout_timeout=5&schema_search_path=a,b&encoding=unicode":      "a,b",
		"postgresql://app:p%40ss%20+w@db:5433/shop?serverVersion=16&charset=utf8":                                 "",
	} {
		u := mustParse(t, raw, "")
		configs, err := u.postgresConfigs()
		if err != nil {
			t.Fatalf("%s: %v", raw, err)
		}
		cfg := configs[0]
		got := fmt.Sprintln(cfg.User, cfg.Password, cfg.Host, cfg.Port, cfg.Database, cfg.RuntimeParams)
		if want := "app p@ss +w db 5433 shop map[application_name:lastcall]\n"; got != want || u.schema != wantSchema {
			t.Errorf("%s\ngave %s in schema %q", raw, got, u.schema)
		}
	}
}

func TestPostgresHostsEachHaveTheirPortAndPassword(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pass"), []byte("a:*:*:*:one\nb:*:*:*:two\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for raw, want := range map[string]string{
		"postgres://a,b:5433/shop?passfile=pass":                      "a 5432 one, b 5433 two",
		"postgresql+psycopg2://app@/shop?host=a:1&host=b:2":           "a 1, b 2",
		"postgres://db/shop?host=a,b&port=1,2":                        "a 1, b 2",
		"postgres://[::1]:1,[::2]/shop?sslmode=allow":                 "::1 1, ::2 5432",
		"postgres://%2Frun%2Fpg:1/shop":                               "/run/pg 1",
		"postgres://localhost/shop?host=/cloudsql/p:r:i":              "/cloudsql/p:r:i 5432",
		"postgresql+pg8000://app@/shop?unix_sock=/run/pg/.s.PGSQL.77": "/run/pg 77",
		"postgres:///shop?hostaddr=127.0.0.2,127.0.0.3":               "127.0.0.2 5432, 127.0.0.3 5432",
		"jdbc:postgresql:shop":                                        "localhost 5432",
	} {
		configs, err := mustParse(t, raw, dir).postgresConfigs()
		var got []string
		for _, cfg := range configs {
			got = append(got, strings.TrimSpace(fmt.Sprintln(cfg.Host, cfg.Port, cfg.Password)))
		}
		if err != nil || strings.Join(got, ", ") != want || configs[0].Database != "shop" {
			t.Errorf("%s gave %q, %v; want %s", raw, got, err, want)
		}
	}
}

func TestMySQLURLsOfOtherClients(t *testing.T) {
	for raw, wantHosts := range map[string]string{
		"mysql://app:s%2Fc@db/shop":                                                                              "db",
		"mysql://app:s%2Fc@tcp(db:3306)/shop?tls=true&parseTime=false":                                           "db:3306",
		"mysql2://app:s%2Fc@db/shop?encoding=utf8&pool=5&timeout=5000&checkout_timeout=5&strict=false":           "db",
		"mysql+pymysql://app:s%2Fc@db/shop?charset=latin1&read_timeout=5":                                        "db",
		"jdbc:mariadb://db:3306/shop?user=app&password=s/c&pool=true&sessionVariables=a=1;b=2":                   "db:3306",
		"jdbc:mysql://db/shop?user=app&password=s/c&useUnicode=true&autocommit=0&allowPublicKeyRetrieval=true":   "db",
		"jdbc:mysql:aurora://a,b:1/shop?user=app&password=s/c":                                                   "a,b:1",
		"jdbc:aws-wrapper:mysql://[::1]:1/shop?user=app&password=s/c":                                            "[::1]:1",
		"jdbc:mysql:replication://a,b/shop?user=app&password=s/c":                                                "a",
		"jdbc:mysql://app:s%2Fc@(host=a,port=1),(address=b:2)/shop":                                              "a:1,b:2",
		"jdbc:mariadb:replication://app:s%2Fc@address=(host=a)(type=replica),address=(host=b)(type=master)/shop": "b",
	} {
		u := mustParse(t, raw, "")
		cfg, err := u.mysqlConfig()
		if err != nil {
			t.Fatalf("%s: %v", raw, err)
		}
		got := fmt.Sprintln(u, cfg.User, cfg.Passwd, cfg.DBName, cfg.ParseTime, cfg.Params)
		if want := "mysql://app@" + wantHosts + "/shop app s/c shop true map[autocommit:1]\n"; got != want {
			t.Errorf("%s\ngave %s", raw, got)
		}
	}
}

func TestJavaTimeZones(t *testing.T) {
	for zone, want := range map[string]string{"GMT%2B8": "+08:00", "GMT+7": "+07:00", "UTC-03:30": "-03:30", "%2B0545": "+05:45", "Asia/Tokyo": "+09:00", "UTC": "+00:00"} {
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
		"jdbc:sqlite:file:app.db?cache=shared", "sqlite:///file:app.db?uri=true",
		"file:///" + strings.ReplaceAll(abs, " ", "%20"),
	} {
		if got := mustParse(t, raw, dir).Path; got != want {
			t.Errorf("%s means %s", raw, got)
		}
	}
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	for raw, want := range map[string]string{
		"":                                               "sqlite:FILE",
		"oracle://app:hunter2@db/shop":                   "sqlite:FILE",
		"app:hunter2@tcp(db)/shop":                       "sqlite:FILE",
		"host=db password=hunter2":                       "sqlite:FILE",
		"postgres://app:12/hunter2@db/shop":              "%2F",
		"postgres://app:hunter2?x@db/shop":               "%3F",
		"postgres://app:hunter2%@db/shop":                "%25",
		"jdbc:mysql://db/shop;password=hunter2":          "joined by &",
		"mysql://app:hunter2@db":                         "names no database",
		"mysql://app:hunter2@db/shop?pool=many":          "whole number",
		"sqlite::memory:":                                "in-memory",
		"jdbc:mysql://(host=db,password=hunter2)/shop":   "password is not supported inside a host",
		"jdbc:mysql://(host=db,password=hunter2@x)/shop": "%40",
		"mysql://app:hunter2@unix(/run/mysql)/shop":      "HOST:PORT",
		"mysql+srv://app:hunter2@db/shop":                "+srv",
		"sqlite+pysqlcipher://:hunter2@/app.db":          "encrypted",
		"jdbc:postgresql:///shop?socketFactory=x&cloudSqlInstance=p:r:i&password=hunter2": "cloudSqlInstance is not supported: run the Cloud SQL or AlloyDB Auth Proxy",
		"jdbc:aws-wrapper:mysql://db/shop?wrapperPlugins=failover,iam":                    "wrapperPlugins",
		"jdbc:mariadb://db/shop?restrictedAuth=hunter2":                                   "restrictedAuth",
		"jdbc:postgresql://db/shop?gssEncMode=require":                                    "gssEncMode",
		"jdbc:postgresql://db/shop?sslfactory=com.example.Pinned":                         "sslfactory",
		"mysql://db/shop?ssl=Amazon%20RDS":                                                "option ssl names an unknown TLS mode",
		`mysql://db/shop?ssl={"key":"hunter2"}`:                                           "option ssl must be JSON",
		"sqlite:app.db?journal_mode=a(b)":                                                 "journal_mode",
		"sqlite://":                                                                       "names no file",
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
			raw := scheme + "://app:hunter2" + middle + "hunter2@db:99999/shop?sslcertmode=nonsense&compress=nonsense"
			u, err := Parse(raw, "")
			shown := fmt.Sprint(Redact(raw), err)
			if err == nil {
				_, pgErr := u.postgresConfigs()
				_, myErr := u.mysqlConfig()
				shown += fmt.Sprintf("%v %+v %#v %v %v", u, u, u, pgErr, myErr)
			}
			if strings.Contains(shown, "hunter2") {
				t.Errorf("%s is shown as %s", raw, shown)
			}
		}
	})
}

// FuzzParse checks that no URL crashes the parser or a driver's, and that what is shown for a server reads back the same.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"postgres://a:b@c:1,[::1]/d?host=e:1&hostaddr=::1&ssl", "jdbc:postgresql:shop", "sqlite:///file:a.db?foreign_keys=on",
		"jdbc:mysql:replication://address=(host=a)(type=source),(host=b,port=2)/d?useSsl&strict=1&timeout=1s",
		`mysql://tcp(a)/d?ssl={"minVersion":"TLSv1.3"}&time_zone=+01:00&loc=GMT+8`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := Parse(raw, "")
		if err != nil || u.Kind == SQLite {
			return
		}
		hosts := strings.Join(u.hosts, ",")
		if again, err := parseHosts(hosts, false); err != nil || strings.Join(again, ",") != hosts {
			t.Errorf("the hosts %q read back as %q, %v", hosts, again, err)
		}
		if strings.Contains(raw[strings.IndexByte(raw, '?')+1:], "/") {
			return // it may name a file outside the test's folder
		}
		if u.Kind == MySQL {
			_, _ = u.mysqlConfig()
		} else {
			_, _ = u.postgresConfigs()
		}
	})
}
