package find

import (
	"context"
	"errors"
	"time"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// Due gives partitions their turns among the due entries of one state. Like a Finder it only gives hints.
// An entry's partition is read from its row, so it does not matter which process wrote the entry.
type Due struct {
	db     *conn.DB
	source rowSource

	lines turns[key.Key]
	reads pace.Query
	// taken counts the entries that each partition was given since the last read.
	taken map[string]int
	yield yield
}

// NewDue returns a Due for a schema that has partitions.
func NewDue(db *conn.DB, s *schema.Schema, state side.State) *Due {
	ofRow := func(expr string) string { return side.OfRow(s, expr) }
	source := rowSource{
		schema:  s,
		selects: "SELECT " + s.Side.SelectKey + ", " + ofRow(s.Exact(s.Partition)) + side.FromDue(s, state),
		narrow: func(where string) string {
			return "coalesce(" + ofRow("CASE WHEN "+where+" THEN 1 ELSE 0 END") + ", 1) = 1"
		},
		order: "due_ms",
	}
	return &Due{db: db, source: source, taken: map[string]int{}}
}

// Pick returns up to n entries whose partitions have room, and whether others may be due.
// A partition that is being probed gets none while fresh says that it has rows which were never tried.
func (d *Due) Pick(ctx context.Context, n int, shares *Shares, fresh Outlook) (keys []key.Key, more bool, err error) {
	hungry := !d.lines.canDeal(n, shares)
	read := hungry && (d.yield.paidOff() || d.reads.Due(hungryFactor, 0)) || d.reads.Due(busySearchFactor, scanEvery)
	if read {
		if err := d.read(ctx, n, shares); err != nil {
			return nil, true, err
		}
	}
	d.lines.deal(n, shares, func(l *line[key.Key], room partition.Room) int {
		if room.Untried && fresh.hasRows(l.partition) {
			return 0
		}
		batch := l.pop(room.Items)
		keys = append(keys, batch...)
		d.taken[l.partition] += len(batch)
		return len(batch)
	})
	d.yield.taken += len(keys)
	return keys, !read || d.yield.unread || len(d.lines.order) > 0, nil
}

// read queues the entries that have been due longest, and goes past those of crowded partitions if they are too few.
func (d *Due) read(ctx context.Context, n int, shares *Shares) error {
	began, scan, limit := time.Now(), newPartitionScan(shares, d.taken), max(2*n, minReadAhead)
	p, complete := newPass(d.source, scan), false
	err := d.db.Read(ctx, conn.Options{Job: "find due rows"}, func(ctx context.Context, q client.Querier) error {
		head, err := p.page(ctx, q, p.source, anywhere, limit)
		if complete = len(head) < limit; err != nil || complete || scan.usable() >= manyQueues && scan.lines.canDeal(n, shares) {
			return err
		}
		err = p.skim(ctx, q, head)
		if complete = err == nil; errors.Is(err, errFull) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	d.reads.Record(time.Since(began))
	d.lines.replace(scan.lines)
	d.taken, d.yield = map[string]int{}, yield{kept: p.kept, unread: !complete || scan.turnedAway()}
	return nil
}
