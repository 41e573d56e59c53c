package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/lease"
	"github.com/lastcall/lastcall/internal/scope"
)

var errLeaseLost = errors.New("the row's lease could not be renewed")

// claim is the rows taken under one token. They share a lease.
type claim struct {
	store *store
	token int64
	lease *lease.Context
	// receipts does not change once the claim is kept.
	receipts []*receipt
	open     atomic.Int32
	from     state     // of the entries before the claim; 0 if there were none
	renewed  time.Time // guarded by store.mu
}

func (s *store) newClaim() *claim { return &claim{store: s, token: newToken()} }

// newToken is never 0, which marks an entry that nobody holds. The generator is ChaCha8, seeded by the system.
func newToken() int64 { return rand.Int64() | 1 }

// receipt is one claimed row.
type receipt struct {
	key         key
	claim       *claim
	seed        int64
	fingerprint int64
	group       int64
	// The entry's counts.
	attempts, loneCrashes, changes int
	stamped                        bool // the entry has a fingerprint
	doomed                         bool // it is dead before any handler sees it

	// status and response come from SetResponse; reason is the error it died of.
	status, response, reason any

	// ending is set before any statement that takes the entry away, so that its absence is not taken for a lost lease.
	ending   atomic.Bool
	released atomic.Bool
	// inDoubt says that a transaction which marks the row may have committed.
	inDoubt bool
	// lockedOut counts the times that the row was found locked when it was to be marked.
	lockedOut int
	// recorded says that the database has the outcome; refusal, that it is not the one asked for.
	recorded bool
	refusal  error
}

// Settled tells the task that InTx has recorded the outcome; see [task.Delivery].
func (r *receipt) Settled() bool { return r.recorded }

func (r *receipt) rowKey() key { return r.key }

// changedIn reports whether the row is still pending, but no longer the one that was delivered.
func (r *receipt) changedIn(rows map[key]snapshot) bool {
	row, pending := rows[r.key]
	return pending && row.fingerprint != r.fingerprint
}

func keysOf(receipts []*receipt) []key { return mapped(receipts, (*receipt).rowKey) }

// withKeys returns the receipts that have one of the keys.
func withKeys(receipts []*receipt, keys []key) []*receipt {
	wanted := setOf(keys)
	receipts, _ = partition(receipts, func(r *receipt) bool { return wanted[r.key] })
	return receipts
}

// trustedUntil is a little before a peer could take entries whose lease the database set no earlier than since.
func (s *store) trustedUntil(since time.Time) time.Time { return since.Add(s.lease - s.lease/10) }

// keep starts renewing a claim that the database granted no earlier than since.
func (s *store) keep(c *claim, receipts []*receipt, since time.Time) {
	c.lease, c.receipts, c.renewed = lease.New(s.trustedUntil(since), errLeaseLost), receipts, since
	c.open.Store(int32(len(receipts)))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims[c] = struct{}{}
}

// release ends the session's interest in a row.
func (s *store) release(r *receipt, done bool) {
	r.ending.Store(true)
	if r.released.Swap(true) {
		return
	}
	s.finder.settled(r.group, done)
	if c := r.claim; c.open.Add(-1) == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.claims, c)
		c.lease.End()
	}
}

// claimsOlderThan returns the claims that were last renewed at least age ago.
func (s *store) claimsOlderThan(age time.Duration) (claims []*claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.claims {
		if time.Since(c.renewed) >= age {
			claims = append(claims, c)
		}
	}
	return claims
}

// keepLeases renews, about three times a lease, the claims that last that long. Fast work never needs it.
func (s *store) keepLeases(ctx context.Context) {
	var renewal sync.WaitGroup
	defer renewal.Wait()
	var renewing atomic.Bool
	for sleep(ctx, scope.UntilBeat(s.lease/10)) {
		due := s.claimsOlderThan(s.lease / 4)
		switch {
		case len(due) == 0:
		case renewing.CompareAndSwap(false, true):
			renewal.Go(func() {
				defer renewing.Store(false)
				s.renew(ctx, due)
			})
		case s.syntax.singleWriter:
			// While the renewal waits for the write lock, so would any peer; see reap.
			for _, c := range due {
				if c.lease.Err() == nil {
					c.lease.Extend(s.trustedUntil(time.Now()))
				}
			}
		}
	}
}

func (s *store) renew(ctx context.Context, claims []*claim) {
	var receipts []*receipt
	for _, c := range claims {
		for _, r := range c.receipts {
			if !r.released.Load() {
				receipts = append(receipts, r)
			}
		}
	}
	if !s.syntax.singleWriter {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(s.lease/3, time.Second)) // soon enough to try a new connection
		defer cancel()
	}
	var since time.Time
	var missing []*receipt
	err := s.shared.withReserved(ctx, func(conn *sql.Conn) error {
		return s.write(ctx, txOptions{conn: conn}, func(ctx context.Context, tx *sql.Tx) error {
			since, missing = time.Now(), nil
			for _, batch := range s.byToken(receipts) {
				gone, err := s.renewBatch(ctx, tx, batch)
				if err != nil {
					return err
				}
				missing = append(missing, gone...)
			}
			return nil
		})
	})
	if err != nil {
		s.log.Debug("renewing leases failed", "error", err)
		return
	}
	for _, r := range missing {
		if !r.ending.Load() {
			r.claim.lease.End()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range claims {
		if _, open := s.claims[c]; open {
			c.renewed = since
			c.lease.Extend(s.trustedUntil(since))
		}
	}
}

// renewBatch skips locked entries, which a completing transaction holds, and returns the rows that are no longer ours.
func (s *store) renewBatch(ctx context.Context, tx *sql.Tx, batch []*receipt) ([]*receipt, error) {
	leased := " AND state <= " + stateAlone.String()
	free, err := s.ownedKeys(ctx, tx, batch, leased+s.syntax.skipLocked)
	if err == nil && len(free) > 0 {
		a := s.args()
		_, err = a.exec(ctx, tx, "UPDATE "+s.sideByKey+" SET due_ms = "+a.fromNow(s.lease)+" WHERE "+a.entries(free))
	}
	if err != nil || len(free) == len(batch) {
		return nil, err
	}
	visible, err := s.ownedKeys(ctx, tx, batch, leased)
	ours := setOf(visible)
	_, gone := partition(batch, func(r *receipt) bool { return ours[r.key] })
	return gone, err
}

// ownedKeys returns the keys of a batch whose entries still carry its token.
func (s *store) ownedKeys(ctx context.Context, q querier, batch []*receipt, suffix string) ([]key, error) {
	a := s.args()
	return a.keys(ctx, q, "SELECT "+s.selectSideKey+" FROM "+s.sideByKey+" WHERE "+a.owned(batch)+suffix)
}

// byToken splits receipts into batches for [args.owned]: those of one claim, or those of claims of one row each.
func (s *store) byToken(receipts []*receipt) (batches [][]*receipt) {
	var groups [][]*receipt
	place := map[*claim]int{}
	for _, r := range receipts {
		c := r.claim
		if len(c.receipts) == 1 {
			c = nil
		}
		if _, ok := place[c]; !ok {
			place[c], groups = len(groups), append(groups, nil)
		}
		groups[place[c]] = append(groups[place[c]], r)
	}
	for _, group := range groups {
		batches = slices.AppendSeq(batches, slices.Chunk(group, s.syntax.maxKeys))
	}
	return batches
}
