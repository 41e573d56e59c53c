//go:build unix

package rig

import (
	"slices"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

// An outage is a time in which the database or the receiver let no work move.
type outage struct {
	span
	name   string
	causes []task.StallCause // what a stall may rightly blame
}

func causesDuring(outages []outage, s span) (causes []task.StallCause) {
	for _, o := range outages {
		if o.overlaps(s) {
			causes = append(causes, o.causes...)
		}
	}
	return causes
}

// suffer runs the fault that makes an outage, and then waits for rows to move. No other fault
// strikes meanwhile, so the recovery is the processes' own and not the gift of a restart.
func (f *fleet) suffer(name string, fault func(), causes ...task.StallCause) {
	f.repairAll()
	// A process that starts during an outage may exit, so one that runs already has to show the stall.
	testenv.Eventually(f.t, "a process that will see the outage", func() bool {
		f.tend()
		return slices.ContainsFunc(f.slots[:], func(w *worker) bool {
			return !w.struck.Load() && w.asked.IsZero() && !w.Exited() && w.ready()
		})
	})
	began := time.Now()
	f.outages = append(f.outages, outage{span{began, began.Add(time.Hour)}, name, causes})
	fault()
	ended := time.Now()
	f.outages[len(f.outages)-1].to = ended

	for !f.watcher.movedSince(ended) {
		if f.tendFor(50 * time.Millisecond); time.Since(ended) > testenv.Patience {
			f.logOutputs()
			f.t.Fatalf("rows have not moved for %v after the fault %q", testenv.Patience, name)
		}
	}
}

func restart(end func(*dbserver.Server)) func(*fleet, *worker, time.Duration) {
	return func(f *fleet, _ *worker, lasts time.Duration) {
		f.suffer("restart", func() {
			f.bank.order(perFault)
			end(f.server)
			f.tendFor(lasts)
			f.server.Start()
		}, task.StallDatabase)
	}
}

func readOnly(f *fleet, _ *worker, lasts time.Duration) {
	f.suffer("read-only", func() {
		f.bank.order(perFault)
		f.server.SetReadOnly(true)
		f.tendFor(lasts)
		f.server.SetReadOnly(false)
	}, task.StallDatabase)
}

func receiverDown(f *fleet, _ *worker, lasts time.Duration) {
	f.suffer("receiver down", func() {
		f.bank.receiverDown.Store(true)
		defer f.bank.receiverDown.Store(false)
		f.bank.order(perFault)
		f.tendFor(lasts)
	}, task.StallDestination)
}

// failOver promotes a standby and moves the database's name to it. The old primary stays up,
// read-only and with its connections, until rows have moved on the new one.
func failOver(f *fleet, _ *worker, lasts time.Duration) {
	old, standby := f.server, f.server.Standby()
	f.suffer("failover", func() {
		f.bank.order(perFault / 2)
		old.SetReadOnly(true)
		f.tendFor(lasts)
		standby.Promote()
		f.server = standby
		f.bank.primary.Store(standby.DB)
		f.bank.order(perFault - perFault/2) // only the new primary has these
		for _, link := range f.links {
			link.Move(standby.Addr())
		}
	}, task.StallDatabase)
	old.Discard()
}

// renameNamedColumn takes away a column that both tasks' configs name, and brings it back.
func renameNamedColumn(f *fleet, _ *worker, lasts time.Duration) {
	rename := func(to string) {
		f.migrate("ALTER TABLE transfers RENAME COLUMN " + f.bank.fromColumn + " TO " + to)
		f.bank.fromColumn = to
	}
	f.suffer("named column away", func() {
		rename("payer_id")
		f.bank.order(perFault)
		f.tendFor(lasts)
		rename("from_id")
	}, task.StallSchema)
}

func lockAllRows(f *fleet, _ *worker, lasts time.Duration) {
	causes := []task.StallCause{task.StallLock}
	if f.server == nil {
		causes = append(causes, task.StallDatabase) // SQLite locks the whole file
	}
	f.suffer("all rows locked", func() {
		f.bank.order(perFault)
		release := f.lockRows(len(f.bank.orders))
		defer release()
		f.tendFor(lasts)
	}, causes...)
}
