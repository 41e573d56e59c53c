package task

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// notebook is a session that only takes results. The task's lock guards them.
type notebook struct {
	Session[int]
	board   *board
	results []Result
}

func (n *notebook) Settle(_ context.Context, results []Result) error {
	n.board.mu.Lock()
	defer n.board.mu.Unlock()
	n.results = append(n.results, results...)
	return nil
}

// rig is a dispatcher with no claimer, no supervisor and no ending, so that a test can play those.
type rig struct {
	*bench
	*dispatcher[int]
	intake *intake[int]
	source *notebook
}

func (b *bench) rig(cfg Config[int]) *rig {
	board := &board{wake: newBell()}
	source := &notebook{board: board}
	d := wireDispatcher(board, cfg.withDefaults(), &scope.Scope{Logger: b.logger, Ledger: b.tally.ledger}, b.times, source, &failureLog{logger: b.logger})
	r := &rig{b, d, &intake[int]{mu: &board.mu, d: d, reopening: &alarm{mu: &board.mu, ring: board.wake.ring}}, source}
	b.Cleanup(func() { r.do(d.workers.close) })
	return r
}

func (r *rig) do(act func()) {
	r.dispatcher.mu.Lock()
	defer r.dispatcher.mu.Unlock()
	act()
}

// wait lets d pass, and then acts under the task's lock.
func (r *rig) wait(d time.Duration, act func()) { r.after(d, func() { r.do(act) }) }

// inPartition is a receipt.
type inPartition string

func (p inPartition) Partition() string { return string(p) }

func (r *rig) give(n int, receipt any, volatile bool) {
	claimed := Claimed[int]{Volatile: volatile, Deliveries: make([]Delivery[int], n)}
	for i := range claimed.Deliveries {
		claimed.Deliveries[i].Receipt = receipt
	}
	r.intake.accept(Demand{Max: n}, claimed)
}

func (r *rig) wantCalls(calls uint64, handedBack int64) {
	r.Helper()
	if r.stats.Durations.Count != calls || r.stats.HandedBack != handedBack {
		r.Errorf("%d calls and %d handed back, want %d and %d", r.stats.Durations.Count, r.stats.HandedBack, calls, handedBack)
	}
}

func taking(d time.Duration, err error) func(context.Context, Item[int]) error {
	return func(context.Context, Item[int]) error { time.Sleep(d); return err }
}

func TestDispatcher(t *testing.T) {
	const s = time.Second
	onBench(t, "a claim that returns during a pause is handed back", func(b *bench) {
		r := b.rig(Config[int]{Handle: taking(0, nil)})
		r.stats.Paused = true
		r.give(3, nil, false)
		r.wait(s, func() { r.wantCalls(0, 3) })
	})
	onBench(t, "no call begins after the halt, even before the ending has acted", func(b *bench) {
		r := b.rig(Config[int]{Handle: taking(2*s, nil)})
		r.give(3, nil, false)
		r.wait(s, b.times.Halt)
		r.wait(time.Minute, func() { r.wantCalls(1, 2) })
	})
	onBench(t, "no volatile item begins after the work is cancelled", func(b *bench) {
		r := b.rig(Config[int]{Handle: taking(10*s, nil)})
		r.give(3, nil, true)
		b.times.Fail(errors.New("broken"))
		r.wait(time.Minute, func() {
			if r.wantCalls(1, 0); b.tally.ledger.Tally().Lost != 2 {
				b.Errorf("%+v", b.tally.ledger.Tally())
			}
		})
	})
	onBench(t, "a stop keeps the wait that a rate limit asked for", func(b *bench) {
		r := b.rig(Config[int]{Handle: taking(2*s, RateLimited(time.Hour, nil))})
		r.give(1, nil, false)
		r.wait(s, b.times.Halt)
		r.wait(time.Minute, func() {
			if got := r.source.results; len(got) != 1 || got[0].Outcome != HandedBack || got[0].Delay != time.Hour {
				b.Errorf("%+v", got)
			}
		})
	})
	onBench(t, "nothing is claimed while results cannot be recorded", func(b *bench) {
		r := b.rig(Config[int]{Handle: taking(0, nil)})
		r.dispatcher.recorder.outage.note(errors.New("down"), time.Now())
		if demand, _ := r.intake.demand(); demand.Max != 0 {
			b.Errorf("%+v", demand)
		}
	})
	onBench(t, "a hoard goes back, and the pace that led to it is forgotten", func(b *bench) {
		r := b.rig(Config[int]{Handle: taking(time.Minute, nil)})
		r.planner.called(time.Now(), time.Microsecond, 1, false)
		r.give(3, nil, false)
		r.wait(3*s, func() { r.releaseHoard(time.Now()) })
		r.wait(time.Minute, func() {
			if r.wantCalls(1, 2); r.planner.meter.TimeFor(1, 1) != time.Minute {
				b.Errorf("an item is thought to take %v", r.planner.meter.TimeFor(1, 1))
			}
		})
	})
	onBench(t, "a hanging partition neither keeps its hoard nor holds back the others", func(b *bench) {
		r := b.rig(Config[int]{Workers: 2, Handle: taking(time.Minute, nil)})
		r.scheduler.lanes.divide(0, 0)
		r.give(3, inPartition("hangs"), false)
		r.wait(3*s, func() {})
		if demand, _ := r.intake.demand(); demand.Max != 1 || r.intake.Room("hangs").Items != 0 || r.intake.Room("new").Items != 1 {
			b.Errorf("%+v, and for the hanging one %+v", demand, r.intake.Room("hangs"))
		}
		r.do(func() { r.releaseHoard(time.Now()) })
		r.wait(time.Minute, func() {
			if r.wantCalls(1, 2); r.planner.meter.TimeFor(1, 1) != 0 {
				b.Error("its pace is taken for that of the task")
			}
		})
	})
}
