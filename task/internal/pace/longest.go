package pace

import "time"

// longestLasts is how long a [Longest] remembers when there are no calls.
const longestLasts = time.Minute

// Longest follows how long the slower calls take. A slow call raises it at once, and each quicker one lowers it a little.
type Longest struct {
	took time.Duration
	at   time.Time
}

// Observe counts one call of the handler.
func (l *Longest) Observe(now time.Time, took time.Duration) {
	before := l.Get(now)
	l.took, l.at = max(took, before-before/32), now
}

// Get returns zero if there has been no call lately.
func (l *Longest) Get(now time.Time) time.Duration {
	if now.Sub(l.at) > longestLasts {
		return 0
	}
	return l.took
}
