package task

import (
	"time"

	"github.com/lastcall/lastcall/task/internal/pace"
)

const (
	maxClaim       = 2000
	maxQueuedBytes = 8 << 20

	// After newestAfter first attempts have failed in a row, half of the next come from the newest items.
	// Those very items may succeed, so it ends only newestFor after as many have succeeded in a row, or the backlog has run out.
	newestAfter = 8
	newestFor   = 2 * time.Second

	// failingLasts is how long after its last attempt an idle task still shows as throttled.
	failingLasts = 4 * time.Second
)

// load is what a task holds at one moment.
type load struct {
	busyWorkers         int
	queued, queuedBytes int
	// retries counts the items in hand that had failed before.
	retries int
	// unrecorded counts the results that the source has yet to take.
	unrecorded int
	// rate bounds the items started per second, unless it is zero.
	rate float64
}

// planner works out how much to claim, and how to share it between first attempts and retries.
type planner struct {
	workers, batchSize int

	meter, retryMeter pace.Meter
	fresh, retries    pace.Breaker
	retryWasLast      bool
	lastFailed        bool
	lastAttempt       time.Time
	// oldestFail says that first attempts have had a run of failures, and that nothing has ended it since.
	oldestFail  bool
	newestUntil time.Time
	// topUpAt is the length of the queue at which the next claim is due.
	topUpAt int
}

// slots is how many items the workers hold when all are busy.
func (p *planner) slots() int { return p.workers * p.batchSize }

// demand says how much to claim. If nothing, it may say when to ask again.
func (p *planner) demand(now time.Time, l load) (Demand, time.Duration) {
	slots := p.slots()
	ahead := p.meter.Ahead(now, p.workers)
	room := p.room(l, ahead)
	if room <= 0 || l.queuedBytes >= maxQueuedBytes || l.unrecorded > slots+ahead {
		return Demand{}, 0
	}
	if p.oldestFail {
		p.newestUntil = now.Add(newestFor)
	}
	retries := min(room, p.retryShare(now, ahead)-l.retries)
	d := Demand{
		Fresh:   p.fresh.Allow(now, room),
		Retries: p.retries.Allow(now, max(retries, 0)),
		Bytes:   maxQueuedBytes - l.queuedBytes,
		Window:  slots + ahead,
		Newest:  now.Before(p.newestUntil),
	}
	d.Max = min(room, d.Fresh+d.Retries)
	p.retryWasLast = false
	return d, pace.BreakerStep
}

// room returns how many items the queue lacks. It is zero until half are gone, so that claims stay large.
func (p *planner) room(l load, ahead int) int {
	idle := (p.workers - l.busyWorkers) * p.batchSize
	full := idle + ahead
	if l.rate > 0 {
		full = min(full, p.batchSize+pace.Within(l.rate))
	}
	p.topUpAt = max(full/2, p.slots())
	workersStarve := l.queued < idle && (l.rate == 0 || l.queued < p.batchSize)
	if l.queued > full/2 && !workersStarve {
		return 0
	}
	return min(full-l.queued, max(maxClaim, p.batchSize))
}

// retryShare returns how many retries the task may hold. They leave a quarter of the workers to first attempts,
// and a lone worker alternates. They are claimed ahead by their own pace, since they are often timeouts.
func (p *planner) retryShare(now time.Time, ahead int) int {
	slots := p.slots()
	share := slots - max(slots/4, 1)
	if share == 0 && !p.retryWasLast {
		share = 1
	}
	return share + min(p.retryMeter.Ahead(now, p.workers), ahead)*3/4
}

// claimed counts one item that the source gave.
func (p *planner) claimed(retry bool) {
	p.retryWasLast = retry
	p.breaker(retry).Spend()
}

// called measures one call of the handler.
func (p *planner) called(now time.Time, took time.Duration, items int, retry bool) {
	p.meter.Observe(now, took, items)
	if retry {
		p.retryMeter.Observe(now, took, items)
	}
}

// attempted counts one success or failure.
func (p *planner) attempted(now time.Time, retry, failed bool) {
	p.breaker(retry).Observe(failed)
	p.lastFailed, p.lastAttempt = failed, now
	if !retry {
		p.oldestFail = p.fresh.Failures() >= newestAfter || p.oldestFail && p.fresh.Successes() < newestAfter
	}
}

// ranDry is told that the source had no first attempt to give, so no failing item is in the way of another.
func (p *planner) ranDry() { p.oldestFail = false }

// forgetPace is for work that has turned slow.
func (p *planner) forgetPace() { p.meter, p.retryMeter = pace.Meter{}, pace.Meter{} }

// failing reports whether attempts are failing now, and being slowed for it. A breaker alone cannot tell:
// it stays throttled until the next attempt of its kind, which may never come.
func (p *planner) failing(now time.Time, running bool) bool {
	active := running || now.Sub(p.lastAttempt) < failingLasts
	return active && p.lastFailed && (p.fresh.Throttled() || p.retries.Throttled())
}

func (p *planner) breaker(retry bool) *pace.Breaker {
	if retry {
		return &p.retries
	}
	return &p.fresh
}
