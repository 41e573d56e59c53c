package claim

import (
	"context"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// reaper frees entries whose lease has lapsed.
type reaper struct {
	store   *store.Store
	lookout *lookout
	// sighting is set while the owners of lapsed leases are given time to renew them.
	sighting sighting
	// locked are the tokens of lapsed leases that a transaction was seen to hold.
	locked []int64
}

type sighting struct {
	// lapsedBy is the database's clock when the lapses were seen, or 0.
	lapsedBy  int64
	graceEnds time.Time
}

// reap acts on the lapses that the last look found.
func (r *reaper) reap(ctx context.Context) error {
	st := r.store
	if !r.lookout.anyLapsed() {
		r.sighting, r.locked = sighting{}, nil
		return nil
	}
	if wait := time.Until(r.sighting.graceEnds); wait > 0 {
		st.Alarm.RingIn(wait)
		return nil
	}
	began, reaped := time.Now(), 0
	var next sighting
	err := st.DB.Write(ctx, conn.Options{Job: "free lapsed leases"}, func(ctx context.Context, tx client.Querier) (err error) {
		lapsedBy := r.lookout.now
		if grace := st.DB.RenewalGrace(false); grace > 0 {
			// That this transaction began only proves that the owners can renew from now on.
			waited := time.Since(began) > grace
			if r.sighting.lapsedBy == 0 || waited {
				next = sighting{lapsedBy, time.Now().Add(st.DB.RenewalGrace(waited))}
				return nil
			}
			lapsedBy = r.sighting.lapsedBy
		}
		reaped, err = r.reapAll(ctx, tx, lapsedBy)
		return err
	})
	r.sighting = next
	if err != nil || reaped == 0 {
		return err
	}
	st.Log.Warn("leases lapsed, so the rows go again: their process died, froze or lost the database", "rows", reaped)
	return r.lookout.look(ctx)
}

// reapAll spares the leases that were seen locked. A handler's transaction keeps its own entry from being renewed,
// so when a long one rolls back, the lease has lapsed although its owner is alive and about to record the failure.
func (r *reaper) reapAll(ctx context.Context, tx client.Querier, lapsedBy int64) (reaped int, err error) {
	st := r.store
	if err := st.Side.Spare(ctx, tx, lapsedBy, r.locked); err != nil {
		return 0, err
	}
	for full := true; full; {
		n, err := st.Side.Reap(ctx, tx, lapsedBy, slices.Concat(st.Held.Overdue(), r.locked))
		if reaped += n; err != nil {
			return reaped, err
		}
		full = n == st.Schema.Syntax.MaxKeys
	}
	if reaped > 0 || st.DB.Exclusive() {
		return reaped, nil
	}
	locked, err := st.Side.LapsedTokens(ctx, tx, lapsedBy, st.Held.Overdue())
	if err == nil {
		r.locked = locked
	}
	return 0, err
}
