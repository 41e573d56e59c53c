package task

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"
)

func (b *bench) recorder(settle func([]Result) error) *recorder[int] {
	r := &recorder[int]{
		mu: &b.mu, times: b.times, tally: b.tally, bells: b.bells, logger: b.logger,
		settle:     func(_ context.Context, results []Result) error { return settle(results) },
		queuedWork: func() time.Duration { return 0 },
		rejudge:    func(_ *job[int], cause error) Result { return Result{Outcome: Retry, Err: cause} },
	}
	r.postponed = memory[int]{mu: &b.mu, due: r.resubmit}
	return r
}

func (b *bench) submitDone(r *recorder[int], numbers ...int) {
	b.locked(func() {
		for _, n := range numbers {
			j := numbered(n)
			b.tally.claimed(j)
			r.submit(j, Result{Outcome: Done})
		}
	})
}

// wantCounts checks done, retried, handed back, lost and held.
func (b *bench) wantCounts(want string) {
	b.Helper()
	s := b.tally.stats
	if got := fmt.Sprint(s.Done, s.Retried, s.HandedBack, b.tally.ledger.Tally().Lost, b.tally.held); got != want {
		b.Errorf("done, retried, handed back, lost, held = %s, want %s", got, want)
	}
}

func TestRecorder(t *testing.T) {
	onBench(t, "results are kept through an outage, and counted only once recorded", func(b *bench) {
		r := b.recorder(func([]Result) error {
			if b.elapsed() < time.Minute {
				panic("down")
			}
			return nil
		})
		b.submitDone(r, 1, 2)
		b.after(30*time.Second, func() {
			if b.wantCounts("0 0 0 0 2"); r.outage.err == nil {
				b.Error("no outage")
			}
		})
		b.after(33*time.Second, func() {
			if b.wantCounts("2 0 0 0 0"); r.outage.err != nil || r.unrecorded != 0 {
				b.Errorf("outage %v, %d unrecorded", r.outage, r.unrecorded)
			}
		})
	})
	onBench(t, "each kind of refusal", func(b *bench) {
		r := b.recorder(func(results []Result) error {
			if len(results) < 4 {
				return nil
			}
			return BatchError{0: ErrSuperseded, 1: RetryAfter(time.Minute, nil), 2: errors.New("a trigger refused"), 9: errors.New("no such item")}
		})
		b.submitDone(r, 1, 2, 3, 4)
		b.after(time.Second, func() {
			if b.wantCounts("1 1 1 0 1"); r.backlog() != 0 {
				b.Error("a postponed result holds up claiming")
			}
		})
		b.after(time.Minute, func() { b.wantCounts("2 1 1 0 0") })
	})
	onBench(t, "a permanent error fails the task and loses the results", func(b *bench) {
		b.submitDone(b.recorder(func([]Result) error { return Permanent(errors.New("gone")) }), 1)
		b.after(time.Second, func() {
			if b.wantCounts("0 0 0 1 0"); b.times.Failure() == nil {
				b.Error("the task goes on")
			}
		})
	})
	onBench(t, "closing names what waits, what is postponed and what is being settled", func(b *bench) {
		r := b.recorder(func(results []Result) error {
			if results[0].Receipt == 1 {
				return BatchError{0: RetryAfter(time.Hour, nil)}
			}
			time.Sleep(time.Minute)
			return nil
		})
		for n := 1; n <= 3; n++ {
			b.submitDone(r, n)
			time.Sleep(time.Second)
		}
		b.locked(func() {
			if lost := r.close(); lost != 3 {
				b.Errorf("%d lost, want 3", lost)
			}
		})
		b.after(2*time.Hour, func() { b.wantCounts("0 0 0 3 0") })
	})
	onBench(t, "a slow call does not hold up the next", func(b *bench) {
		r := b.recorder(func(results []Result) error {
			if results[0].Receipt == 1 {
				time.Sleep(time.Minute)
			}
			return nil
		})
		b.submitDone(r, 1)
		time.Sleep(time.Millisecond)
		b.submitDone(r, 2)
		b.locked(func() { r.relieve(time.Now()) })
		b.after(time.Second, func() {
			b.wantCounts("0 0 0 0 2")
			r.relieve(time.Now())
		})
		b.after(time.Second, func() { b.wantCounts("1 0 0 0 1") })
		time.Sleep(time.Minute)
	})
	onBench(t, "quick work is recorded as soon as its queue is empty, and not before", func(b *bench) {
		var calls atomic.Int64
		r := b.recorder(func([]Result) error { calls.Add(1); return nil })
		r.queuedWork = func() time.Duration { return max(4500*time.Microsecond-b.elapsed(), 0) / 1000 }
		for n := range 5 {
			b.submitDone(r, n)
			time.Sleep(900 * time.Microsecond)
		}
		b.after(time.Millisecond, func() {
			if b.wantCounts("5 0 0 0 0"); calls.Load() != 1 {
				b.Errorf("%d calls, want one", calls.Load())
			}
		})
	})
	onBench(t, "results gather while the workers have work", func(b *bench) {
		var calls atomic.Int64
		r := b.recorder(func([]Result) error { calls.Add(1); return nil })
		r.queuedWork = func() time.Duration { return time.Second }
		for n := range 400 {
			b.submitDone(r, n)
			time.Sleep(time.Millisecond)
		}
		b.after(time.Second, func() {
			if b.wantCounts("400 0 0 0 0"); calls.Load() > 11 {
				b.Errorf("%d calls, want one each %v", calls.Load(), maxLinger)
			}
		})
	})
}
