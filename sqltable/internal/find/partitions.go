package find

import (
	"context"
	"maps"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// partitionScan sorts rows into a line per partition.
type partitionScan struct {
	quotas *quotas
	lines  turns[key.Key]
	values map[string]value
}

func newPartitionScan(shares *Shares, taken map[string]int) *partitionScan {
	return &partitionScan{quotas: newQuotas(shares, taken), values: map[string]value{}}
}

func (s *partitionScan) add(r row) bool {
	if !s.quotas.admit(r.partition) {
		return false
	}
	if len(s.lines.waiting(r.partition)) == 0 {
		s.values[r.partition] = r.partitionValue
	}
	s.lines.push(r.partition, r.key)
	return true
}

func (s *partitionScan) sated(r row) (value, bool) {
	return r.partitionValue, s.quotas.full(r.partition)
}
func (s *partitionScan) usable() int      { return s.quotas.open }
func (s *partitionScan) turnedAway() bool { return s.quotas.refused }

// partitionFinder reads the backlog into a line per partition, and gives the partitions their turns.
type partitionFinder struct {
	scanner *scanner
	lines   turns[key.Key]
	// longer has the value of each partition that may have more rows than its line, so that no new row may join it.
	longer map[string]value
	// taken counts the rows that each partition was given since the last scan.
	taken map[string]int
	// newestNext alternates, so that searches take turns between the two ends.
	newestNext bool
}

func (f *partitionFinder) Find(ctx context.Context, search Search) ([]Candidate, bool, error) {
	if err := f.refresh(ctx, search); err != nil {
		return nil, false, err
	}
	f.newestNext = !f.newestNext
	var found []key.Key
	var err error
	more := f.lines.deal(search.Max, search.Shares, func(l *line[key.Key], room partition.Room) int {
		if err != nil {
			return 0
		}
		var keys []key.Key
		if room.Newest || search.Newest && f.newestNext && len(found) == 0 {
			keys, err = f.takeNewest(ctx, l, room.Items)
		} else {
			keys, err = f.takeOldest(ctx, l, room.Items, found)
		}
		found = append(found, keys...)
		f.taken[l.partition] += len(keys)
		return len(keys)
	})
	f.scanner.yield.taken += len(found)
	return Candidates(distinct(found)), more, err
}

// refresh scans if that is due, and otherwise adds the rows that are new.
func (f *partitionFinder) refresh(ctx context.Context, search Search) error {
	if due, whole := f.scanner.due(search, !f.lines.canDeal(search.Max, search.Shares)); due {
		return f.scan(ctx, search.Shares, whole)
	}
	rows, err := f.scanner.newRows(ctx)
	for _, r := range rows {
		if _, longer := f.longer[r.partition]; !longer {
			f.lines.push(r.partition, r.key)
		}
	}
	return err
}

// scan replaces the lines with what the table holds now.
func (f *partitionFinder) scan(ctx context.Context, shares *Shares, whole bool) error {
	scan := newPartitionScan(shares, f.taken)
	complete, err := f.scanner.run(ctx, scan, whole)
	if err == nil {
		f.adopt(scan, complete)
	}
	return err
}

// adopt takes the lines of a scan. If that was not complete, the partitions that it did not reach keep theirs.
func (f *partitionFinder) adopt(scan *partitionScan, complete bool) {
	if complete {
		maps.DeleteFunc(scan.values, func(name string, _ value) bool { return !scan.quotas.full(name) })
	} else {
		f.carryOver(scan)
	}
	f.lines.replace(scan.lines)
	f.longer, f.taken = scan.values, map[string]int{}
}

// carryOver adds to a scan what is known of the partitions that it did not reach, as far as there is room.
func (f *partitionFinder) carryOver(scan *partitionScan) {
	kept := f.scanner.yield.kept
	for _, l := range f.lines.order {
		if _, reached := scan.values[l.partition]; !reached && kept < maxKept {
			scan.lines.push(l.partition, l.items...)
			kept += len(l.items)
		}
	}
	for name, v := range f.longer {
		if len(scan.values) < maxKept {
			scan.values[name] = v
		}
	}
}

// takeOldest takes n rows from the front of a line. A line that is short of a batch is first made up from the table.
// dealt are the rows that this search has taken already, which have no entries yet.
func (f *partitionFinder) takeOldest(ctx context.Context, l *line[key.Key], n int, dealt []key.Key) ([]key.Key, error) {
	if v, longer := f.longer[l.partition]; longer && len(l.items) < n {
		s := f.scanner.queries.schema
		limit := n + min(f.taken[l.partition], len(dealt))
		keys, err := f.scanner.queries.unclaimed(ctx, query{job: "fill a batch", where: v.matches(s), order: s.Order, limit: limit})
		if err != nil {
			return nil, err
		}
		isDealt := lists.Set(dealt)
		l.items = lists.Filter(keys, func(k key.Key) bool { return !isDealt[k] })
	}
	return l.pop(n), nil
}

// takeNewest takes a partition's last n rows.
func (f *partitionFinder) takeNewest(ctx context.Context, l *line[key.Key], n int) (keys []key.Key, err error) {
	if v, longer := f.longer[l.partition]; longer {
		s := f.scanner.queries.schema
		keys, err = f.scanner.queries.unclaimed(ctx, query{job: "find the newest rows", where: v.matches(s), order: newestFirst(s), limit: n})
	} else {
		keys = l.items[max(len(l.items)-n, 0):]
	}
	isTaken := lists.Set(keys)
	l.items = lists.Filter(l.items, func(k key.Key) bool { return !isTaken[k] })
	return keys, err
}

func (f *partitionFinder) Missed(_ []Candidate, stale bool) {
	if stale {
		for _, l := range f.lines.order {
			l.items = nil // the partition keeps its turn
		}
		f.scanner.lostRace()
	}
}

func (*partitionFinder) Taken(int64)       {}
func (*partitionFinder) Ended(int64, bool) {}

func (f *partitionFinder) Outlook() Outlook {
	return Outlook{Queued: len(f.lines.order) > 0, hasRows: func(partition string) bool {
		_, longer := f.longer[partition]
		return longer || len(f.lines.waiting(partition)) > 0
	}}
}
