//go:build unix

package brokers

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lastcall/lastcall/internal/testenv"
)

// brisk are a task's keys for getting over faults quickly.
var brisk = []string{"lease: 1s", "backoff: {min: 20ms, max: 100ms}", "outage_grace: 1h", "attempts: 1000"}

func TestSoakNoMarkedRowIsLostAndOrderHolds(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *relay) {
		file := r.file("", brisk...)
		p := r.start(file)
		// Each fault first sets its trap, and then adds events until one is caught in it.
		until := func(what string, caught func() bool) {
			testenv.Eventually(t, what, func() bool {
				if r.pending() < accounts {
					r.add(2 * accounts)
				}
				return caught()
			})
		}
		holdConfirms := func() {
			r.network.HoldReplies()
			until("a confirm", r.network.Holding)
		}
		swallowMessages := func() {
			before := r.network.Swallowed()
			until("a message", func() bool {
				r.network.Swallow()
				return r.network.Swallowed() > before
			})
		}
		kill := func() {
			p.Kill()
			r.network.Cut()
			r.network.Restore()
			p = r.start(file)
		}
		faults := []func(){
			func() { holdConfirms(); r.network.Cut(); r.network.Restore() },
			func() { swallowMessages(); r.network.Cut() },
			func() { holdConfirms(); kill() },
			func() { swallowMessages(); kill() },
			r.network.Cut,
		}
		if r.kafka != nil {
			faults = append(faults, r.kafka.Cluster.ShufflePartitionLeaders)
			for _, failure := range []*kerr.Error{kerr.RequestTimedOut, kerr.NotEnoughReplicas, kerr.OutOfOrderSequenceNumber, kerr.UnknownServerError} {
				faults = append(faults, func() {
					fault := r.kafka.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: failure})
					until(failure.Message, func() bool { return fault.Hits() > 0 })
				})
			}
		}
		if testenv.Soak() {
			faults = append(faults, kill)
		}

		chance, struck := testenv.Rand(t), 0
		for range testenv.Rounds(1, 10) {
			for _, i := range chance.Perm(len(faults)) {
				// Every account moves between two faults, so no row is blamed for two kills.
				r.waitForPending(0)
				r.add(accounts * (2 + chance.IntN(3)))
				r.waitForPending(max(0, r.pending()-1))
				faults[i]()
				struck++
			}
		}
		r.waitForPending(0)
		stop(p)
		t.Logf("%d faults over %d events gave %d repeats", struck, r.marked(), r.audit())
	})
}
