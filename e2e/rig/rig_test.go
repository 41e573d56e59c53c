//go:build unix

package rig

import (
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

const (
	processes         = 4
	transfersPerFault = 100
	lease             = time.Second
	budget            = 5 * time.Second
)

func TestMain(m *testing.M) { process.Main(m, len(testenv.Kinds), nil) }

func TestSoakTransfersSurviveRandomFaults(t *testing.T) {
	for _, kind := range testenv.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			chance := outbox.Rand(t)
			var server *dbserver.Server
			var db *testenv.DB
			if kind == testenv.SQLite {
				db = testenv.NewDB(t, kind)
			} else {
				server = dbserver.New(t, kind)
				db = server.DB
			}
			b := newBank(t, db)
			f := newFleet(t, b, server)

			strikes := plan(chance, testenv.Rounds(40, 1000), server != nil)
			struck := map[string]int{}
			for _, s := range strikes {
				b.order(chance, transfersPerFault)
				f.tendFor(s.after)
				s.fault.strike(f, f.pick(s.target), s.lasts)
				struck[s.fault.name]++
			}
			t.Logf("%d faults: %v", len(strikes), struck)
			left := b.open()
			t.Logf("%d of %d transfers were still open at the last fault", left, len(b.orders))
			if left == len(b.orders) {
				t.Error("nothing got done while the faults lasted")
			}

			f.finish()
			b.auditBooks()
			b.auditAnnouncements(f.frozenAround)
		})
	}
}
