package task

import "time"

const (
	// horizon is how far ahead, in handling time, a task claims. It hides the round trip to the
	// source, and is short enough to leave slow work to other processes.
	horizon        = 100 * time.Millisecond
	maxAhead       = 4000
	maxClaim       = 2000
	maxQueuedBytes = 8 << 20

	// After this many failures in a row, half of the first attempts come from the newest items.
	// That lasts a while, since those very items succeed.
	newestAfter = 8
	newestFor   = 2 * time.Second
	// After this many, attempts of that kind slow to floorRate per second.
	throttleAfter = 32
	floorRate     = 100
	floorStep     = 50 * time.Millisecond
)

// demand says how much to claim. If nothing, it may say when to ask again. Task.mu is held.
func (e *engine[T]) demand(now time.Time) (Demand, time.Duration) {
	if e.stats.Paused || e.settleOutage != nil {
		return Demand{}, 0
	}
	if wait := e.pacer.next.Sub(now); wait > horizon { // a row read long before its turn would be stale
		return Demand{}, wait - horizon/2
	}
	slots := e.cfg.Workers * e.cfg.BatchSize
	ahead := e.meter.ahead(now, e.cfg.Workers)
	idle := (e.cfg.Workers - e.busy) * e.cfg.BatchSize
	room := idle + ahead
	if e.cfg.Rate > 0 {
		room = min(room, e.cfg.BatchSize+int(min(e.cfg.Rate*horizon.Seconds(), maxAhead)))
	}
	// Top up only once half is gone, so that claims stay large.
	topUp := len(e.queue) <= room/2 || (len(e.queue) < idle && e.cfg.Rate == 0)
	room = min(room-len(e.queue), max(maxClaim, e.cfg.BatchSize))
	if room <= 0 || !topUp || e.queuedBytes >= maxQueuedBytes || e.unsettled-min(len(e.postponed), maxAhead) > slots+ahead {
		return Demand{}, 0
	}

	// Retries go first, but leave a quarter of the workers to fresh items. A lone worker alternates.
	// Retries are claimed ahead by their own pace: they are often timeouts, where fresh items are quick.
	window, share := slots+ahead, slots-max(slots/4, 1)
	if share == 0 && !e.retryWasLast {
		share = 1
	}
	retries := share + min(e.retryMeter.ahead(now, e.cfg.Workers), ahead)*3/4 - e.heldRetries
	e.retryWasLast = false
	if e.fresh.failures >= newestAfter {
		e.newestUntil = now.Add(newestFor)
	}
	d := Demand{
		Fresh:   e.fresh.allow(now, room),
		Retries: e.retries.allow(now, max(min(room, retries), 0)),
		Bytes:   maxQueuedBytes - e.queuedBytes,
		Window:  window,
		Newest:  now.Before(e.newestUntil),
	}
	d.Max = min(room, d.Fresh+d.Retries)
	return d, floorStep
}

// meter measures how fast items are handled.
type meter struct {
	perItem           float64 // a moving average, in nanoseconds
	since             time.Time
	current, previous int // items handled in this period and the one before
}

func (m *meter) roll(now time.Time) {
	const period = horizon
	if age := now.Sub(m.since); age > 2*period {
		m.since, m.current, m.previous = now, 0, 0
	} else if age > period {
		m.since, m.current, m.previous = now, 0, m.current
	}
}

func (m *meter) observe(now time.Time, took time.Duration, items int) {
	m.roll(now)
	m.current += items
	sample := max(float64(took)/float64(items), 1)
	if m.perItem == 0 {
		m.perItem = sample
	}
	m.perItem += (sample - m.perItem) / 16
}

// ahead is how many items to hold beyond the running ones: what the workers could handle within
// the horizon, but no more than a small multiple of what they lately did handle.
func (m *meter) ahead(now time.Time, workers int) int {
	if m.perItem == 0 {
		return 0
	}
	m.roll(now)
	capacity := float64(horizon) * float64(workers) / m.perItem
	return int(min(capacity, float64(3*(m.current+m.previous)), maxAhead))
}

// breaker slows one kind of attempt while all of them fail. Any success lifts it.
type breaker struct {
	failures int // in a row
	tokens   float64
	filled   time.Time
}

func (b *breaker) throttled() bool { return b.failures >= throttleAfter }

func (b *breaker) observe(failed bool) {
	if failed {
		b.failures++
	} else {
		b.failures, b.tokens = 0, 0
	}
}

func (b *breaker) spend() {
	if b.throttled() {
		b.tokens = max(b.tokens-1, 0)
	}
}

// allow returns how many of the wanted attempts may be made now.
func (b *breaker) allow(now time.Time, wanted int) int {
	if !b.throttled() {
		return wanted
	}
	if elapsed := now.Sub(b.filled); elapsed >= floorStep {
		b.tokens = min(b.tokens+elapsed.Seconds()*floorRate, 4*floorStep.Seconds()*floorRate)
		b.filled = now
	}
	return min(wanted, int(b.tokens))
}

// pacer spaces the starts of handlers to keep a rate.
type pacer struct {
	next  time.Time
	timer *time.Timer // set while a wake-up is due
}

// slack lets a pacer make up for timers that fire late.
const slack = 10 * time.Millisecond

func (p *pacer) spend(now time.Time, items int, rate float64) {
	if now.Sub(p.next) > slack {
		p.next = now
	}
	const longest = float64(365 * 24 * time.Hour)
	p.next = p.next.Add(time.Duration(min(float64(items)/rate*float64(time.Second), longest)))
}

func (p *pacer) stop() {
	if p.timer != nil {
		p.timer.Stop()
	}
}
