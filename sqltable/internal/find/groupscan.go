package find

import (
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// groupRow is a row in its group's queue.
type groupRow struct {
	key       key.Key
	partition string
}

// groupScan sorts pending rows into a queue per group.
type groupScan struct {
	// ours are the groups that have a row running in this process.
	ours map[int64]bool
	// taken counts the rows that each group was given since the last scan.
	taken map[int64]int
	// quotas is nil without partitions.
	quotas *quotas

	queues map[int64][]groupRow
	// order has the groups with a queue, by their first row.
	order []int64
	// closed are the groups whose further rows are of no use.
	closed map[int64]bool
	kept   int
	// refused says that a row was left out for lack of room in its queue.
	refused bool

	// deadFirst has the dead row of each group that begins with one, until a row is found behind it.
	deadFirst map[int64]key.Key
	// blocker is the first dead row that has a row behind it. alive says that some group begins with a row that is not dead.
	blocker *key.Key
	alive   bool
}

func (s *groupScan) add(r row) bool {
	queue, queued := s.queues[r.group]
	if s.closed[r.group] {
		if dead, found := s.deadFirst[r.group]; found && dead != r.key {
			s.blocker, s.deadFirst = &dead, nil
		}
		return false
	}
	if r.state != side.Dead {
		s.alive = true
	} else if !queued && s.blocker == nil && !r.groupValue.null && len(s.deadFirst) < maxKept {
		s.deadFirst[r.group] = r.key
	}

	if r.state != 0 {
		// A row with an entry holds back the rest of its group. The exception is a group's first row
		// that runs in this process, since the finder is told when that ends.
		if runsHere := s.ours[r.group] && r.state <= side.Alone; queued || !runsHere {
			s.close(r)
		}
		return false
	}
	if len(queue) >= max(minDepth, depthFactor*s.taken[r.group]) || s.quotas != nil && !s.quotas.admit(r.partition) {
		s.refused = true
		s.close(r) // a gap in a queue would skip rows
		return false
	}
	if !queued {
		s.order = append(s.order, r.group)
	}
	s.queues[r.group] = append(queue, groupRow{r.key, r.partition})
	s.kept++
	return true
}

// close ends the queue of a row's group. A row without a group has no others to hold back.
func (s *groupScan) close(r row) {
	if !r.groupValue.null {
		s.closed[r.group] = true
	}
}

func (s *groupScan) sated(r row) (value, bool) {
	if s.quotas != nil && s.quotas.full(r.partition) {
		return r.partitionValue, true
	}
	// A dead row alone says nothing of whether others wait behind it.
	dead, found := s.deadFirst[r.group]
	return r.groupValue, s.closed[r.group] && (!found || dead != r.key)
}

func (s *groupScan) usable() int {
	if s.quotas != nil {
		return s.quotas.open
	}
	return len(s.queues)
}

func (s *groupScan) turnedAway() bool { return s.refused }
