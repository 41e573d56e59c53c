// Package held is what a session holds: its claims, a receipt for each claimed row, and the leases on them.
package held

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
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/identity"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

var errLeaseLost = errors.New("the row's lease could not be renewed")

// Work is the part of a completion that a handler adds. pending are the rows that the transaction has locked and will mark.
type Work func(ctx context.Context, tx client.Querier, pending []*Receipt) error

// Owner is the session behind a receipt, as a handler's transaction needs it.
type Owner interface {
	Pool() client.Pool
	Schema() *schema.Schema
	// CompleteWith commits work together with the row's mark.
	CompleteWith(ctx context.Context, r *Receipt, work Work) error
	// CompleteWithSQL is CompleteWith for the nth list of Schema().Statements.
	CompleteWithSQL(ctx context.Context, r *Receipt, n int) error
}

// Set is the open claims of one session. It is safe for concurrent use.
type Set struct {
	Owner Owner
	lease time.Duration

	mu sync.Mutex
	// renewed says when each claim's lease last began, at the earliest.
	renewed map[*Claim]time.Time
}

// NewSet returns an empty Set, whose leases last this long.
func NewSet(owner Owner, lease time.Duration) *Set {
	return &Set{Owner: owner, lease: lease, renewed: map[*Claim]time.Time{}}
}

// Claim is the rows taken under one token. They share a lease.
type Claim struct {
	Set   *Set
	Token int64
	// From is the state of the entries before the claim.
	From side.State
	// Receipts and Lease do not change once the claim is kept.
	Receipts []*Receipt
	Lease    *lease.Context

	// Storage is that of the user's table, from before the rows were read.
	Storage sql.NullInt64

	onEnd func(group int64, done bool)
	// starved says that its renewal is waiting for the pool's only connection.
	starved atomic.Bool
	open    atomic.Int32
}

// NewClaim returns a claim that holds nothing yet. onEnd is told of each delivery that ends.
func (s *Set) NewClaim(from side.State, onEnd func(group int64, done bool)) *Claim {
	// A token is never 0, which marks an entry that nobody holds. The generator is ChaCha8, seeded by the system.
	return &Claim{Set: s, Token: rand.Int64() | 1, From: from, onEnd: onEnd}
}

// Want gives the claim a receipt for each entry, in place of any that it had.
func (c *Claim) Want(entries []side.Entry) {
	for i, r := range c.makeReceipts(len(entries)) {
		r.Entry = entries[i]
	}
}

// WantNew is Want for n rows that have no entry yet. The token is their seed.
func (c *Claim) WantNew(n int, row func(i int) (_ key.Key, group int64)) {
	for i, r := range c.makeReceipts(n) {
		r.Entry.Key, r.Entry.Group = row(i)
		r.Entry.Seed = c.Token
	}
}

func (c *Claim) makeReceipts(n int) []*Receipt {
	receipts := make([]Receipt, n)
	c.Receipts = make([]*Receipt, n)
	for i := range receipts {
		receipts[i].Claim = c
		c.Receipts[i] = &receipts[i]
	}
	return c.Receipts
}

// Open counts the deliveries that have not ended.
func (c *Claim) Open() int { return int(c.open.Load()) }

// Starved reports whether the lease ended because something held the pool's only connection throughout.
func (c *Claim) Starved() bool { return c.starved.Load() && c.Lease.Err() != nil }

// Keep starts the lease of a claim that the database granted no earlier than since.
func (s *Set) Keep(c *Claim, since time.Time) {
	c.Lease = lease.New(s.trustedUntil(since), errLeaseLost)
	c.open.Store(int32(len(c.Receipts)))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewed[c] = since
}

// trustedUntil is a little before a peer could take entries whose lease began no earlier than since.
func (s *Set) trustedUntil(since time.Time) time.Time { return since.Add(s.lease - s.lease/10) }

// extend notes that the database renewed a claim no earlier than since. If that was not whole, some of
// its entries were locked: nobody can take those for now, but the claim must be renewed again soon.
func (s *Set) extend(c *Claim, since time.Time, whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, open := s.renewed[c]; !open || c.Lease.Err() != nil && c.starved.Load() {
		return
	}
	if whole {
		s.renewed[c] = since
	}
	c.starved.Store(false)
	c.Lease.Extend(s.trustedUntil(since))
}

// AnyRunning reports whether some row is queued or with its handler.
func (s *Set) AnyRunning() bool {
	return slices.ContainsFunc(s.OlderThan(0), func(c *Claim) bool {
		return slices.ContainsFunc(c.Receipts, func(r *Receipt) bool { return r.Phase() == Running })
	})
}

func (s *Set) forget(c *Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.renewed, c)
	c.Lease.End()
}

