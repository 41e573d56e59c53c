//go:build unix

package tables

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/proxy"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// eachPrivateServer is testenv.EachDB for tests that need a whole server.
func eachPrivateServer(t *testing.T, test func(*testing.T, *dbserver.Server)) {
	for _, kind := range servers {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, dbserver.New(t, kind))
		})
	}
}

func TestATaskCarriesOnAcrossDatabaseRestarts(t *testing.T) {
	t.Parallel()
	eachPrivateServer(t, func(t *testing.T, server *dbserver.Server) {
		o := outbox.New(t, server.DB, answerAfter(5*time.Millisecond))
		w := o.Start(outbox.Config{Workers: 4, Lease: lease, Receipts: true, Task: []string{"attempts: 1"}})
		for _, end := range []func(){server.Stop, server.Crash} {
			delivered := o.Receiver.Len()
			o.Add(240, "hello")
			o.Receiver.Wait(delivered + 80)
			end()
			time.Sleep(lease / 2)
			server.Start()
			o.WaitPending(0)
		}
		w.Stop()
		o.AuditReceipts()
		o.Audit()
	})
}

func TestACommitOfUnknownOutcomeLandsOnce(t *testing.T) {
	t.Parallel()
	for name, loss := range map[string]proxy.Loss{"reply lost": proxy.Reply, "request lost": proxy.Request} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				chance := outbox.Rand(t)
				o := outbox.New(t, db, answerAfter(5*time.Millisecond))
				link := proxy.New(t, db)
				// A stall longer than the lease cancels calls, and their repeats would count below.
				w := o.Start(outbox.Config{URL: link.URL, Workers: 4, Lease: 20 * lease, Receipts: true, Task: []string{"attempts: 1"}}).Ready()
				link.OnCommit(func() proxy.Loss {
					if chance.IntN(3) == 0 {
						return loss
					}
					return proxy.Nothing
				})
				testenv.Eventually(t, "ten lost commits", func() bool {
					o.Add(50-o.Pending(), "hello")
					return link.Lost() >= 10
				})
				link.OnCommit(nil)
				o.WaitPending(0)
				w.Stop()
				o.AuditReceipts()
				if repeats := o.Audit(); loss == proxy.Reply && repeats > 0 {
					t.Errorf("%d rows were sent again although their commits had landed", repeats)
				}
			}, servers...)
		})
	}
}

func TestAnOutageIsWaitedOutAndShownInStatus(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, nil)
		link := proxy.New(t, db)
		w := o.Start(outbox.Config{URL: link.URL, Top: []string{fmt.Sprintf("admin: {listen: %q}", testenv.FreeAddr(t))}}).Ready()
		showsOutage := func() bool {
			out, _ := process.Run(t, exec.Command(process.Lastcall(t), "status", "--json", "-c", w.File))
			return strings.Contains(out, `"outage"`)
		}
		if showsOutage() {
			t.Fatal("status shows an outage before there is one")
		}

		link.Refuse()
		o.Add(10, "during the outage")
		testenv.Eventually(t, "status to show the outage", showsOutage)
		before := link.Accepted()
		time.Sleep(3 * time.Second)
		if tries := link.Accepted() - before; tries > 100 {
			t.Errorf("%d connections in 3 s is no backoff", tries)
		}

		link.Restore()
		o.WaitPending(0)
		testenv.Eventually(t, "status to show the recovery", func() bool { return !showsOutage() })
		w.Stop()
		o.AuditOnce()
	}, servers...)
}

// The server is up in these outages, and its errors could be taken for the row's own.
func TestAServerThatTurnsWritersAwayCostsNoAttempt(t *testing.T) {
	t.Parallel()
	eachPrivateServer(t, func(t *testing.T, server *dbserver.Server) {
		db := server.DB
		release := make(chan struct{})
		o := outbox.New(t, db, func(d receiver.Delivery) int {
			select {
			case <-release:
			case <-d.Gone:
			}
			return http.StatusOK
		})
		account, admin := newUser(t, db), db
		if db.Kind == testenv.Postgres {
			db.MustExec("ALTER USER pusher SUPERUSER")
			other, _ := url.Parse(db.URL)
			other.Path = "/template1" // a database cannot be closed from within
			admin = testenv.Connect(t, db.Kind, other)
		} else {
			db.MustExec("GRANT ALL ON app.* TO pusher")
		}
		link := proxy.New(t, testenv.Connect(t, db.Kind, account))

		for i, outage := range []struct{ begin, end string }{
			{
				db.Pick("", "ALTER DATABASE postgres ALLOW_CONNECTIONS false", "ALTER USER pusher ACCOUNT LOCK"),
				db.Pick("", "ALTER DATABASE postgres ALLOW_CONNECTIONS true", "ALTER USER pusher ACCOUNT UNLOCK"),
			},
			{
				db.Pick("", "ALTER USER pusher SET default_transaction_read_only = on", "SET GLOBAL tx_read_only = ON"),
				db.Pick("", "ALTER USER pusher RESET default_transaction_read_only", "SET GLOBAL tx_read_only = OFF"),
			},
		} {
			o.Add(1, "hello")
			w := o.Start(outbox.Config{URL: link.URL, Lease: time.Minute, Task: []string{"attempts: 1"}})
			o.Receiver.Wait(i + 1)
			admin.MustExec(outage.begin)
			link.Cut()
			release <- struct{}{}
			w.WaitOutput("cannot be recorded")
			time.Sleep(time.Second) // the first error may be that of a connection that was cut
			admin.MustExec(outage.end)
			link.Cut()
			o.WaitPending(0)
			w.Stop()
		}
		o.AuditOnce()
	})
}

// After a failover or a dropped NAT entry, the old connections neither answer nor close.
func TestConnectionsThatFallSilentAreReplaced(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		o := outbox.New(t, db, nil)
		link := proxy.New(t, db)
		w := o.Start(outbox.Config{URL: link.URL, Lease: lease})
		o.Add(10, "before")
		o.WaitPending(0)
		link.Silence()
		link.Restore()
		o.Add(10, "after")
		o.WaitPending(0)
		link.Cut()
		w.Stop()
		o.Audit()
	}, servers...)
}

func TestAStopDuringAnOutageEndsOnTimeAndNamesWhatItCouldNotRecord(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*proxy.Proxy){"refused": (*proxy.Proxy).Refuse, "silent": (*proxy.Proxy).Silence} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
				const budget = 3 * time.Second
				gate := make(outbox.Gate)
				o := outbox.New(t, db, answerPast(gate))
				db.MustExec("INSERT INTO notes (id, body) VALUES (4711, 'hello')")
				link := proxy.New(t, db)
				w := o.Start(outbox.Config{URL: link.URL, Budget: budget, Lease: 2 * lease})
				o.Receiver.Wait(1)
				outage(link)
				gate.Open()
				asked := time.Now()
				w.Signal(syscall.SIGTERM)
				w.WantExit(3)
				outbox.AtMost(t, "the stop", time.Since(asked), budget)
				push := outbox.Service(w.Report(), "push")
				if push.Lost != 1 || len(push.Items) != 1 || !strings.Contains(push.Items[0].ID, "4711") {
					t.Errorf("want row 4711 named as not recorded, got:\n%v", w.Report())
				}

				link.Cut()
				o.Start(outbox.Config{Lease: 2 * lease}, "--until-empty").WantExit(0)
				o.WaitPending(0)
				o.Audit()
			}, servers...)
		})
	}
}
