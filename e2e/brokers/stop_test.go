//go:build unix

package brokers

import (
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// startUnconfirmed starts a relay, and returns when it awaits a confirm that is being held.
func (r *relay) startUnconfirmed(top string) *process.Process {
	p := r.start(r.file(top))
	// The first events open the connections, so that the next replies are confirms.
	r.add(accounts)
	r.waitForPending(0)
	r.network.HoldReplies()
	r.add(1)
	if r.kafka != nil { // Its client also asks for metadata at any time, so a held reply alone proves nothing.
		testenv.Eventually(r.t, "the event to be stored", func() bool { return r.kafka.Count("order") > accounts })
	}
	testenv.Eventually(r.t, "a confirm", r.network.Holding)
	return p
}

func TestAStopWaitsForConfirms(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *relay) {
		p := r.startUnconfirmed("")
		p.Signal(syscall.SIGTERM)
		p.WaitOutput("stopping")
		time.Sleep(300 * time.Millisecond)
		if p.Exited() || r.pending() != 1 {
			t.Fatalf("with no confirm, %d events are pending, and the process has ended: %v", r.pending(), p.Exited())
		}
		r.network.Restore()
		p.WantExit(0)
		if repeats := r.audit(); repeats > 0 || r.pending() > 0 {
			t.Errorf("%d events were repeated, and %d are pending", repeats, r.pending())
		}
	})
}

func TestAStopEndsOnTimeWithoutAConfirm(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *relay) {
		const budget = 2 * time.Second
		p := r.startUnconfirmed("stop: {budget: " + budget.String() + "}")
		asked := time.Now()
		p.Signal(syscall.SIGTERM)
		p.WantExit(0) // The event is handed back, so nothing is lost.
		outbox.AtMost(t, "the stop", p.Ended().Sub(asked), budget)
		if r.pending() != 1 {
			t.Fatal("an event was marked with no confirm")
		}

		r.network.Cut()
		r.network.Restore()
		r.lastcall(0, "run", "--until-empty", r.file(""))
		if repeats := r.audit(); repeats != 1 {
			t.Errorf("%d events were repeated, want the one that had no confirm", repeats)
		}
	})
}
