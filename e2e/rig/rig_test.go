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
	processes = 4
	budget    = 5 * time.Second
)

// lease is longer outside the soak, where other tests share the machine and a renewal can take most of a second.
var lease = time.Duration(testenv.Rounds(2, 1)) * time.Second

// perFault is how many transfers are ordered for each fault.
var perFault = testenv.Rounds(15, 100)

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
			b := newBank(t, db, chance)
			f := newFleet(t, b, server)

			strikes := plan(chance, testenv.Rounds(40, 1000), kind)
			struck := map[string]int{}
			for _, s := range strikes {
				f.workDown(10 * perFault) // on a slow machine the faults must not be over before the work
				if !s.fault.outage {      // an outage orders its own, at the moment that leaves them pending
					b.order(perFault)
				}
				f.tendFor(s.after)
				f.repairUntil(time.Now())
				s.fault.strike(f, f.pick(s.target), s.lasts)
				struck[s.fault.name]++
			}
			t.Logf("%d faults over %d transfers: %v", len(strikes), len(b.orders), struck)
			t.Logf("the slowest insert took %v", b.slowestOrder.Round(time.Millisecond))

			f.finish()
			f.watcher.audit(f.outages)
			b.auditBooks()
			b.auditAnnouncements(f.frozenAround)
		})
	}
}
