//go:build unix

package tables

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/proxy"
	"github.com/lastcall/lastcall/task"
)

// One process knows both hosts, and has a row in flight. The other knows a name that moves, and is idle,
// so nothing but its own watchfulness can tell it that its server was demoted.
func TestAFailoverIsFollowedAndShownAsAStall(t *testing.T) {
	t.Parallel()
	eachPrivateServer(t, func(t *testing.T, old *dbserver.Server) {
		gate := make(outbox.Gate)
		o := outbox.New(t, old.DB, answerPast(gate))
		account := old.Account()
		standby := old.Standby()

		listed := outbox.Config{Name: "listed", Workers: 8, Receipts: true}
		listed.URL = strings.Replace(account.URL, old.Addr(), old.Addr()+","+standby.Addr(), 1)
		listedMonitor := newMonitor(t, &listed)
		o.Add(1, "in flight")
		busy := o.Start(listed).Ready()
		o.Receiver.Wait(1)

		name := proxy.New(t, account)
		named := outbox.Config{Name: "named", URL: name.URL, Workers: 8, Receipts: true}
		namedMonitor := newMonitor(t, &named)
		idle := o.Start(named).Ready()

		old.SetReadOnly(true)
		gate.Open()
		listedMonitor.waitStall(task.StallDatabase, "read-only")
		namedMonitor.waitStall(task.StallDatabase, "read-only")
		out, _ := process.Run(t, exec.Command(process.Lastcall(t), "check", o.File(outbox.Config{URL: account.URL})))
		if !strings.Contains(out, "read-only") {
			t.Errorf("check does not say that the server is read-only:\n%s", out)
		}

		standby.Promote()
		o.DB = standby.DB
		o.Add(20, "for the process with two hosts")
		listedMonitor.waitRecovery(o)
		busy.Stop()

		o.Add(20, "for the process with a name")
		name.Move(standby.Addr())
		namedMonitor.waitRecovery(o)
		idle.Stop()
		o.AuditReceipts()
		o.Audit()
	})
}
