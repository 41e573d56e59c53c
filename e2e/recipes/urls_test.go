//go:build unix

package recipes

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestPrismaURLWorksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	u, _ := url.Parse(dbserver.PgBouncer(t, db, 2))
	u.RawQuery = "schema=public&pgbouncer=true"
	pool, err := database.Open(t.Context(), u.String(), database.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	var clients errgroup.Group
	for range 8 { // more than the pooler has connections, so that sessions are shared
		clients.Go(func() (err error) {
			for n := 0; n < 20 && err == nil; n++ {
				err = pool.QueryRow("SELECT $1::int + 1", n).Scan(new(int))
			}
			return err
		})
	}
	if err := clients.Wait(); err != nil {
		t.Error(err)
	}

	u.RawQuery = "schema=sales"
	if _, err := database.Open(t.Context(), u.String(), database.Options{}); err == nil || !strings.Contains(err.Error(), "ALTER ROLE") {
		t.Errorf("a schema that the pooler cannot set gave %v", err)
	}
}

func TestWrongPostgresPasswordIsOneClearLine(t *testing.T) {
	t.Parallel()
	db := dbserver.New(t, testenv.Postgres).DB
	db.MustExec("CREATE USER app PASSWORD 'p@ss/w+rd #1'")
	if err := os.WriteFile(db.Strings("SHOW hba_file")[0], []byte("host all app all scram-sha-256\nhost all all all trust\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	db.MustExec("SELECT pg_reload_conf()")
	u, _ := url.Parse(db.URL)
	login := func(password string) error {
		u.User = url.UserPassword("app", password)
		pool, err := database.Open(t.Context(), u.String(), database.Options{})
		if err == nil {
			_ = pool.Close()
		}
		return err
	}
	testenv.Eventually(t, "the server to ask for passwords", func() bool { return login("hunter2") != nil })
	if text := login("hunter2").Error(); !strings.Contains(text, `refused the password for user "app"`) || strings.Contains(text, "hunter2") {
		t.Errorf("got %s", text)
	}
	if err := login("p@ss/w+rd #1"); err != nil {
		t.Error(err)
	}
}

func TestNewConnectionsFollowTheServerThatCanWrite(t *testing.T) {
	kinds := []testenv.Kind{testenv.Postgres}
	if testenv.Soak() { // two MariaDB servers are slow to set up
		kinds = append(kinds, testenv.MySQL)
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			first, second := dbserver.New(t, kind).DB, dbserver.New(t, kind).DB
			setReadOnly := func(db *testenv.DB, value string) {
				db.MustExec(db.Pick("", "ALTER DATABASE postgres SET default_transaction_read_only = ", "SET GLOBAL read_only = ") + value)
			}
			u, _ := url.Parse(first.URL)
			other, _ := url.Parse(second.URL)
			firstPort, secondPort := u.Port(), other.Port()
			u.Host += "," + other.Host
			pool, err := database.Open(t.Context(), u.String(), database.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			pool.SetMaxIdleConns(0)
			wantPort := func(want string) {
				t.Helper()
				var got string
				if err := pool.QueryRow(first.Pick("", "SHOW port", "SELECT @@port")).Scan(&got); err != nil || got != want {
					t.Fatalf("reached port %s, %v; want %s", got, err, want)
				}
			}
			wantPort(firstPort)
			setReadOnly(first, "on")
			wantPort(secondPort)
			setReadOnly(second, "on")
			wantPort(secondPort)
			setReadOnly(first, "off")
			wantPort(firstPort)
		})
	}
}
