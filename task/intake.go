package task

import (
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/task/internal/pace"
)

// wideProbe is how many items are claimed to choose a probe from, when single ones may all come from one run of bad items:
// after the first probe has failed, and once the source has shown that it offers the same items again.
const wideProbe = 256

// intake is the claimer's side of the task: it says what the task and each partition have room for, and takes in what was claimed.
// Its methods take the task's lock themselves.
type intake[T any] struct {
	mu *sync.Mutex
	d  *dispatcher[T]
	// reopening wakes the claimer when a partition that was waiting has room again.
	reopening *alarm
	// asked is the monitor's step at the latest demand.
	asked uint64
	// turnedAway says that a partition had no room since the latest demand.
	turnedAway bool
}

func (in *intake[T]) demand() (Demand, time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	d, s, now := in.d, in.d.scheduler, time.Now()
	if d.stats.Paused || d.recorder.outage.err != nil || in.overfull() {
		return Demand{}, 0
	}
	in.asked, in.turnedAway = s.lanes.monitor.Step(), false
	whole := &s.lanes.whole // With partitions it is unused, and so bounds nothing.
	wait := max(s.admission.wait(now), whole.wait(now))
	switch {
	case whole.destination.Closed():
		return in.probeDemand(whole, wait), wait
	case wait > pace.Horizon: // A row read long before its turn would be stale.
		return Demand{}, wait - pace.Horizon/2
	}
	whole.probedRepeat = false
	queued, bytes := s.ready(now)
	return d.planner.demand(now, load{
		busyWorkers: d.workers.size - d.freeWorkers(),
		queued:      queued,
		queuedBytes: bytes,
		retries:     d.tally.retries,
		unrecorded:  d.recorder.backlog(),
		rate:        lowerRate(s.admission.rate, whole.destination.Rate(now)*float64(s.batching.size)),
	})
}

// overfull bounds the jobs that the planner does not see: those in memory, and those of blocked partitions.
func (in *intake[T]) overfull() bool {
	d, q := in.d, &in.d.scheduler.queue
	return d.memory.len() >= pace.MaxAhead || q.len() >= 2*pace.MaxAhead+d.planner.slots() || q.bytes >= 4*maxQueuedBytes
}

func (in *intake[T]) probeDemand(l *lane, wait time.Duration) Demand {
	if wait > 0 || l.queued > 0 || l.destination.Probing() || in.d.freeWorkers() == 0 {
		return Demand{}
	}
	items := 1
	if failed := l.destination.FailedProbes(); failed == 1 || failed > 1 && l.probedRepeat {
		items = wideProbe
	}
	return Demand{
		Max: items, Fresh: items, Retries: items, Bytes: maxQueuedBytes, Window: in.d.planner.slots(),
		Untried: true, Newest: l.destination.ProbeNewest(),
	}
}

func (in *intake[T]) accept(demand Demand, claimed Claimed[T]) {
	d, now := in.d, time.Now()
	jobs, bytes := jobsOf(claimed, demand.Alone, now), 0
	for i := range jobs {
		j := &jobs[i]
		if bytes += j.Size; j.Err != nil {
			j.result = d.referee.decideUnusable(j)
		}
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	if !d.scheduler.lanes.partitioned { // The size of a claim says nothing of one partition's backlog.
		d.scheduler.batching.claimed(demand, len(jobs), bytes, claimed.More)
	}
	if demand.Fresh > 0 && len(jobs) == 0 && !claimed.More {
		d.planner.ranDry()
	}
	d.admit(jobs, in.asked, now)
}

// Room implements [partition.Rooms].
func (in *intake[T]) Room(name string) partition.Room {
	in.mu.Lock()
	defer in.mu.Unlock()
	l := in.d.scheduler.lanes.find(name)
	if l == nil {
		l = new(lane)
	}
	return in.room(l, time.Now())
}

func (in *intake[T]) room(l *lane, now time.Time) partition.Room {
	room := in.d.scheduler.lanes.room(l, now, in.d.laneAhead(now))
	in.turnedAway = in.turnedAway || room.Items == 0
	if wait := l.wait(now); room.Items == 0 && wait > 0 {
		in.reopening.set(now.Add(max(wait-pace.Horizon/2, pace.Horizon/2)))
	}
	return room
}

func (in *intake[T]) holdsNothing() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.d.tally.held == 0
}

func (in *intake[T]) hadRoomForAll() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !in.turnedAway
}

func (in *intake[T]) holdsNoSuspect() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.d.tally.suspects == 0
}

func (in *intake[T]) canStartAtOnce() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.d.freeWorkers() > 0 && in.d.scheduler.queue.len() == 0 && !in.d.stats.Paused
}
