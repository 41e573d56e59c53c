package side

import (
	"sync"
	"time"
)

// Alarm says when to look for due entries again. Whoever frees an entry sets it. The zero Alarm is ringing.
type Alarm struct {
	mu sync.Mutex
	at time.Time
}

// RingIn makes the alarm ring after d at the latest.
func (a *Alarm) RingIn(d time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at := time.Now().Add(d); at.Before(a.at) {
		a.at = at
	}
}

// Ringing reports whether it is time to look.
func (a *Alarm) Ringing() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !time.Now().Before(a.at)
}

// Silence stops the alarm. Call it before looking, so that a RingIn during the look is kept.
func (a *Alarm) Silence() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.at = time.Now().Add(time.Hour)
}
