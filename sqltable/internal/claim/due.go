package claim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/held"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// alwaysAlone is the number of crashes from which a row runs alone, however many workers there are.
const alwaysAlone = 6

// dueClaimer claims rows whose entries are free and due: those handed back, suspected of a crash, held for their group, or waiting for a retry.
type dueClaimer[T any] struct {
	store     *store.Store
	finder    find.Finder
	lookout   *lookout
	deliverer *deliverer[T]
	// byPartition picks among the entries of each state. It is filled on first use.
	byPartition [side.Dead]*find.Due
}

// claim takes what the last look found due, as far as the demand allows.
func (d *dueClaimer[T]) claim(ctx context.Context, r *round[T]) error {
	// Before it says that the table is drained, it makes sure that the held rows are still behind a dead one.
	recheckHeld := r.demand.Verify && !d.lookout.anyLive && d.lookout.anyHeld
	states := []side.State{side.Returned, side.Suspect, side.Held, side.Waiting}
	// Where there may be room for only one entry, no state may always come first.
	if r.demand.Untried || r.shares != nil {
		slices.SortStableFunc(states, func(a, b side.State) int { return cmp.Compare(d.lookout.earliest[a], d.lookout.earliest[b]) })
	}
	for _, state := range states {
		pick := side.Selection{State: state, Early: state == side.Held && recheckHeld}
		if !d.lookout.due[state] && !pick.Early {
			continue
		}
		if pick.Limit = r.room(d.share(r, state)); pick.Limit == 0 {
			continue
		}
		before := len(r.claimed.Deliveries)
		more, err := d.takeDue(ctx, r, pick)
		if err != nil {
			return err
		}
		if state != side.Waiting {
			r.demand.Fresh -= len(r.claimed.Deliveries) - before
		}
		d.lookout.due[state] = more
	}
	return nil
}

// takeDue claims entries of one state, leaving those whose partition has no room, and reports whether more may be due.
// Suspects and early entries are few and have rules of their own, so the task is left to bound them.
func (d *dueClaimer[T]) takeDue(ctx context.Context, r *round[T], pick side.Selection) (more bool, err error) {
	if r.shares == nil || pick.State == side.Suspect || pick.Early {
		found, err := d.take(ctx, r, pick, side.Claimed)
		return found == pick.Limit, err
	}
	if d.byPartition[pick.State] == nil {
		d.byPartition[pick.State] = find.NewDue(d.store.DB, d.store.Schema, pick.State)
	}
	pick.Only, more, err = d.byPartition[pick.State].Pick(ctx, pick.Limit, r.shares, d.finder.Outlook())
	if err == nil && len(pick.Only) > 0 {
		_, err = d.take(ctx, r, pick, side.Claimed)
	}
	return more, err
}

// claimAlone takes the one suspect that the task is ready to run by itself.
func (d *dueClaimer[T]) claimAlone(ctx context.Context, r *round[T]) error {
	defer d.store.Alarm.RingIn(0)
	_, err := d.take(ctx, r, side.Selection{State: side.Suspect, Limit: 1}, side.Alone)
	return err
}

// share says how many entries of a state the task can take.
func (d *dueClaimer[T]) share(r *round[T], state side.State) int {
	switch state {
	case side.Waiting:
		return r.demand.Retries
	case side.Suspect:
		return d.suspectShare(r)
	default:
		return r.demand.Fresh
	}
}

// suspectShare runs a row with fewer others the more crashes it was in: half of what the task holds, then an eighth,
// and so on down to running alone. A row that kills its process is so singled out in a few rounds, while the many
// that were only beside it, or beside a kill, go on in parallel.
func (d *dueClaimer[T]) suspectShare(r *round[T]) int {
	together := 0
	if crashes := d.lookout.crashes; crashes < alwaysAlone {
		together = r.demand.Window >> max(2*crashes-3, 1)
	}
	if together <= 1 {
		r.claimed.Suspect = true
		r.demand.Max = 0 // whatever is claimed now would only have to be waited for
		return 0
	}
	for _, c := range d.store.Held.OlderThan(0) {
		if c.From == side.Suspect {
			together -= c.Open()
		}
	}
	return together
}

// take claims entries, delivers their rows, and returns how many entries it found.
func (d *dueClaimer[T]) take(ctx context.Context, r *round[T], pick side.Selection, to side.State) (found int, err error) {
	st := d.store
	c := st.Held.NewClaim(pick.State, d.finder.Ended)
	c.Storage = st.Storage.Last()
	pick.MaxCrashes = d.lookout.crashes
	var sent time.Time
	err = st.DB.Write(ctx, conn.Options{Job: "claim due rows", Finishing: true}, func(ctx context.Context, tx client.Querier) error {
		pick.Except = st.Held.Overdue()
		entries, err := st.Entries.LockFree(ctx, tx, pick)
		if err != nil {
			return err
		}
		found = len(entries)
		if entries, err = d.putOffBusyGroups(ctx, tx, entries); err != nil {
			return err
		}
		c.Want(entries)
		sent = time.Now()
		return st.Side.Take(ctx, tx, held.Keys(c.Receipts), c.Token, to)
	})
	if err != nil && st.DB.Classify(err) == dialect.Duplicate { // a peer took one of the groups just now
		return pick.Limit, nil
	}
	if found < pick.Limit && pick.State == side.Suspect {
		st.Alarm.RingIn(0) // for those with more crashes
	}
	if len(c.Receipts) == 0 {
		return found, err
	}
	if err != nil {
		d.deliverer.unconfirmed.add(c)
		return found, err
	}
	for _, receipt := range c.Receipts {
		d.finder.Taken(receipt.Entry.Group)
	}
	st.Held.Keep(c, sent)
	return found, d.deliverer.deliver(ctx, r, c, nil)
}

// putOffBusyGroups returns one entry of each group that has no claimed row, and puts the others off.
func (d *dueClaimer[T]) putOffBusyGroups(ctx context.Context, tx client.Querier, entries []side.Entry) ([]side.Entry, error) {
	if d.store.Schema.Group == nil || len(entries) == 0 {
		return entries, nil
	}
	busy, err := d.store.Entries.BusyGroups(ctx, tx, lists.Map(entries, func(e side.Entry) int64 { return e.Group }))
	if err != nil {
		return nil, err
	}
	var free []side.Entry
	var later []key.Key
	for _, e := range entries {
		if busy[e.Group] {
			later = append(later, e.Key)
		} else {
			free = append(free, e)
		}
		busy[e.Group] = true
	}
	return free, d.store.Side.PutOff(ctx, tx, later, heldFor/4)
}
