package health

import (
	"time"

	"github.com/lastcall/lastcall/task/internal/recent"
)

const (
	// refusalsAreFreeFor is how long refusals cost nothing while nothing succeeds, if the grace is shorter.
	refusalsAreFreeFor = 10 * time.Minute
	// refusalsAreTroubleAfter is how long a destination may refuse everything before that is worth showing.
	refusalsAreTroubleAfter = time.Minute
	// claimSlack is how long after its poll an item that is due may take to reach a worker.
	claimSlack = 3 * time.Second
)

// Kind is what a failure says about the destination.
type Kind int

const (
	// Unclear may be the item's fault or the destination's, as with a 401 or a 500.
	Unclear Kind = iota
	// Unreachable is strong evidence of an outage, such as a failure to connect.
	Unreachable
	// Refused is a rate limit.
	Refused
)

// Failure is one item's part in a call that did not succeed for it.
type Failure struct {
	// Item is the same for every delivery of the item.
	Item    string
	Attempt int
	Kind    Kind
	Error   string
	// Told is the wait that the destination asked for, or zero.
	Told time.Duration

	// Excused and Delay are set by [Monitor.End]. An excused item spends no attempt, and waits for Delay.
	Excused bool
	Delay   time.Duration
}

// Call is a call that has begun.
type Call struct {
	step  uint64
	probe bool
}

// Monitor applies a task's settings to each of its destinations, and remembers the items that failed.
type Monitor struct {
	// Grace is how long an outage excuses failures. With zero there are no outages, only rate limits.
	Grace time.Duration
	// MinBackoff and MaxBackoff are those of the task.
	MinBackoff, MaxBackoff time.Duration
	PollInterval           time.Duration

	// step orders the beginnings and ends of calls, which a clock cannot do.
	step   uint64
	failed recent.Map[past]
}

type past struct {
	step    uint64 // Its latest call ended then.
	refused bool   // It was refused while its destination was open.
}

// Step returns the present moment, in the order of calls.
func (m *Monitor) Step() uint64 { return m.step }

// Begin counts the start of a call. Each must be followed by one End.
func (m *Monitor) Begin(d *Destination, now time.Time) Call {
	if !d.keepUntil.IsZero() && d.Forgettable(now) {
		*d = Destination{}
	}
	m.step++
	d.throttle.started(now)
	d.probing = d.probing || d.Closed()
	return Call{step: m.step, probe: d.Closed()}
}

// End counts the end of a call, which may have succeeded for some items and failed for others, and judges the failures.
func (m *Monitor) End(d *Destination, c Call, now time.Time, succeeded bool, failures []Failure) {
	m.step++
	if c.probe {
		d.probing = false
	}
	refused := false
	for _, f := range failures {
		refused = refused || f.Kind == Refused
	}
	if c.probe && d.limited && !refused && (succeeded || len(failures) > 0) {
		d.reopen(now)
	}
	if succeeded {
		d.succeeded(now, c.step)
	}
	if len(failures) > 0 {
		m.fail(d, c, now, succeeded, failures)
	}
}

// fail judges each failure by the state before the call ended, and only then lets the failures change that state.
// Partly says that the call succeeded for other items.
func (m *Monitor) fail(d *Destination, c Call, now time.Time, partly bool, failures []Failure) {
	if d.failingSince.IsZero() {
		d.failingSince = now
	}
	d.lastError = failures[0].Error
	inGrace := m.Grace > 0 && (!d.Down() || now.Sub(d.downSince) < m.Grace)
	d.outage = d.outage && inGrace

	var longest, longestRefusal time.Duration
	speaksForLimit := false
	for i := range failures {
		f := &failures[i]
		longest = max(longest, f.Told)
		before, known := m.failed.Get(f.Item)
		switch {
		case f.Kind == Refused:
			m.judgeRefusal(d, now, f)
			longestRefusal = max(longestRefusal, f.Delay)
			// An item that is refused again may have a limit of its own, so only first refusals are evidence.
			speaksForLimit = speaksForLimit || !before.refused
			before.refused = before.refused || !d.Closed()
		case inGrace:
			m.judgeFailure(d, c, now, f, known, known && d.lastSuccess > before.step)
		default:
			continue
		}
		longest = max(longest, f.Delay)
		m.failed.Set(f.Item, past{m.step, before.refused})
	}

	if speaksForLimit {
		d.refused(now)
	}
	switch {
	case partly: // The destination is up, however many items it turned down.
		d.witnesses, d.heldInRound = 0, 0
	case d.outage && c.probe:
		d.probes++
		d.probeAt = now.Add(d.holdForRound(now, m.MinBackoff))
	case !d.outage && inGrace && max(d.witnesses, d.heldInRound) >= outageAfter:
		// The first probe does not wait, so that a run of bad items holds up the others for no time at all.
		d.outage, d.outageStep, d.probeAt = true, m.step, now
		d.markDown(now)
	}
	if until := now.Add(min(longestRefusal, maxLimitWait)); d.Closed() && until.After(d.probeAt) {
		d.probeAt = until
	}
	// Failures after the grace are remembered too, or a new grace would begin while they go on.
	if until := now.Add(longest + m.MaxBackoff + refusalsAreFreeFor); longest > 0 || m.Grace > 0 {
		d.keepUntil = later(d.keepUntil, until)
	}
}

func (m *Monitor) judgeRefusal(d *Destination, now time.Time, f *Failure) {
	f.Excused = now.Sub(d.failingSince) < max(m.Grace, refusalsAreFreeFor)
	if f.Delay = f.Told; f.Told == 0 {
		f.Delay = d.holdForRound(now, m.MinBackoff)
	}
}

func (m *Monitor) judgeFailure(d *Destination, c Call, now time.Time, f *Failure, known, othersSucceeded bool) {
	f.Excused = d.outage || f.Kind == Unreachable && !othersSucceeded
	if !known && (f.Attempt == 1 || f.Excused) {
		d.witnesses++
	}
	switch {
	case !f.Excused:
	case d.outage && !c.probe && d.rounds > 0: // It began before the outage, and must not put off the next probe.
		f.Delay = max(f.Told, d.nextRound.Sub(now), min(m.MinBackoff, maxProbeWait))
	default:
		f.Delay = max(f.Told, d.holdForRound(now, m.MinBackoff))
		d.heldInRound++
		d.markDown(now)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Forget drops what is known of an item that is done or dead.
func (m *Monitor) Forget(item string) { m.failed.Delete(item) }

// LastFailed orders items by their latest failure. It is zero for an item that has not failed here.
func (m *Monitor) LastFailed(item string) uint64 {
	before, _ := m.failed.Get(item)
	return before.step
}

// Trouble returns since when the destination has kept items waiting, and its latest error. The time is zero
// if it does not. That includes a destination that may still be down, but that no item has asked for since it
// could have been called again. Wanted says that one is asking now.
func (m *Monitor) Trouble(d *Destination, now time.Time, wanted bool) (since time.Time, lastError string) {
	if !wanted && now.Sub(later(d.nextRound, d.probeAt)) > m.PollInterval+claimSlack {
		return time.Time{}, ""
	}
	switch {
	case d.Down() && now.Sub(d.downSince) < m.Grace:
		return d.downSince, d.lastError
	case d.limited && !d.failingSince.IsZero() && now.Sub(d.failingSince) >= refusalsAreTroubleAfter:
		return d.failingSince, d.lastError
	}
	return time.Time{}, ""
}
