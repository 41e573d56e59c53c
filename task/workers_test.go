package task

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/lastcall/lastcall/task/internal/gate"
)

// crew is a set of workers with a plain list of jobs before it, and their calls behind it.
type crew struct {
	*workers[int]
	finished []call[int]
}

func (b *bench) crew(size int, handle func(context.Context, Item[int]) error, jobs ...*job[int]) *crew {
	c := &crew{workers: &workers[int]{
		mu: &b.mu, size: size, handler: handler[int]{one: handle, log: &taskLog{logger: b.logger}}, times: b.times, gate: new(gate.Gate), ledger: b.tally.ledger,
		decide: func(*call[int]) {},
	}}
	c.take = func(next *call[int]) {
		if len(jobs) > 0 {
			next.jobs, jobs = append(next.jobs, jobs[0]), jobs[1:]
		}
	}
	c.started = c.rouse
	c.finish = func(done *call[int]) { c.finished = append(c.finished, *done) }
	b.Cleanup(func() { b.locked(c.close) })
	return c
}

func TestWorkers(t *testing.T) {
	nap := func(context.Context, Item[int]) error { time.Sleep(time.Minute); return nil }
	onBench(t, "no more run at once than allowed", func(b *bench) {
		c := b.crew(2, nap, numbered(1), numbered(2), numbered(3))
		b.locked(c.rouse)
		b.after(time.Second, func() {
			if inFlight, _ := c.count(); inFlight != 2 || len(b.tally.ledger.Tally().Running) != 2 {
				b.Errorf("%d in flight, and in the ledger %v", inFlight, b.tally.ledger.Tally())
			}
		})
		b.after(2*time.Minute, func() {
			if len(c.finished) != 3 || c.busy != 0 {
				b.Errorf("%d finished, %d busy", len(c.finished), c.busy)
			}
		})
	})
	for _, timeout := range []time.Duration{0, time.Hour} {
		onBench(t, "a call has one context of its own, which ends with it; timeout "+timeout.String(), func(b *bench) {
			var given context.Context
			c := b.crew(1, func(ctx context.Context, it Item[int]) error { given = ctx; return nap(ctx, it) }, numbered(1))
			c.handler.timeout = timeout
			b.locked(c.rouse)
			b.after(time.Second, func() {
				if w := c.all[0]; (w.callCtx == w.leases.ctx) != (timeout > 0) {
					b.Errorf("the handler's context is %v", given)
				}
			})
			b.after(2*time.Minute, func() {
				if given.Err() == nil {
					b.Error("the context outlives its call")
				}
			})
		})
	}
	onBench(t, "a handler that outlasts its timeout is stuck from the second look, and named once", func(b *bench) {
		c := b.crew(1, nap, numbered(1))
		c.handler.timeout = time.Second
		b.locked(c.rouse)
		for _, want := range []int{0, 1, 0} {
			b.after(2*time.Second, func() {
				if stuck := c.newlyStuck(time.Now()); len(stuck) != want {
					b.Errorf("after %v: %v", b.elapsed(), stuck)
				}
			})
		}
		time.Sleep(time.Minute)
	})
	onBench(t, "what an abandoned call returns is ignored", func(b *bench) {
		c := b.crew(1, nap, numbered(1))
		b.locked(c.rouse)
		b.after(time.Second, func() { c.abandon() })
		b.after(time.Hour, func() {
			if len(c.finished) != 0 {
				b.Error("it was passed on")
			}
		})
	})
	onBench(t, "a shut gate holds all but the suspect, and the wait is not the handler's time", func(b *bench) {
		suspect := numbered(2)
		suspect.alone = true
		c := b.crew(2, func(context.Context, Item[int]) error { time.Sleep(time.Second); return nil }, numbered(1), suspect)
		c.gate.Shut(b.Context())
		b.locked(c.rouse)
		b.after(2*time.Second, func() {
			if len(c.finished) != 1 {
				b.Fatalf("%d finished behind the gate, want 1", len(c.finished))
			}
			c.gate.Open()
		})
		b.after(2*time.Second, func() {
			if len(c.finished) != 2 || c.finished[1].took != time.Second {
				b.Errorf("%+v", c.finished)
			}
		})
	})
	onBench(t, "a stop at the gate interrupts", func(b *bench) {
		c := b.crew(1, nap, numbered(1))
		c.gate.Shut(b.Context())
		b.locked(c.rouse)
		b.after(time.Second, b.times.Halt)
		b.after(time.Second, func() {
			if len(c.finished) != 1 || !c.finished[0].interrupted {
				b.Errorf("%+v", c.finished)
			}
		})
	})
}

func TestLeaseWatch(t *testing.T) {
	lease, lose := context.WithCancelCause(t.Context())
	first, second := numbered(1), numbered(2)
	first.Lease, second.Lease = t.Context(), lease
	var w leaseWatch[int]
	defer w.close()
	jobs := []*job[int]{first}
	if allocs := testing.AllocsPerRun(10, func() { w.watch(t.Context(), jobs) }); allocs > 0 {
		t.Errorf("%v allocations for a lease that has not changed", allocs)
	}
	ctx, cause := w.watch(t.Context(), []*job[int]{first, second}), errors.New("no renewal")
	lose(cause)
	if <-ctx.Done(); !errors.Is(w.lost(), cause) {
		t.Errorf("lost = %v", w.lost())
	}
}
