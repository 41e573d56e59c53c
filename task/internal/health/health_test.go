package health

import (
	"fmt"
	"strconv"
	"testing"
	"time"
)

// caller makes calls to one destination that take no time, each as soon as it may.
type caller struct {
	Monitor
	d   Destination
	now time.Time
}

func newCaller() *caller {
	return &caller{Monitor: Monitor{Grace: time.Hour, MinBackoff: time.Second, MaxBackoff: time.Minute}, now: time.Unix(1e9, 0)}
}

func (c *caller) begin() Call {
	c.now = c.now.Add(c.d.Wait(c.now))
	return c.Begin(&c.d, c.now)
}

func (c *caller) succeed() {
	call := c.begin()
	c.End(&c.d, call, c.now, true, nil)
}

func (c *caller) fail(item, attempt int, kind Kind, told time.Duration) Failure {
	failures := []Failure{{Item: strconv.Itoa(item), Attempt: attempt, Kind: kind, Told: told}}
	call := c.begin()
	c.End(&c.d, call, c.now, false, failures)
	return failures[0]
}

func TestFiveFirstAttemptsBeginAnOutageAndRetriesDoNot(t *testing.T) {
	c := newCaller()
	for item := range 20 {
		c.fail(100+item, 2, Unclear, 0)
	}
	for item := range outageAfter {
		if c.d.Closed() || c.fail(item, 1, Unclear, 0).Excused {
			t.Fatalf("an outage after %d first attempts", item)
		}
	}
	var waits []time.Duration
	for item := range 7 {
		waits = append(waits, c.d.Wait(c.now))
		if f := c.fail(10+item, 3, Unclear, 0); !f.Excused || f.Delay != c.d.Wait(c.now) {
			t.Errorf("%+v, with the next probe in %v", f, c.d.Wait(c.now))
		}
	}
	if got := fmt.Sprint(waits); got != "[0s 1s 2s 4s 8s 16s 29s]" {
		t.Errorf("the waits before probes are %s", got)
	}
}

func TestOnlyASuccessThatBeganAfterAnItemsFailureCountsAgainstIt(t *testing.T) {
	c := newCaller()
	earlier := c.begin()
	c.fail(1, 1, Unreachable, 0)
	c.End(&c.d, earlier, c.now, true, nil)
	if !c.fail(1, 1, Unreachable, 0).Excused {
		t.Error("a reply that was already on its way cost it an attempt")
	}
	if c.succeed(); c.fail(1, 1, Unreachable, 0).Excused {
		t.Error("it is excused though another has succeeded since")
	}
}

func TestAnOldOutageDoesNotUseUpTheGraceOfANewOne(t *testing.T) {
	c := newCaller()
	c.fail(1, 1, Unreachable, 0)
	c.now = c.now.Add(24 * time.Hour)
	if !c.fail(2, 1, Unreachable, 0).Excused {
		t.Error("it is not excused")
	}
}

func TestThePaceIsWhatTheDestinationTook(t *testing.T) {
	c := newCaller()
	late := c.begin()
	for range 19 {
		c.succeed()
	}
	for item := range 4 {
		failures := []Failure{{Item: strconv.Itoa(item), Kind: Refused, Told: 2 * time.Second}}
		c.End(&c.d, c.Begin(&c.d, c.now), c.now, false, failures)
	}
	if c.End(&c.d, late, c.now, true, nil); c.d.Wait(c.now) != 2*time.Second {
		t.Fatalf("after a late success the wait is %v, want 2s", c.d.Wait(c.now))
	}
	c.now = c.now.Add(2 * time.Second)
	if c.succeed(); c.d.Closed() || c.d.Rate(c.now) != 10 {
		t.Fatalf("20 calls in 2 s gave a pace of %v", c.d.Rate(c.now))
	}
	for range 80 {
		c.succeed()
	}
	grown := c.d.Rate(c.now)
	if c.fail(9, 1, Refused, time.Second); c.d.Closed() || grown < 15 || c.d.Rate(c.now) >= grown {
		t.Errorf("the pace grew to %v, and one refusal made it %v", grown, c.d.Rate(c.now))
	}
}

func TestAGraceThatIsUsedUpDoesNotBeginAgainWhileFailuresGoOn(t *testing.T) {
	for _, told := range []time.Duration{0, 2 * time.Hour} {
		c := newCaller()
		graceEnds := c.now.Add(c.Grace)
		for range 200 {
			if f := c.fail(1, 1, Unreachable, told); f.Excused != c.now.Before(graceEnds) {
				t.Fatalf("told to wait %v: excused is %v at %v from the end of the grace", told, f.Excused, c.now.Sub(graceEnds))
			}
			c.now = c.now.Add(max(told, c.MaxBackoff))
		}
	}
}

func TestACallThatSucceedsForSomeItemsIsNoSignOfAnOutage(t *testing.T) {
	for _, kind := range []Kind{Unclear, Unreachable} {
		c := newCaller()
		var failures []Failure
		for item := range 2 * outageAfter {
			failures = append(failures, Failure{Item: strconv.Itoa(item), Attempt: 1, Kind: kind})
		}
		if c.End(&c.d, c.begin(), c.now, true, failures); c.d.Closed() {
			t.Errorf("kind %d: the call began an outage", kind)
		}
		if c.fail(99, 1, kind, 0); c.d.Closed() {
			t.Errorf("kind %d: one more failure began an outage", kind)
		}
	}
}

func TestAPaceThatHasLapsedDoesNotHoldUpALaterOne(t *testing.T) {
	c := newCaller()
	refuseThree := func(first int) {
		for item := range 3 {
			c.fail(first+item, 1, Refused, time.Second)
		}
	}
	c.succeed()
	c.now = c.now.Add(10 * time.Hour)
	refuseThree(0)
	for range 20 {
		c.succeed() // The first finds a pace of one call in ten hours, and the second waits until that lapses.
	}
	refuseThree(10)
	if c.succeed(); c.d.Wait(c.now) > time.Second {
		t.Errorf("at a pace of %v a second the next call waits %v", c.d.Rate(c.now), c.d.Wait(c.now))
	}
}
