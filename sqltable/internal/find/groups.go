package find

import (
	"cmp"
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// groupFinder reads the backlog into a queue per group, and offers a group's next row when the last is done.
type groupFinder struct {
	scanner *scanner
	queues  *groupQueues
	// blocker is that of the Outlook.
	blocker *key.Key
}

func (f *groupFinder) Find(ctx context.Context, search Search) ([]Candidate, bool, error) {
	partitioned := f.scanner.queries.schema.Partition != nil
	// Many groups are enough, since those whose rows run are ready again soon. That is not so if they may wait for their partition.
	enough := !partitioned && f.queues.groups() >= manyQueues
	hungry := !enough && !f.queues.canDeal(search)
	if due, whole := f.scanner.due(search, hungry); due {
		var shares *Shares
		if partitioned {
			shares = cmp.Or(search.Shares, new(Shares))
		}
		if err := f.scan(ctx, shares, whole); err != nil {
			return nil, false, err
		}
	} else {
		rows, err := f.scanner.newRows(ctx)
		if err != nil {
			return nil, false, err
		}
		f.queues.extend(rows)
	}

	// Leave half of many groups for the next claim, so that one half is claimed while the other is completed.
	found, more := f.queues.next(min(search.Max, max(f.queues.groups()/2, 4*manyQueues)), search)
	if f.scanner.yield.taken += len(found); len(found) > 0 {
		f.blocker = nil
	}
	return found, more, nil
}

// scan replaces the queues with what the table holds now.
func (f *groupFinder) scan(ctx context.Context, shares *Shares, whole bool) error {
	scan := f.queues.beginScan(shares)
	complete, err := f.scanner.run(ctx, scan, whole)
	if err != nil {
		return err
	}
	f.queues.replace(scan, complete)
	if f.blocker = nil; complete && !scan.alive {
		f.blocker = scan.blocker
	}
	return nil
}

func (f *groupFinder) Missed(lost []Candidate, _ bool) {
	for _, c := range lost {
		f.queues.ended(c.Group, false)
	}
}

func (f *groupFinder) Taken(group int64) {
	f.blocker = nil
	f.queues.started(group)
}

func (f *groupFinder) Ended(group int64, done bool) { f.queues.ended(group, done) }

func (f *groupFinder) Outlook() Outlook {
	return Outlook{Blocker: f.blocker, Queued: f.queues.groups() > 0, hasRows: f.queues.has}
}
