package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/task/internal/health"
	"github.com/lastcall/lastcall/task/internal/pace"
)

const (
	// maxLanes bounds the partitions that are remembered while they have no work in the task.
	maxLanes = 1 << 17
	// lanesPerSweep bounds the time for which one sweep holds the task's lock.
	lanesPerSweep = 4096
	listedOutages = 100
)

// lanes is admission by partition: it says which partition may start a call, and how much each may have claimed.
// It is told the time. Its methods need the task's lock.
type lanes struct {
	// partitioned is false for a source with no partitions. Its one lane is bounded only by its destination's health.
	partitioned bool
	// workers and rate bound each lane. The slow and down ones together get impairedWorkers.
	workers, impairedWorkers int
	// wantedWorkers is the config's bound on each partition, or zero for the default.
	wantedWorkers int
	rate          float64
	batchSize     int
	monitor       health.Monitor

	whole  lane
	byName map[string]*lane
	// These are the sums over the impaired lanes.
	impairedQueued, impairedRunning int
	lastQuickCall                   time.Time
}

// divide gives each partition a lane, with these limits. Zero stands for the default.
func (ls *lanes) divide(workers int, rate float64) {
	ls.partitioned, ls.byName = true, map[string]*lane{}
	ls.wantedWorkers, ls.rate = workers, rate
	ls.setWorkers(ls.workers)
}

// setWorkers shares out the task's workers.
func (ls *lanes) setWorkers(total int) {
	ls.workers = total
	if ls.partitioned {
		half := max(total/2, 1)
		ls.workers, ls.impairedWorkers = min(cmp.Or(ls.wantedWorkers, half), total), half
	}
}

// find returns a lane, or nil if nothing is known of it.
func (ls *lanes) find(name string) *lane {
	if !ls.partitioned {
		return &ls.whole
	}
	return ls.byName[name]
}

// enter counts an item that joins the queue, and returns its lane.
func (ls *lanes) enter(name string) *lane {
	l := ls.find(name)
	if l == nil {
		l = &lane{name: name}
		ls.byName[name] = l
	}
	ls.add(l, 1, 0)
	return l
}

// leave counts an item that leaves the queue without a call.
func (ls *lanes) leave(l *lane, now time.Time) {
	ls.add(l, -1, 0)
	ls.dropIfIdle(l, now)
}

// started counts a call that takes so many items from the queue.
func (ls *lanes) started(l *lane, now time.Time, items int) health.Call {
	if ls.rate > 0 {
		l.pacer.Spend(now, items, ls.rate)
	}
	ls.add(l, -items, 1)
	return ls.monitor.Begin(&l.destination, now)
}

// ended counts the end of a call, which the monitor has been told of.
func (ls *lanes) ended(l *lane, now time.Time, took time.Duration) {
	if took < quickCall {
		ls.lastQuickCall = now
	}
	if ls.partitioned {
		l.timed(now, took, now.Sub(ls.lastQuickCall) < slownessLasts)
	}
	ls.add(l, 0, -1)
	ls.dropIfIdle(l, now)
}

// stillRunning takes note of a call that has not ended.
func (ls *lanes) stillRunning(l *lane, now time.Time, age time.Duration) {
	if age > verySlowCall {
		l.timed(now, age, false)
		ls.add(l, 0, 0)
	}
}

// add changes a lane's counts, and brings the sums over the impaired lanes up to date.
func (ls *lanes) add(l *lane, queued, running int) {
	if l.impaired {
		ls.impairedQueued -= l.queued
		ls.impairedRunning -= l.running
	}
	l.queued += queued
	l.running += running
	if l.impaired = ls.partitioned && (l.slow() || l.destination.Down()); l.impaired {
		ls.impairedQueued += l.queued
		ls.impairedRunning += l.running
	}
}

func (ls *lanes) dropIfIdle(l *lane, now time.Time) {
	if ls.partitioned && !l.hasWork() && (len(ls.byName) > maxLanes || l.forgettable(now)) {
		delete(ls.byName, l.name)
	}
}

// sweep forgets some of the lanes that time has made forgettable. Each call begins at a random place.
func (ls *lanes) sweep(now time.Time) {
	visited := 0
	for _, l := range ls.byName {
		if ls.dropIfIdle(l, now); visited == lanesPerSweep {
			return
		}
		visited++
	}
}

