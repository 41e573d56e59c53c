package scope

import "time"

// UntilBeat returns the time to the next whole multiple of period on the clock. Recurring
// work that waits for it shares one wake-up of the process, which is most of what idling costs.
func UntilBeat(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}
