package task

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// claimer returns a claimer for a task that always wants one more item, and holds none.
func (b *bench) claimer(claim func(Demand) (Claimed[int], error)) *claimer[int] {
	return &claimer[int]{
		mu: &b.mu, times: b.times, bells: b.bells, logger: b.logger, pollInterval: 100 * time.Millisecond,
		target: claimTarget[int]{
			demand:       func() (Demand, time.Duration) { return Demand{Max: 1}, 0 },
			accept:       func(Demand, Claimed[int]) {},
			holdsNothing: func() bool { return true },
		},
		claimFrom: func(_ context.Context, d Demand) (Claimed[int], error) { return claim(d) },
	}
}

// runClaimer runs c until it halts, which it is told to do after d.
func (b *bench) runClaimer(c *claimer[int], d time.Duration) {
	defer time.AfterFunc(d, b.times.Halt).Stop()
	start := make(chan struct{})
	close(start)
	go c.run(start)
	<-b.bells.progress
}

func TestClaimer(t *testing.T) {
	onBench(t, "an idle source is polled ever more slowly, on the beat, and at once when woken", func(b *bench) {
		var at []string
		time.AfterFunc(250*time.Millisecond, b.bells.wake.ring)
		b.runClaimer(b.claimer(func(d Demand) (Claimed[int], error) {
			at = append(at, fmt.Sprint(b.elapsed().Milliseconds(), map[bool]string{false: "!"}[d.Polling]))
			return Claimed[int]{}, nil
		}), 450*time.Millisecond)
		if got := fmt.Sprint(at); got != "[0! 4 12 28 60 124 200 250! 300 400]" {
			b.Errorf("claims at %s", got)
		}
	})
	onBench(t, "the source says when to ask again", func(b *bench) {
		var at []time.Duration
		b.runClaimer(b.claimer(func(Demand) (Claimed[int], error) {
			at = append(at, b.elapsed())
			return Claimed[int]{More: len(at) == 1, Wait: time.Minute}, nil
		}), 90*time.Second)
		if got := fmt.Sprint(at); got != "[0s 0s 1m0s]" {
			b.Errorf("claims at %s", got)
		}
	})
	onBench(t, "an outage is waited out, and deliveries beside its error are kept", func(b *bench) {
		calls, accepted := 0, 0
		c := b.claimer(func(Demand) (Claimed[int], error) {
			if b.elapsed() > time.Minute {
				return Claimed[int]{}, nil
			}
			calls++
			return Claimed[int]{Deliveries: make([]Delivery[int], 1)}, errors.New("down")
		})
		c.target.accept = func(_ Demand, claimed Claimed[int]) { accepted += len(claimed.Deliveries) }
		b.runClaimer(c, 63*time.Second)
		if calls > 40 || accepted != calls || c.outage.err != nil {
			b.Errorf("%d calls, %d accepted, outage %v", calls, accepted, c.outage)
		}
	})
	onBench(t, "only a verified answer ends a job", func(b *bench) {
		var verified []bool
		c := b.claimer(func(d Demand) (Claimed[int], error) {
			verified = append(verified, d.Verify)
			return Claimed[int]{Drained: true}, nil
		})
		c.untilEmpty = true
		if b.runClaimer(c, time.Hour); !c.drained || fmt.Sprint(verified) != "[false true]" {
			b.Errorf("drained %v after %v", c.drained, verified)
		}
	})
	onBench(t, "a permanent error fails the task", func(b *bench) {
		b.runClaimer(b.claimer(func(Demand) (Claimed[int], error) { return Claimed[int]{}, Permanent(errors.New("gone")) }), time.Hour)
		if b.times.Failure() == nil || b.elapsed() > 0 {
			b.Errorf("%v after %v", b.times.Failure(), b.elapsed())
		}
	})
	onBench(t, "so does a source that ends the goroutine", func(b *bench) {
		b.runClaimer(b.claimer(func(Demand) (c Claimed[int], _ error) { runtime.Goexit(); return c, nil }), time.Hour)
		if !errors.Is(b.times.Failure(), scope.ErrGoexit) {
			b.Error(b.times.Failure())
		}
	})
	onBench(t, "nothing is claimed before the phase is ready", func(b *bench) {
		time.AfterFunc(time.Minute, b.times.Halt)
		b.claimer(func(Demand) (c Claimed[int], _ error) { b.Error("claimed"); return c, nil }).run(nil)
	})
}
