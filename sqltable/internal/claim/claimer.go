// Package claim is the first half of the protocol: it finds rows, wins them, reads them, and makes deliveries of them.
package claim

import (
	"context"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
	"github.com/lastcall/lastcall/task"
)

// Claimer answers a task's demands. One goroutine at a time may use it.
type Claimer[T any] struct {
	store       *store.Store
	finder      find.Finder
	probe       find.Probe
	lookout     *lookout
	reaper      reaper
	due         dueClaimer[T]
	fresh       freshClaimer[T]
	deliverer   *deliverer[T]
	unconfirmed *Unconfirmed
	precedence  precedence

	// busy says that the last claim found something, and vacant that the last probe found no pending row.
	busy, vacant bool
}

// New returns a Claimer. It adds the claims that fail to unconfirmed.
func New[T any](st *store.Store, finder find.Finder, unconfirmed *Unconfirmed) *Claimer[T] {
	l := &lookout{store: st}
	d := &deliverer[T]{store: st, reader: newReader[T](st), edits: editFollower{store: st}, unconfirmed: unconfirmed}
	return &Claimer[T]{
		store:       st,
		finder:      finder,
		probe:       find.Probe{DB: st.DB, Schema: st.Schema},
		lookout:     l,
		reaper:      reaper{store: st, lookout: l},
		due:         dueClaimer[T]{store: st, finder: finder, lookout: l, deliverer: d},
		fresh:       freshClaimer[T]{store: st, finder: finder, deliverer: d},
		deliverer:   d,
		unconfirmed: unconfirmed,
	}
}

// Claim takes entries that are due, and then rows that have none. It may return deliveries beside an error.
// rooms bounds each partition's rows, unless it is nil.
func (c *Claimer[T]) Claim(ctx context.Context, demand task.Demand, rooms partition.Rooms) (task.Claimed[T], error) {
	fitting := max(demand.Bytes/max(c.deliverer.rowBytes, 1), 1)
	demand.Max = min(demand.Max, fitting)
	r := &round[T]{demand: demand, maxKeys: c.store.Schema.Syntax.MaxKeys}
	if c.store.Schema.Partition != nil {
		r.shares = &find.Shares{Rooms: rooms}
	}
	err := c.run(ctx, r)
	c.busy = !r.empty() || r.claimed.More
	c.reportBlocker()
	return r.claimed, err
}

// reportBlocker tells of the dead row that everything left waits behind, for as long as there is one.
func (c *Claimer[T]) reportBlocker() {
	blocker := c.finder.Outlook().Blocker
	if blocker == nil || c.vacant {
		c.store.Trouble.Clear(trouble.Groups)
		return
	}
	const untilNextClaim = 24 * time.Hour
	detail := fmt.Sprintf("row %v is dead, and every row that is left waits behind it or another dead row of the same %s", blocker, c.store.Schema.Group.Name)
	c.store.Trouble.Report(trouble.Groups, stall.Group, detail, untilNextClaim)
}

// Probe returns the error that reading rows would meet, and claims nothing.
func (c *Claimer[T]) Probe(ctx context.Context) error { return c.deliverer.reader.control(ctx) }

func (c *Claimer[T]) run(ctx context.Context, r *round[T]) error {
	if err := c.unconfirmed.HandBack(ctx, c.store); err != nil {
		return err
	}
	if r.demand.Alone {
		return c.due.claimAlone(ctx, r)
	}
	if answered, err := c.claimWhenIdle(ctx, r); answered || err != nil {
		return err
	}
	if c.store.Alarm.Ringing() || r.demand.Verify {
		if err := c.lookout.look(ctx); err != nil {
			return err
		}
		if err := c.reaper.reap(ctx); err != nil {
			return err
		}
	}
	if r.demand.Untried {
		if err := c.claimFresh(ctx, r); err != nil || !r.empty() || r.claimed.More {
			return err
		}
		return c.due.claim(ctx, r)
	}
	return c.claimBoth(ctx, r)
}

// claimBoth takes due entries and rows that have none, in the order of their precedence.
func (c *Claimer[T]) claimBoth(ctx context.Context, r *round[T]) error {
	first, second := c.due.claim, c.claimFresh
	freshFirst := c.precedence.freshFirst && !r.demand.Verify // The table is not drained until its entries have been seen to.
	if freshFirst {
		first, second = second, first
	}
	if err := first(ctx, r); err != nil {
		return err
	}
	crowded := !freshFirst && r.room(r.demand.Max) == 0
	err := second(ctx, r)
	if r.shares != nil && !r.empty() {
		c.precedence.delivered(crowded)
	}
	return err
}

// claimWhenIdle is the short way for a task that found nothing last time. While no row at all is
// pending it costs one statement, and the first rows to arrive are claimed without a search.
func (c *Claimer[T]) claimWhenIdle(ctx context.Context, r *round[T]) (answered bool, err error) {
	wasVacant := c.vacant
	c.vacant = false
	if c.busy || !c.probe.Worthwhile() {
		return false, nil
	}
	keys, err := c.probe.Run(ctx)
	if err != nil {
		return false, err
	}
	if len(keys) == 0 {
		c.vacant, r.claimed.Drained = true, true
		return true, nil
	}
	s, n := c.store.Schema, min(r.room(r.demand.Fresh), len(keys))
	if inKeyOrder := s.Group == nil && s.Sort == nil && s.Partition == nil; !wasVacant || !inKeyOrder || n == 0 {
		return false, nil
	}
	return true, c.fresh.claim(ctx, r, find.Candidates(keys[:n]))
}

// claimFresh fills what is left of the demand with rows that have no entry.
func (c *Claimer[T]) claimFresh(ctx context.Context, r *round[T]) error {
	search := find.Search{Max: r.room(r.demand.Fresh), Newest: r.demand.Newest, Untried: r.demand.Untried, Shares: r.shares}
	if search.Max == 0 || c.store.Reads.Full() || c.store.Marks.Full() {
		return nil
	}
	search.Thorough = r.demand.Verify && !c.lookout.anyLive && r.empty() && !c.finder.Outlook().Queued
	found, more, err := c.finder.Find(ctx, search)
	r.claimed.More = r.claimed.More || more
	if err == nil && len(found) > 0 {
		err = c.fresh.claim(ctx, r, found)
	}
	if err != nil || !search.Thorough || r.claimed.More || !r.empty() || c.finder.Outlook().Queued {
		return err
	}
	err = c.lookout.look(ctx) // a peer may have claimed a row during the search
	r.claimed.Drained = err == nil && !c.lookout.anyLive
	return err
}
