package pace

import "time"

// slack lets a pacer make up for timers that fire late.
const slack = 10 * time.Millisecond

// Pacer spaces the starts of handlers to keep a rate.
type Pacer struct {
	next time.Time
}

// Wait returns how long the next start must wait, or zero.
func (p *Pacer) Wait(now time.Time) time.Duration {
	if !now.Before(p.next) {
		return 0
	}
	return p.next.Sub(now)
}

// Spend counts a start, at a rate in items per second.
func (p *Pacer) Spend(now time.Time, items int, rate float64) {
	if now.Sub(p.next) > slack {
		p.next = now
	}
	const longest = float64(365 * 24 * time.Hour)
	p.next = p.next.Add(time.Duration(min(float64(items)/rate*float64(time.Second), longest)))
}

// Within returns how many items a rate starts within the horizon.
func Within(rate float64) int { return int(min(rate*Horizon.Seconds(), MaxAhead)) }
