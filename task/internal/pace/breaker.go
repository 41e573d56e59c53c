package pace

import "time"

const (
	// After throttleAfter failures in a row, attempts slow to floorRate per second.
	throttleAfter = 32
	floorRate     = 100
	// BreakerStep is how often a throttled [Breaker] allows more.
	BreakerStep = 50 * time.Millisecond
)

// Breaker slows one kind of attempt while all of them fail. A success lifts it.
type Breaker struct {
	failures, successes int
	tokens              float64
	filled              time.Time
}

// Failures counts the failures since the last success.
func (b *Breaker) Failures() int { return b.failures }

// Successes counts the successes since the last failure.
func (b *Breaker) Successes() int { return b.successes }

// Throttled reports whether attempts are being slowed.
func (b *Breaker) Throttled() bool { return b.failures >= throttleAfter }

// Observe counts the end of one attempt.
func (b *Breaker) Observe(failed bool) {
	if failed {
		b.failures++
		b.successes = 0
	} else {
		b.successes++
		b.failures, b.tokens = 0, 0
	}
}

// Spend counts one of the attempts that Allow allowed.
func (b *Breaker) Spend() {
	if b.Throttled() {
		b.tokens = max(b.tokens-1, 0)
	}
}

// Allow returns how many of the wanted attempts may be made now.
func (b *Breaker) Allow(now time.Time, wanted int) int {
	if !b.Throttled() {
		return wanted
	}
	if elapsed := now.Sub(b.filled); elapsed >= BreakerStep {
		burst := 4 * BreakerStep.Seconds() * floorRate
		b.tokens = min(b.tokens+elapsed.Seconds()*floorRate, burst)
		b.filled = now
	}
	return min(wanted, int(b.tokens))
}
