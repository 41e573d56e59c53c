package task

import "time"

// refillLimit bounds how long a batch waits for a claim that is expected to fill it.
const refillLimit = time.Second

// batching says how long a batch that is not full should wait for more items.
type batching struct {
	size    int
	maxWait time.Duration

	// backlog says that the latest claim was a large one, so the next will probably bring more.
	backlog bool
	// wantedSince is when a worker was first kept waiting for that claim.
	wantedSince time.Time
}

// claimed counts a claim that brought so many items and bytes. More says that the source's search was not over.
func (b *batching) claimed(demand Demand, items, bytes int, more bool) {
	const large = 100 // A source may give less than a large demand asks for, though it has more.
	b.backlog = more || items >= min(demand.Max, b.size, large) || 2*bytes >= demand.Bytes
	if items > 0 {
		b.wantedSince = time.Time{}
	}
}

// wait returns how long a free worker should leave so many items, the first of which was claimed at oldest.
func (b *batching) wait(now time.Time, items, bytes int, oldest time.Time) time.Duration {
	if items >= b.size || bytes >= maxQueuedBytes {
		return 0
	}
	wait := max(oldest.Add(b.maxWait).Sub(now), 0)
	if !b.backlog {
		return wait
	}
	if b.wantedSince.IsZero() {
		b.wantedSince = now
	}
	return max(wait, b.wantedSince.Add(refillLimit).Sub(now))
}
