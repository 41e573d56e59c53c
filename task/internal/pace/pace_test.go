package pace

import (
	"testing"
	"time"
)

var epoch = time.Unix(1e9, 0)

func TestMeterAhead(t *testing.T) {
	for _, c := range []struct {
		name       string
		calls      int
		took, idle time.Duration
		want       int
	}{
		{"nothing is known", 0, 0, 0, 0},
		{"slow work", 100, time.Second, 0, 0},
		{"what four workers handle in the horizon", 1000, time.Millisecond, 0, 400},
		{"one quick call proves little", 1, time.Microsecond, 0, 3},
		{"the bound", 10_000, time.Microsecond, 0, MaxAhead},
		{"an old pace is forgotten", 1000, time.Millisecond, time.Second, 0},
	} {
		var m Meter
		for range c.calls {
			m.Observe(epoch, c.took, 1)
		}
		if got := m.Ahead(epoch.Add(c.idle), 4); got != c.want {
			t.Errorf("%s: %d ahead, want %d", c.name, got, c.want)
		}
	}
}

func TestBreakerSlowsToTheFloorUntilASuccess(t *testing.T) {
	var b Breaker
	for range throttleAfter {
		if b.Allow(epoch, 1000) != 1000 {
			t.Fatalf("throttled after %d failures", b.Failures())
		}
		b.Observe(true)
	}
	allowed := 0
	for now := epoch; now.Before(epoch.Add(10 * time.Second)); now = now.Add(10 * time.Millisecond) {
		for range b.Allow(now, 1000) {
			b.Spend()
			allowed++
		}
	}
	if allowed < 990 || allowed > 1020 {
		t.Errorf("%d attempts in 10 s, want about 1000", allowed)
	}
	if b.Observe(false); b.Allow(epoch, 1000) != 1000 {
		t.Error("a success did not lift it")
	}
}

func TestPacerMakesUpForLateTimersButNotForIdleness(t *testing.T) {
	var p Pacer
	p.Spend(epoch, 1, 1000)
	for range 999 {
		p.Spend(p.next.Add(2*time.Millisecond), 1, 1000)
	}
	if took := p.Wait(epoch); took != time.Second {
		t.Errorf("1000 starts at 1000 a second took %v", took)
	}
	later := epoch.Add(time.Hour)
	if p.Spend(later, 5, 10); p.Wait(later) != 500*time.Millisecond {
		t.Errorf("after a pause the next start is in %v, want 500ms", p.Wait(later))
	}
}
