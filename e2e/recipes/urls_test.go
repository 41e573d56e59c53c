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
