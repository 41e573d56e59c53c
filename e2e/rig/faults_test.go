//go:build unix

package rig

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/proxy"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A fault strikes a worker, its link, the database or the receiver. Those that last do not hold up
// the next one, so faults overlap. Only an outage, which stops every worker, is waited out.
type fault struct {
	name   string
	share  int            // of every 100 faults
	on     []testenv.Kind // the databases that it applies to
	outage bool
	strike func(f *fleet, w *worker, lasts time.Duration)
}

var (
	all      = testenv.Kinds
	servers  = []testenv.Kind{testenv.Postgres, testenv.MySQL}
	postgres = []testenv.Kind{testenv.Postgres}
)

var faults = []fault{
	{name: "kill -9", share: 21, on: all, strike: kill},
	{name: "SIGTERM", share: 21, on: all, strike: terminate},
	{name: "SIGSTOP", share: 11, on: all, strike: freeze},
	{name: "connections cut", share: 11, on: servers, strike: cut},
	{name: "network silent", share: 4, on: servers, strike: silence},
	{name: "COMMIT lost", share: 4, on: servers, strike: loseCommit(proxy.Request)},
	{name: "COMMIT's reply lost", share: 8, on: servers, strike: loseCommit(proxy.Reply)},
	{name: "other column migrated", share: 3, on: all, strike: migrateOtherColumn},
	{name: "key's type changed", share: 1, on: servers, strike: changeKeyType},
	{name: "slow trigger", share: 3, on: all, strike: slowTrigger},
	{name: "some rows locked", share: 3, on: servers, strike: lockSomeRows},
	{name: "all rows locked", share: 1, on: all, outage: true, strike: lockAllRows},
	{name: "named column away", share: 1, on: all, outage: true, strike: renameNamedColumn},
	{name: "receiver down", share: 2, on: all, outage: true, strike: receiverDown},
	{name: "read-only", share: 1, on: servers, outage: true, strike: readOnly},
	{name: "failover", share: 1, on: postgres, outage: true, strike: failOver},
	{name: "database restart", share: 2, on: servers, outage: true, strike: restart((*dbserver.Server).Stop)},
	{name: "database crash", share: 2, on: servers, outage: true, strike: restart((*dbserver.Server).Crash)},
}

func kill(f *fleet, w *worker, _ time.Duration) {
	w.Kill()
	f.start(w.slot)
}

func terminate(_ *fleet, w *worker, _ time.Duration) {
	w.asked = time.Now()
	w.Signal(syscall.SIGTERM)
}

func freeze(f *fleet, w *worker, lasts time.Duration) {
	from := time.Now()
	w.Signal(syscall.SIGSTOP)
	// On a timer of its own: the rig may be waiting for a lock that w holds.
	f.during(w, lasts, func() {
		_ = syscall.Kill(w.PID, syscall.SIGCONT)
		w.freezes = append(w.freezes, span{from, time.Now()})
	})
}

func cut(_ *fleet, w *worker, _ time.Duration) { w.link.Cut() }

func silence(f *fleet, w *worker, lasts time.Duration) {
	w.link.Silence()
	f.during(w, lasts, func() {
		w.link.Restore()
		w.link.Cut()
	})
}

// loseCommit strikes the next COMMIT on a worker's link.
func loseCommit(loss proxy.Loss) func(*fleet, *worker, time.Duration) {
	return func(_ *fleet, w *worker, _ time.Duration) {
		next := loss
		w.link.OnCommit(func() (now proxy.Loss) {
			now, next = next, proxy.Nothing
			return now
		})
	}
}

type strike struct {
	fault  fault
	target int           // the slot to hit, or the next one that is free
	after  time.Duration // since the strike before
	lasts  time.Duration
}

// plan deals n faults in rounds of up to 100. Each round has every kind of fault, and one
// outage that lasts long enough to need a stall.
func plan(chance *rand.Rand, n int, kind testenv.Kind) (strikes []strike) {
	for len(strikes) < n {
		round := deal(chance, min(n-len(strikes), 100), kind)
		round[slices.IndexFunc(round, func(s strike) bool { return s.fault.outage })].lasts = longOutage
		strikes = append(strikes, round...)
	}
	return strikes
}

// deal returns one of each fault and the rest by their shares, shuffled.
func deal(chance *rand.Rand, n int, kind testenv.Kind) (strikes []strike) {
	var hand, deck []fault
	for _, f := range faults {
		if slices.Contains(f.on, kind) {
			hand = append(hand, f)
			deck = append(deck, slices.Repeat([]fault{f}, f.share-1)...)
		}
	}
	for len(hand) < n {
		for _, i := range chance.Perm(len(deck)) {
			hand = append(hand, deck[i])
		}
	}
	upTo := func(d time.Duration) time.Duration { return time.Duration(chance.Int64N(int64(d))) }
	for _, i := range chance.Perm(n) {
		s := strike{fault: hand[i], target: chance.IntN(processes), after: upTo(400 * time.Millisecond), lasts: time.Second/4 + upTo(time.Second)}
		if !s.fault.outage {
			s.lasts += lease // so that the worker's leases lapse
		}
		strikes = append(strikes, s)
	}
	return strikes
}
