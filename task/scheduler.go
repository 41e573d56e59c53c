package task

import (
	"slices"
	"time"

	"github.com/lastcall/lastcall/task/internal/health"
)

// scheduler picks the next call from the queue, within all that admission, the lanes and batching allow.
// It is told the time. Its methods need the task's lock.
type scheduler[T any] struct {
	queue     queue[T]
	admission admission
	lanes     lanes
	batching  batching
}

func (s *scheduler[T]) push(j *job[T]) {
	j.lane = s.lanes.enter(j.partition)
	s.queue.push(j)
}

// remove takes out of a line the jobs that match, except its first keep jobs.
func (s *scheduler[T]) remove(l *line[T], keep int, match func(*job[T]) bool, now time.Time) []*job[T] {
	removed := s.queue.remove(l, keep, match)
	for _, j := range removed {
		s.lanes.leave(j.lane, now)
	}
	return removed
}

// next appends the jobs of the next call. If none may start, it says when to ask again, unless that depends on other calls.
// During a stop only volatile jobs are left, and they cannot wait for their destination.
func (s *scheduler[T]) next(into []*job[T], now time.Time, stopping bool) (_ []*job[T], _ health.Call, retryIn time.Duration) {
	if wait := s.admission.wait(now); wait > 0 {
		return into, health.Call{}, wait
	}
	into = s.queue.take(into, func(l *line[T]) int {
		if stopping {
			return l.batch(s.batching.size)
		}
		if s.lanes.full(l.lane) {
			return 0
		}
		if wait := s.wait(l, now); wait > 0 {
			if retryIn == 0 || wait < retryIn {
				retryIn = wait
			}
			return 0
		}
		if l.lane.destination.Closed() {
			s.putProbeFirst(l)
			return 1
		}
		return l.batch(s.batching.size)
	})
	if len(into) == 0 {
		return into, health.Call{}, retryIn
	}
	s.admission.started(now, len(into))
	return into, s.lanes.started(into[0].lane, now, len(into)), 0
}

// wait returns how long a line must wait for its lane, or should wait to fill its batch.
func (s *scheduler[T]) wait(l *line[T], now time.Time) time.Duration {
	head := l.jobs[0]
	cannotFill := head.single || head.alone || head.volatile || l.lane.destination.Closed()
	if wait := l.lane.wait(now); wait > 0 || cannotFill {
		return wait
	}
	return s.batching.wait(now, len(l.jobs), l.bytes, head.claimed)
}

// putProbeFirst moves to the front the job that is least likely to fail by its own fault: one that has not failed yet,
// or else the one that failed longest ago. Among equals each probe tries another place, since bad items often lie together.
func (s *scheduler[T]) putProbeFirst(l *line[T]) {
	var best []int
	var bestFailed uint64
	for i, j := range l.jobs {
		switch failed := s.lanes.monitor.LastFailed(j.identity()); {
		case i == 0 || failed < bestFailed:
			best, bestFailed = append(best[:0], i), failed
		case failed == bestFailed:
			best = append(best, i)
		}
	}
	tenths := 9 - 2*(l.lane.destination.FailedProbes()%5) // That is 9, 7, 5, 3, 1, and round again.
	at := best[len(best)*tenths/10]
	probe := l.jobs[at]
	copy(l.jobs[1:at+1], l.jobs[:at])
	l.jobs[0] = probe
	l.lane.probedRepeat = l.lane.probedRepeat || bestFailed > 0
}

// blocked reports whether a line waits for something other than a free worker.
func (s *scheduler[T]) blocked(l *line[T], now time.Time) bool {
	fillsUp := s.batching.maxWait > 0 && len(l.jobs) < s.batching.size
	return s.lanes.full(l.lane) || l.lane.wait(now) > 0 || fillsUp
}

// ready counts the items and bytes that stand between a new claim and the workers.
// Those of a partition that is blocked do not, or it would keep the others from being claimed.
func (s *scheduler[T]) ready(now time.Time) (items, bytes int) {
	for _, l := range s.queue.lines {
		if !s.lanes.partitioned || !s.blocked(l, now) {
			items += len(l.jobs)
			bytes += l.bytes
		}
	}
	return items, bytes
}

// holdsVolatile reports whether a volatile job is at the front of a line.
func (s *scheduler[T]) holdsVolatile() bool {
	return slices.ContainsFunc(s.queue.lines, func(l *line[T]) bool { return l.jobs[0].volatile })
}