// OlderThan returns the open claims that were last renewed at least age ago.
func (s *Set) OlderThan(age time.Duration) (claims []*Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c, renewed := range s.renewed {
		if time.Since(renewed) >= age {
			claims = append(claims, c)
		}
	}
	return claims
}

// Overdue returns the tokens whose lease may have lapsed, although this session still has their rows in hand.
func (s *Set) Overdue() (tokens []int64) {
	for _, c := range s.OlderThan(s.lease / 2) {
		tokens = append(tokens, c.Token)
	}
	return tokens
}

// Close ends every lease in this process. In the database they lapse by themselves.
func (s *Set) Close() {
	for _, c := range s.OlderThan(0) {
		c.Lease.End()
	}
}

// Phase is how far a delivery has come. It only ever rises.
//
//	Running ─▶ Settling ─▶ (InDoubt) ─▶ Recorded ─▶ Finished
//	   └──────────┴────────────┴─▶ Dropped
type Phase int32

const (
	// Running means that the entry should be there, so its absence is a lost lease.
	Running Phase = iota
	// Settling means that a statement of ours may be taking the entry away.
	Settling
	// InDoubt means that a transaction which marks the row may have committed.
	InDoubt
	// Recorded means that the database has an outcome.
	Recorded
	// Dropped means that the session let the row go with no outcome.
	Dropped
	// Finished means that the session let the row go after its outcome was recorded.
	Finished
)

// Receipt is one claimed row. Apart from its phase, it belongs to whoever has the delivery.
type Receipt struct {
	Entry side.Entry
	Claim *Claim
	// Row is the row as it was delivered.
	Row identity.Row
	// PartitionName is that of the row as it was delivered.
	PartitionName string
	// Undeliverable says that the row is dead before any handler sees it.
	Undeliverable bool

	// Status and Response come from sqltable.SetResponse, and are nil without it.
	Status, Response any
	// Reason is the error that the row is dying of.
	Reason string
	// Refusal says why the outcome that the task asked for was not recorded.
	Refusal error
	// WasLocked says that the row was found locked when it was to be marked.
	WasLocked bool
	// NotBefore is the least delay with which it may be handed back.
	NotBefore time.Duration
	// Waits is how long its handler waited for a transaction.
	Waits time.Duration
	// Attempt is for the history.
	Attempt Attempt

	phase atomic.Int32
}

// Phase returns how far the delivery has come.
func (r *Receipt) Phase() Phase { return Phase(r.phase.Load()) }

// Reach moves the delivery on to a phase, unless it is further, and returns the phase that it was in.
func (r *Receipt) Reach(phase Phase) Phase {
	for {
		was := r.phase.Load()
		if Phase(was) >= phase || r.phase.CompareAndSwap(was, int32(phase)) {
			return Phase(was)
		}
	}
}

// End ends the session's interest in the row, and its lease with the claim's last row. done says that the row was marked.
// Only the first call does anything.
func (r *Receipt) End(done bool) {
	last := Dropped
	if r.Settled() {
		last = Finished
	}
	if r.Reach(last) >= Dropped {
		return
	}
	c := r.Claim
	c.onEnd(r.Entry.Group, done)
	if c.open.Add(-1) == 0 {
		c.Set.forget(c)
	}
}

// Settled reports whether the database has an outcome. The task asks it too; see task.Delivery.
func (r *Receipt) Settled() bool {
	phase := r.Phase()
	return phase == Recorded || phase == Finished
}

// Waited is for the task; see stall.Waiter.
func (r *Receipt) Waited() time.Duration { return r.Waits }

// Attempted is for the task; see attempt.Receipt.
func (r *Receipt) Attempted(took time.Duration, cause error) {
	r.Attempt.Took, r.Attempt.Cause = took, cause
}

// Stamp returns what to store of the row as it was delivered.
func (r *Receipt) Stamp() identity.Stamp { return r.Row.Stamp(r.Entry.Stamp, r.Claim.Storage) }

// Partition is for the task; see partition.Receipt.
func (r *Receipt) Partition() string { return r.PartitionName }

// RowKey returns the row's key.
func (r *Receipt) RowKey() key.Key { return r.Entry.Key }

// Ref names the row's entry for as long as this claim holds it.
func (r *Receipt) Ref() side.Ref {
	return side.Ref{Key: r.Entry.Key, Token: r.Claim.Token, Sole: len(r.Claim.Receipts) == 1}
}

// ID returns the delivery id.
func (r *Receipt) ID() string { return key.DeliveryID(r.Entry.Seed, r.Entry.Key) }

// Params returns the row's values for the parameters in the user's SQL.
func (r *Receipt) Params() schema.Params {
	return schema.Params{Status: r.Status, Response: r.Response, Error: r.Reason, Attempt: r.Entry.Attempts + 1, ID: r.ID()}
}
