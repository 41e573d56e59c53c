package health

import (
	"math"
	"time"

	"github.com/lastcall/lastcall/task/internal/pace"
)

const (
	// A ramp begins at rampStart calls a second and doubles each rampDoubling, until it is lifted after rampLasts.
	rampStart    = 10
	rampDoubling = 300 * time.Millisecond
	rampLasts    = 3 * time.Second

	// A found pace stays near its start at first, has doubled after paceDoubling, and then grows ever faster.
	// So little is refused while a limit holds, and full speed is back within paceLasts once it is gone.
	paceDoubling = 5 * time.Second
	paceLasts    = 3 * paceDoubling
)

// throttle spaces the calls to a destination for a while after trouble. The zero value lets everything through.
type throttle struct {
	// found is the pace that the destination was seen to take, in calls a second. It is zero for a ramp.
	found        float64
	since, until time.Time
	pacer        pace.Pacer
}

func (t *throttle) ramp(now time.Time) { t.set(now, 0, rampLasts) }

func (t *throttle) keepTo(now time.Time, rate float64) { t.set(now, rate, paceLasts) }

func (t *throttle) set(now time.Time, found float64, lasts time.Duration) {
	if !now.Before(t.until) {
		t.pacer = pace.Pacer{} // A very slow pace leaves a wait that is far longer than the pace lasted.
	}
	t.found, t.since, t.until = found, now, now.Add(lasts)
}

// rate returns the calls a second that are allowed now, or zero for no bound.
func (t *throttle) rate(now time.Time) float64 {
	if !now.Before(t.until) {
		return 0
	}
	age := now.Sub(t.since).Seconds()
	if t.found == 0 {
		return rampStart * math.Exp2(age/rampDoubling.Seconds())
	}
	return t.found * math.Exp2(math.Pow(age/paceDoubling.Seconds(), 2))
}

func (t *throttle) wait(now time.Time) time.Duration {
	if !now.Before(t.until) {
		return 0
	}
	return min(t.pacer.Wait(now), t.until.Sub(now))
}

func (t *throttle) started(now time.Time) {
	if rate := t.rate(now); rate > 0 {
		t.pacer.Spend(now, 1, rate)
	}
}

// intake measures how many calls a second a destination takes, over the last second or two in which it took any.
type intake struct {
	since, split time.Time
	// total counts the calls since since, and recent those since split.
	total, recent int
}

func (in *intake) accepted(now time.Time) {
	if age := now.Sub(in.split); age >= 2*time.Second {
		*in = intake{since: now, split: now}
	} else if age >= time.Second {
		*in = intake{since: in.split, split: now, total: in.recent}
	}
	in.total++
	in.recent++
}

// rate counts the time until now, so a wait that the destination asked for is part of it.
func (in *intake) rate(now time.Time) float64 {
	return float64(in.total) / max(now.Sub(in.since).Seconds(), 1)
}
