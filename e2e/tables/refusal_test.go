//go:build unix

package tables

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/internal/testenv"
)

const password = "open-sesame"

// newUser makes an account that may connect and no more, and returns its URL.
func newUser(t *testing.T, db *testenv.DB) *url.URL {
	if db.Kind == testenv.Postgres {
		db.MustExec("CREATE USER pusher PASSWORD '" + password + "'")
	} else {
		db.MustExec("CREATE USER pusher IDENTIFIED BY '" + password + "'")
		db.MustExec("GRANT SELECT ON receipts TO pusher") // without any grant the database is closed to it
	}
	u, err := url.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword("pusher", password)
	return u
}

// wantRefusal checks that w ends with exit code 2, having sent nothing and
// kept its password, and returns what it printed.
func wantRefusal(t *testing.T, o *outbox.Outbox, w *outbox.Worker, mentions string) string {
	t.Helper()
	w.WantExit(2)
	out := w.Output()
	if !strings.Contains(out, mentions) || strings.Contains(out, password) || o.Receiver.Len() > 0 {
		t.Fatalf("want %q, no password and nothing sent; %d rows were sent", mentions, o.Receiver.Len())
	}
	return out
}

func TestABadAccountIsRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	eachPrivateServer(t, func(t *testing.T, server *dbserver.Server) {
		o := outbox.New(t, server.DB, nil)
		o.Add(3, "hello")
		account := newUser(t, server.DB)

		wrongPassword, wrongName := *account, *account
		wrongPassword.User, wrongName.Path = url.UserPassword("pusher", password+"!"), "/nowhere"
		for u, cause := range map[*url.URL]string{&wrongPassword: "refused the password", &wrongName: `"nowhere" does not exist`} {
			if out := wantRefusal(t, o, o.Start(outbox.Config{URL: u.String()}), cause); strings.Count(out, cause) != 1 {
				t.Errorf("%q is said more than once", cause)
			}
		}

		// An administrator who runs what is printed, and nothing else, gets it working.
		grant := regexp.MustCompile(`GRANT .*? TO [^\s;]+`)
		for refusals := 0; ; refusals++ {
			w := o.Start(outbox.Config{URL: account.String()}, "--until-empty")
			if w.Wait() == 0 && refusals > 0 {
				break
			}
			out := wantRefusal(t, o, w, "GRANT ")
			if refusals == 2 {
				t.Fatal("still refused after two rounds of grants")
			}
			for _, statement := range grant.FindAllString(out, -1) {
				server.DB.MustExec(statement)
			}
		}
		o.WaitPending(0)
		o.AuditOnce()
	})
}

// Such an account would deliver every row and be unable to mark any.
func TestAnAccountThatCannotMarkSendsNothing(t *testing.T) {
	t.Parallel()
	eachPrivateServer(t, func(t *testing.T, server *dbserver.Server) {
		db := server.DB
		o := outbox.New(t, db, nil)
		side := []string{"side_table: claims"}
		o.Start(outbox.Config{Task: side}, "--until-empty").WantExit(0)
		o.Add(3, "hello")
		cfg := outbox.Config{URL: newUser(t, db).String(), Task: side}
		for table, privileges := range map[string]string{"notes": "SELECT", "claims": "SELECT, INSERT, UPDATE, DELETE"} {
			db.MustExec(fmt.Sprintf("GRANT %s ON %s TO pusher", privileges, table))
		}
		wantRefusal(t, o, o.Start(cfg), "GRANT ")

		// Once the side table exists, no right to create tables is needed.
		db.MustExec("GRANT UPDATE ON notes TO pusher")
		o.Start(cfg, "--until-empty").WantExit(0)
		o.WaitPending(0)
		o.AuditOnce()
	})
}

func TestMyISAMIsRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	o := outbox.New(t, db, nil)
	db.MustExec("ALTER TABLE notes ENGINE = MyISAM")
	o.Add(3, "hello")
	out := wantRefusal(t, o, o.Start(outbox.Config{}), "MyISAM")
	db.MustExec(regexp.MustCompile(`ALTER TABLE .*?InnoDB`).FindString(out))
	o.Start(outbox.Config{}, "--until-empty").WantExit(0)
	o.WaitPending(0)
	o.AuditOnce()
}

func TestAStatementBinlogIsRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	db := dbserver.New(t, testenv.MySQL, "--log-bin=binlog", "--server-id=1", "--binlog-format=STATEMENT").DB
	o := outbox.New(t, db, nil)
	o.Add(3, "hello")
	out := wantRefusal(t, o, o.Start(outbox.Config{}), "binlog_format")
	db.MustExec(regexp.MustCompile(`SET GLOBAL .*?'MIXED'`).FindString(out))
	o.Start(outbox.Config{}, "--until-empty").WantExit(0)
	o.WaitPending(0)
	o.AuditOnce()
}

// Service managers restart after exit 1, and not after exit 2.
func TestPgBouncersOutagesAreToldFromItsRefusals(t *testing.T) {
	t.Parallel()
	server := dbserver.New(t, testenv.Postgres)
	o := outbox.New(t, server.DB, nil)
	pooled := dbserver.PgBouncer(t, server.DB, 2)
	wantRefusal(t, o, o.Start(outbox.Config{URL: strings.Replace(pooled, "/postgres?", "/nowhere?", 1)}), "no such database")
	server.Stop()
	o.Start(outbox.Config{URL: pooled}).WantExit(1)
}
