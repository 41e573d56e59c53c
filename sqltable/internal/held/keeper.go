package held

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// Keeper renews a session's leases.
type Keeper struct {
	Set *Set
	DB  *conn.DB
	Log *slog.Logger

	// troubled says that the last renewal failed.
	troubled bool
}

// Run renews, about three times a lease, the claims that last that long. Fast work never needs it.
func (k *Keeper) Run(ctx context.Context) {
	queue := joinQueue(k.DB.Pool())
	defer queue.leave()
	var renewal sync.WaitGroup
	defer renewal.Wait()
	var renewing atomic.Bool
	lease := k.Set.lease
	for conn.Sleep(ctx, scope.UntilBeat(lease/10)) {
		due := k.Set.OlderThan(lease / 4)
		switch {
		case len(due) == 0:
		case renewing.CompareAndSwap(false, true):
			renewal.Go(func() {
				defer renewing.Store(false)
				k.renew(ctx, queue, due)
			})
		default:
			k.whileRenewalWaits(due)
		}
	}
}

// whileRenewalWaits lets a single writer's lock stand in for the lease: as long as it keeps the renewal
// out, it keeps every peer out too (see conn.DB.RenewalGrace). A wait for a connection keeps nobody out.
func (k *Keeper) whileRenewalWaits(claims []*Claim) {
	lock := k.DB.LockState()
	peersWaitToo := lock.Ours || !lock.TheirsSince.IsZero()
	for _, c := range claims {
		c.starved.Store(!peersWaitToo && k.DB.RenewalStarved())
		if peersWaitToo && c.Lease.Err() == nil {
			c.Lease.Extend(k.Set.trustedUntil(time.Now()))
		}
	}
}

func (k *Keeper) renew(ctx context.Context, queue *renewalQueue, claims []*Claim) {
	var receipts []*Receipt
	for _, c := range claims {
		receipts = append(receipts, lists.Filter(c.Receipts, func(r *Receipt) bool { return r.Phase() < Dropped })...)
	}
	req := &request{db: k.DB, renewal: side.Renewal{Schema: k.Set.Owner.Schema(), Refs: Refs(receipts)}, troubled: k.troubled}
	answer := queue.renew(ctx, req)
	if k.troubled = answer.err != nil; k.troubled {
		k.Log.Debug("renewing leases failed", "error", answer.err)
		return
	}

	lost, locked := lists.Set(answer.Lost), lists.Set(answer.Locked)
	partly := map[*Claim]bool{}
	for _, r := range receipts {
		if lost[r.Ref()] && r.Phase() == Running {
			r.Claim.Lease.End()
		}
		partly[r.Claim] = partly[r.Claim] || locked[r.Ref()]
	}
	for _, c := range claims {
		k.Set.extend(c, answer.since, !partly[c])
	}
}
