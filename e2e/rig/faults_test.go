//go:build unix

package rig

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/proxy"
)

// A fault strikes a worker, its link or the server. Those that last do not hold
// up the next one, so faults overlap.
type fault struct {
	name    string
	share   int  // of every 40 faults
	network bool // it does not apply to SQLite
	strike  func(f *fleet, w *worker, lasts time.Duration)
}

var faults = []fault{
	{"kill -9", 10, false, func(f *fleet, w *worker, _ time.Duration) {
		w.Kill()
		f.start(w.slot)
	}},
	{"SIGTERM", 10, false, func(_ *fleet, w *worker, _ time.Duration) {
		w.asked = time.Now()
		w.Signal(syscall.SIGTERM)
	}},
	{"SIGSTOP", 5, false, func(f *fleet, w *worker, lasts time.Duration) {
		from := time.Now()
		w.Signal(syscall.SIGSTOP)
		// On a timer of its own: the rig may be waiting for a lock that w holds.
		f.during(w, lasts, func() {
			_ = syscall.Kill(w.PID, syscall.SIGCONT)
			w.freezes = append(w.freezes, span{from, time.Now()})
		})
	}},
	{"connections cut", 5, true, func(_ *fleet, w *worker, _ time.Duration) { w.link.Cut() }},
	{"network silent", 2, true, func(f *fleet, w *worker, lasts time.Duration) {
		w.link.Silence()
		f.during(w, lasts, func() {
			w.link.Restore()
			w.link.Cut()
		})
	}},
	{"COMMIT lost", 2, true, loseCommit(proxy.Request)},
	{"COMMIT's reply lost", 4, true, loseCommit(proxy.Reply)},
	{"database restart", 1, true, restart((*dbserver.Server).Stop)},
	{"database crash", 1, true, restart((*dbserver.Server).Crash)},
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

func restart(end func(*dbserver.Server)) func(*fleet, *worker, time.Duration) {
	return func(f *fleet, _ *worker, lasts time.Duration) {
		end(f.server)
		f.tendFor(lasts - lease)
		f.server.Start()
	}
}

type strike struct {
	fault  fault
	target int           // the slot to hit, or the next one that is free
	after  time.Duration // since the strike before
	lasts  time.Duration // always longer than a lease
}

// plan deals n faults from shuffled decks, so that a short run has every kind too.
func plan(chance *rand.Rand, n int, network bool) (strikes []strike) {
	var deck []fault
	for _, f := range faults {
		if network || !f.network {
			deck = append(deck, slices.Repeat([]fault{f}, f.share)...)
		}
	}
	upTo := func(d time.Duration) time.Duration { return time.Duration(chance.Int64N(int64(d))) }
	for len(strikes) < n {
		for _, i := range chance.Perm(len(deck)) {
			strikes = append(strikes, strike{deck[i], chance.IntN(processes), upTo(400 * time.Millisecond), lease*5/4 + upTo(lease)})
		}
	}
	return strikes[:n]
}
