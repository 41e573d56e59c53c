package find

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
)

const (
	// manyQueues is how many groups or partitions keep a task busy, so that it need not look further for now.
	manyQueues = 64
	// While the head of the backlog has that many, the rest is scanned no more often than this.
	wholeScanEvery = 5 * time.Second
	// scanEvery is the least pause between scans while the queues have all that the task asks for.
	scanEvery = 500 * time.Millisecond
	// firstHeadRows is how much of the backlog the first scan takes for its head.
	firstHeadRows = 2048
	// maxArrivals bounds the new rows that are queued between two scans at one go.
	maxArrivals = 4000
)

// scan is a collector that a scanner can ask how it has fared.
type scan interface {
	collector
	// usable counts the groups or partitions for which it has rows that could be claimed now.
	usable() int
	// turnedAway reports whether it has refused a row only because its queue was long enough.
	turnedAway() bool
}

// scanner fills the queues of groups or partitions, and decides when. A scan reads the head of the backlog,
// and then, unless the head gave enough to do, the first rows of every other group or partition.
type scanner struct {
	queries  queries
	arrivals arrivals
	// queuedLate has the rows beyond the mark of arrivals that the last complete scan found by itself.
	queuedLate map[key.Key]bool
	// indexed is the column whose index a scan can hop through, or nil.
	indexed *dialect.Column
	// resumeAfter is where the next hop begins, because the last one ran out of room.
	resumeAfter *value

	scans, wholeScans pace.Query
	headRows          int
	yield             yield
}

func newScanner(qs queries) *scanner {
	sc := &scanner{queries: qs, arrivals: arrivals{queries: qs}, headRows: firstHeadRows, wholeScans: pace.Query{Ended: time.Now()}}
	c := qs.schema.Group
	if c == nil {
		c = qs.schema.Partition
	} else if qs.schema.Partition != nil && qs.schema.Partition != c {
		return sc // a group may span partitions, and neither index has both in order
	}
	if qs.schema.Indexed(c) && !c.Unordered && !c.Inexact {
		sc.indexed = c
	}
	return sc
}

// due says whether to scan now, and whether that must be to the end. hungry says that the queues have less than the task asks for.
// A scan that has not paid for itself in rows gets a bounded share of the time.
func (sc *scanner) due(search Search, hungry bool) (due, whole bool) {
	factor := hungryFactor
	if sc.arrivals.watched() && !sc.yield.unread {
		factor = busySearchFactor
	}
	switch {
	case search.Thorough:
		sc.resumeAfter = nil
		return true, true
	case !sc.scans.Ran(), hungry && sc.yield.paidOff():
		return true, false
	case hungry:
		stale := sc.queries.schema.Partition != nil && sc.wholeScans.Due(staleFactor, staleAfter)
		return stale || sc.wholeScans.Due(factor, 0), true
	}
	return sc.scans.Due(busySearchFactor, scanEvery), false
}

// run makes one scan, and reports whether it saw every group or partition that has pending rows.
func (sc *scanner) run(ctx context.Context, into scan, whole bool) (complete bool, err error) {
	s, began := sc.queries.schema, time.Now()
	p := newPass(pendingRows(s, s.InOrder(), s.Pending), into)
	var head []row
	var mark *key.Key
	err = sc.queries.db.Read(ctx, conn.Options{Job: "find pending rows"}, func(ctx context.Context, q client.Querier) (err error) {
		if sc.arrivals.worthWatching(&sc.wholeScans) {
			if mark, err = sc.arrivals.greatest(ctx, q); err != nil {
				return err
			}
		}
		head, err = p.page(ctx, q, p.source, anywhere, sc.headRows)
		return err
	})
	if err != nil {
		return false, err
	}

	complete = len(head) < sc.headRows
	whole = whole || complete || into.usable() < manyQueues || sc.wholeScans.Due(busySearchFactor, wholeScanEvery)
	if len(head) >= minReadAhead {
		// Most of the head is read in vain when one group or partition crowds it, so it is kept in proportion to its use.
		sc.headRows = min(max(3*p.kept, minReadAhead), maxReadAhead)
	}
	if whole && !complete {
		if complete, err = sc.beyond(ctx, p, head); err != nil {
			return false, err
		}
	}

	sc.scans.Record(time.Since(began))
	if whole {
		sc.wholeScans.Record(time.Since(began))
	}
	if complete {
		sc.arrivals.mark, sc.queuedLate = mark, p.seenAfter(mark)
	}
	sc.yield = yield{kept: p.kept, unread: !complete || into.turnedAway()}
	return complete, nil
}

// beyond reads what lies behind a full head, and reports whether it saw all of it.
func (sc *scanner) beyond(ctx context.Context, p *pass, head []row) (complete bool, err error) {
	var reached *value
	full := false
	err = sc.queries.db.Read(ctx, conn.Options{Job: "scan all pending rows"}, func(ctx context.Context, q client.Querier) (err error) {
		if sc.indexed != nil {
			reached, err = p.hop(ctx, q, sc.indexed, sc.resumeAfter)
		} else {
			err = p.skim(ctx, q, head)
		}
		if full = errors.Is(err, errFull); full {
			return nil
		}
		return err
	})
	if err != nil {
		return false, err
	}
	complete = !full && sc.resumeAfter == nil
	if sc.resumeAfter = nil; full {
		sc.resumeAfter = reached
	}
	return complete, nil
}

// newRows returns the rows that were inserted since the last complete scan or the last call, if scans are too costly to find them soon.
func (sc *scanner) newRows(ctx context.Context) (rows []row, err error) {
	s := sc.queries.schema
	top, err := sc.arrivals.look(ctx, func(ctx context.Context, q client.Querier, isNew condition) (err error) {
		rows, err = pendingRows(s, s.Table.ByKey, s.StillPending).list(ctx, q, isNew, maxArrivals)
		return err
	})
	if err != nil {
		return nil, err
	}
	if sc.yield.kept += len(rows); len(rows) == maxArrivals || sc.yield.kept-sc.yield.taken > maxKept {
		top, sc.yield.unread = nil, true // the next scan finds the rest
	}
	sc.arrivals.mark = top
	return slices.DeleteFunc(rows, func(r row) bool { return sc.queuedLate[r.key] }), nil
}

// lostRace is for queues that a peer has emptied. Reading far ahead is wasted while that goes on.
func (sc *scanner) lostRace() {
	sc.headRows, sc.yield = minReadAhead, yield{kept: 1, taken: 1, unread: true}
}
