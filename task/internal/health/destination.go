package health

import "time"

const (
	// outageAfter is how many items must fail in a row to begin an outage.
	outageAfter = 5
	// A refusal adds refusalWeight to a score, and a success takes one off. At limitScore the destination
	// is left alone. That takes three refusals in a row, or more than one call in five over time.
	refusalWeight = 4
	limitScore    = 3 * refusalWeight
	// maxLimitWait bounds how long refusals hold up items other than those refused.
	maxLimitWait = 30 * time.Second
	// maxProbeWait leaves time to claim the item, so that probes are never more than 30 s apart.
	maxProbeWait = 29 * time.Second
)

// Destination is the health of one destination. The zero value is healthy.
type Destination struct {
	// lastSuccess is the step at which the latest successful call began.
	lastSuccess uint64
	// keepUntil is when its failures are too old to matter.
	keepUntil time.Time
	streak

	// limited says that it refused several items, and has not yet taken a probe.
	limited      bool
	refusalScore int
	throttle     throttle
	intake       intake

	probeAt time.Time
	probing bool // A probe is running.
}

// streak is all that a success wipes out.
type streak struct {
	// failingSince is the time of the first failure or refusal, and downSince that of the first sign of an outage.
	failingSince, downSince time.Time
	lastError               string
	// witnesses counts the items whose first failure speaks for an outage.
	witnesses  int
	outage     bool
	outageStep uint64 // The outage began then.
	probes     int

	// Items that are held back go again together, in rounds that lie ever further apart.
	rounds      int
	nextRound   time.Time
	heldInRound int
}

// Closed reports whether only probes may call it: one at a time, each with one item.
func (d *Destination) Closed() bool { return d.outage || d.limited }

// WentDownAfter reports whether it is in an outage that began after a moment that [Monitor.Step] gave.
func (d *Destination) WentDownAfter(step uint64) bool { return d.outage && d.outageStep > step }

// FailedProbes counts the probes of the present outage.
func (d *Destination) FailedProbes() int { return d.probes }

// Probing reports whether a probe is running.
func (d *Destination) Probing() bool { return d.probing && d.Closed() }

// ProbeNewest reports whether the next probe should take the newest item. Probes take the two ends
// of the backlog in turn, since bad items often lie together.
func (d *Destination) ProbeNewest() bool { return d.outage && d.probes%2 == 0 }

// Wait returns how long the next call must wait, or zero.
func (d *Destination) Wait(now time.Time) time.Duration {
	if d.Closed() {
		return max(d.probeAt.Sub(now), 0)
	}
	return d.throttle.wait(now)
}

// Rate returns the calls a second that it may get now, or zero for no bound.
func (d *Destination) Rate(now time.Time) float64 { return d.throttle.rate(now) }

// Down reports whether there has been a sign of an outage since the last success.
func (d *Destination) Down() bool { return !d.downSince.IsZero() }

// Forgettable reports whether the zero value would do as well.
func (d *Destination) Forgettable(now time.Time) bool { return now.After(d.keepUntil) }

// holdForRound returns how long an item that is held back must wait.
func (d *Destination) holdForRound(now time.Time, firstWait time.Duration) time.Duration {
	if !now.Before(d.nextRound) {
		wait := min(firstWait, maxProbeWait)
		for range d.rounds {
			if wait = min(2*wait, maxProbeWait); wait == maxProbeWait {
				break
			}
		}
		d.rounds++
		d.nextRound, d.heldInRound = now.Add(wait), 0
	}
	return d.nextRound.Sub(now)
}

// succeeded ends an outage. One that ends at its first probe was the items' own trouble, and needs no ramp.
func (d *Destination) succeeded(now time.Time, step uint64) {
	if d.outage && d.probes > 0 {
		d.throttle.ramp(now)
	}
	d.streak = streak{}
	d.lastSuccess = max(d.lastSuccess, step)
	d.refusalScore = max(d.refusalScore-1, 0)
	d.intake.accepted(now)
}

// refused counts a refusal that speaks for a limit on the whole destination.
func (d *Destination) refused(now time.Time) {
	d.refusalScore += refusalWeight
	d.limited = d.limited || d.refusalScore >= limitScore
	if !d.limited && d.throttle.rate(now) > 0 && d.intake.total > 0 {
		d.throttle.keepTo(now, d.intake.rate(now))
	}
}

// reopen ends the wait for a rate limit, at the pace that the destination took across that wait.
func (d *Destination) reopen(now time.Time) {
	if d.intake.total > 0 {
		d.throttle.keepTo(now, d.intake.rate(now))
	} else {
		d.throttle.ramp(now)
	}
	d.throttle.started(now)
	d.limited, d.refusalScore = false, 0
}

func (d *Destination) markDown(now time.Time) {
	if !d.Down() {
		d.downSince = now
	}
}
