package find

import (
	"maps"
	"sync"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// groupQueues holds the next rows of each group, and gives the groups their turns. It is safe for concurrent use.
type groupQueues struct {
	mu     sync.Mutex
	queues map[int64][]groupRow
	// ready has the groups with a queue and no running row, each in the partition of its next row.
	ready   turns[int64]
	running map[int64]int
	// closed are the groups that have rows which are not in their queue, so that no new row may join it.
	// closedInScan are those that were closed since the running scan began.
	closed, closedInScan map[int64]bool
	// These count the rows that were handed out since the last scan began.
	takenOfGroup     map[int64]int
	takenOfPartition map[string]int
}

func newGroupQueues() *groupQueues {
	return &groupQueues{
		queues: map[int64][]groupRow{}, running: map[int64]int{}, closed: map[int64]bool{}, closedInScan: map[int64]bool{},
		takenOfGroup: map[int64]int{}, takenOfPartition: map[string]int{},
	}
}

// groups counts the groups that have a queue.
func (g *groupQueues) groups() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.queues)
}

// canDeal reports whether a search would get all that it asks for.
func (g *groupQueues) canDeal(search Search) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ready.canDeal(search.Max, search.Shares)
}

// has reports whether a row of a partition is ready.
func (g *groupQueues) has(partition string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.ready.waiting(partition)) > 0
}

// beginScan returns an empty scan. shares is nil without partitions.
func (g *groupQueues) beginScan(shares *Shares) *groupScan {
	g.mu.Lock()
	defer g.mu.Unlock()
	scan := &groupScan{
		ours: make(map[int64]bool, len(g.running)), taken: g.takenOfGroup,
		queues: map[int64][]groupRow{}, closed: map[int64]bool{}, deadFirst: map[int64]key.Key{},
	}
	for group := range g.running {
		scan.ours[group] = true
	}
	if shares != nil {
		scan.quotas = newQuotas(shares, g.takenOfPartition)
	}
	g.takenOfGroup, g.takenOfPartition, g.closedInScan = map[int64]int{}, map[string]int{}, map[int64]bool{}
	return scan
}

// replace takes the queues of a scan. If that was not complete, it keeps those of the groups that the scan did not reach.
func (g *groupQueues) replace(scan *groupScan, complete bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !complete {
		for group := range scan.queues {
			scan.closed[group] = true
		}
		for group, queue := range g.queues {
			if !scan.closed[group] && scan.kept < maxKept {
				scan.queues[group] = queue
				scan.order = append(scan.order, group)
				scan.kept += len(queue)
			}
		}
		if len(g.closed) < maxKept {
			maps.Copy(scan.closed, g.closed)
		}
	}
	maps.Copy(scan.closed, g.closedInScan)

	// Groups that were waiting for their turn keep it.
	waiting := map[int64]bool{}
	for _, l := range g.ready.order {
		maps.Copy(waiting, lists.Set(l.items))
	}
	first, later := lists.Split(scan.order, func(group int64) bool { return waiting[group] })
	var ready turns[int64]
	for _, group := range append(first, later...) {
		if g.running[group] == 0 {
			ready.push(scan.queues[group][0].partition, group)
		}
	}
	g.ready.replace(ready)
	g.queues, g.closed = scan.queues, scan.closed
}

// extend queues rows that are newer than the last scan.
func (g *groupQueues) extend(rows []row) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range rows {
		if r.state != 0 {
			g.closed[r.group] = true
		}
		if g.closed[r.group] {
			continue
		}
		if len(g.queues[r.group]) == 0 && g.running[r.group] == 0 {
			g.ready.push(r.partition, r.group)
		}
		g.queues[r.group] = append(g.queues[r.group], groupRow{r.key, r.partition})
	}
}

// next returns the next row of up to n groups, and whether more may be ready.
// If the search asks for the newest rows, every second one is from the group whose turn is last.
func (g *groupQueues) next(n int, search Search) (found []Candidate, more bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	more = g.ready.deal(n, search.Shares, func(l *line[int64], room partition.Room) (dealt int) {
		for dealt < room.Items && len(l.items) > 0 {
			var group int64
			fromEnd := room.Newest || search.Newest && (len(found)%2 == 0) == search.Untried
			if last := len(l.items) - 1; fromEnd {
				group, l.items = l.items[last], l.items[:last]
			} else {
				group = l.pop(1)[0]
			}
			if len(g.queues[group]) > 0 && g.running[group] == 0 {
				found = append(found, g.start(group))
				dealt++
			}
		}
		return dealt
	})
	return found, more
}

// start takes the first row from a group's queue.
func (g *groupQueues) start(group int64) Candidate {
	queue := g.queues[group]
	g.running[group]++
	g.takenOfGroup[group]++
	g.takenOfPartition[queue[0].partition]++
	if g.queues[group] = queue[1:]; len(queue) == 1 {
		delete(g.queues, group)
	}
	return Candidate{Key: queue[0].key, Group: group}
}

// started notes a row that was claimed through its entry.
func (g *groupQueues) started(group int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running[group]++
}

// ended gives a group its next turn if its row is done. Otherwise that row holds the others back, and they are forgotten.
func (g *groupQueues) ended(group int64, done bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running[group]--; g.running[group] <= 0 {
		delete(g.running, group)
	}
	if !done {
		delete(g.queues, group)
		g.closed[group], g.closedInScan[group] = true, true
	} else if queue := g.queues[group]; len(queue) > 0 {
		g.ready.push(queue[0].partition, group)
	}
}
