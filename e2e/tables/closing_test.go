//go:build unix

package tables

import (
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/proxy"
	"github.com/lastcall/lastcall/internal/testenv"
)

func withParameter(t *testing.T, databaseURL, name, value string) string {
	u, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

func TestAStopIsCleanAfterTheServerClosedIdleConnections(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, db *testenv.DB, impatientURL string) {
		o := outbox.New(t, db, nil)
		o.Add(100, "hello")
		w := o.Start(outbox.Config{URL: impatientURL, Workers: 8, Receipts: true})
		o.WaitPending(0)
		time.Sleep(3 * time.Second) // the server closes all that the idle task does not use
		w.Stop()
		o.AuditReceipts()
	}
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		server := dbserver.New(t, testenv.Postgres)
		test(t, server.DB, withParameter(t, server.EnableTLS(), "idle_session_timeout", "1000"))
	})
	t.Run("mysql", func(t *testing.T) {
		t.Parallel()
		db := testenv.NewDB(t, testenv.MySQL)
		test(t, db, withParameter(t, db.URL, "wait_timeout", "1"))
	})
}

// The database is away for longer than the default budget, and comes back during the lame duck.
func TestRecordingUsesAllTheTimeThatALongStopHas(t *testing.T) {
	t.Parallel()
	db, gate := testenv.NewDB(t, testenv.Postgres), make(outbox.Gate)
	o := outbox.New(t, db, answerPast(gate))
	o.Add(1, "hello")
	link := proxy.New(t, db)
	w := o.Start(outbox.Config{URL: link.URL, Top: []string{"stop: {budget: 60s, lame_duck: 31s}"}}).Ready()
	o.Receiver.Wait(1)
	link.Refuse()
	gate.Open()
	w.Signal(syscall.SIGTERM)
	time.Sleep(30 * time.Second)
	link.Restore()
	w.WantExit(0)
	if o.Pending() != 0 {
		t.Error("the row is not marked")
	}
	o.AuditOnce()
}