// full reports whether a lane has to wait for a call to end before it may start another.
func (ls *lanes) full(l *lane) bool {
	return l.running >= ls.workers || l.destination.Probing() || l.impaired && ls.impairedRunning >= ls.impairedWorkers
}

// itemRate returns the items a second that a lane may start now, or zero for no bound.
func (ls *lanes) itemRate(l *lane, now time.Time) float64 {
	return lowerRate(ls.rate, l.destination.Rate(now)*float64(ls.batchSize))
}

// lowerRate returns the stricter of two rates, where zero is no bound.
func lowerRate(a, b float64) float64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// capacity returns how many items a lane should have in the queue. A healthy one may have ahead more than it can start.
func (ls *lanes) capacity(l *lane, now time.Time, ahead int) int {
	wait := l.wait(now)
	switch {
	case wait > pace.Horizon, l.destination.Probing(), l.destination.Closed() && wait > 0:
		return 0
	case l.destination.Closed():
		return 1
	case l.impaired:
		ahead = 0
	}
	items := max(ls.workers-l.running, 0)*ls.batchSize + ahead
	if rate := ls.itemRate(l, now); rate > 0 {
		items = min(items, ls.batchSize+pace.Within(rate))
	}
	return items - items%ls.batchSize
}

// room returns what the source may claim for a lane. It is nothing until half of the lane's queue is gone, so that claims stay large.
func (ls *lanes) room(l *lane, now time.Time, ahead int) partition.Room {
	capacity := ls.capacity(l, now, ahead)
	hasEnough := l.queued > capacity/2 && l.queued >= ls.batchSize
	if hasEnough || l.impaired && ls.impairedQueued >= ls.impairedWorkers*ls.batchSize {
		return partition.Room{}
	}
	return partition.Room{Items: max(capacity-l.queued, 0), Batch: ls.batchSize, Untried: l.destination.Closed(), Newest: l.destination.ProbeNewest()}
}

// outageOf returns since when a lane's destination has kept items waiting, and why. The time is zero if it does not.
func (ls *lanes) outageOf(l *lane, now time.Time) (since time.Time, lastError string) {
	// While the impaired lanes have no worker to spare, items of this one may be waiting at the source.
	wanted := l.hasWork() || l.impaired && ls.impairedRunning >= ls.impairedWorkers
	return ls.monitor.Trouble(&l.destination, now, wanted)
}

// trouble reports when every lane that has work is down.
func (ls *lanes) trouble(now time.Time) Stall {
	if !ls.partitioned {
		if since, lastError := ls.outageOf(&ls.whole, now); !since.IsZero() {
			return Stall{Cause: StallDestination, Since: since, Detail: lastError}
		}
		return Stall{}
	}
	var longest PartitionOutage
	for _, l := range ls.byName {
		since, lastError := ls.outageOf(l, now)
		if since.IsZero() && (l.hasWork() || l.wait(now) > 0) {
			return Stall{}
		}
		if !since.IsZero() && (longest.Since.IsZero() || since.Before(longest.Since)) {
			longest = PartitionOutage{Partition: shownName(l.name), Since: since, Error: lastError}
		}
	}
	if longest.Since.IsZero() {
		return Stall{}
	}
	detail := fmt.Sprintf("every partition that has work is down; for %q: %s", longest.Partition, longest.Error)
	return Stall{Cause: StallDestination, Since: longest.Since, Detail: detail}
}

// stats lists the lanes that are down. One failure is not enough for that, unless nothing follows it for as long as a stall takes.
func (ls *lanes) stats(now time.Time) *PartitionStats {
	if !ls.partitioned {
		return nil
	}
	longestFirst := func(a, b PartitionOutage) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Partition, b.Partition))
	}
	stats := new(PartitionStats)
	for _, l := range ls.byName {
		since, lastError := ls.outageOf(l, now)
		if since.IsZero() || !l.destination.Closed() && now.Sub(since) < stallAfter {
			continue
		}
		stats.Down++
		outage := PartitionOutage{Partition: shownName(l.name), Since: since, Error: lastError}
		at, _ := slices.BinarySearchFunc(stats.Outages, outage, longestFirst)
		stats.Outages = slices.Insert(stats.Outages, at, outage)
		stats.Outages = stats.Outages[:min(len(stats.Outages), listedOutages)]
	}
	return stats
}

func shownName(name string) string {
	if name == partition.Null {
		return "NULL"
	}
	return name
}
