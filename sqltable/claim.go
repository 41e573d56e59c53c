package sqltable

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// round is one call of Claim.
type round[T any] struct {
	*session[T]
	task.Claimed[T]
	// demand shrinks as deliveries are added.
	demand task.Demand
}

// Claim takes entries that are due, and then rows that have none.
func (s *session[T]) Claim(ctx context.Context, demand task.Demand) (task.Claimed[T], error) {
	s.mu.Lock()
	failure := s.failure
	s.mu.Unlock()
	if failure != nil {
		return task.Claimed[T]{}, failure
	}
	demand.Max = min(demand.Max, max(demand.Bytes/max(s.rowBytes, 1), 1))
	r := &round[T]{session: s, demand: demand}
	err := r.run(ctx)
	s.busy = len(r.Deliveries) > 0 || r.More
	return r.Claimed, s.outage(ctx, err)
}

func (r *round[T]) run(ctx context.Context) error {
	if err := r.releaseStrays(ctx); err != nil {
		return err
	}
	if r.demand.Alone {
		_, err := r.take(ctx, selection{stateSuspect, r.suspects(), 1, stateAlone})
		r.lookIn(0)
		return err
	}
	if answered, err := r.fromIdle(ctx); answered || err != nil {
		return err
	}
	if err := r.reclaim(ctx); err != nil {
		return err
	}
	n := r.room(r.demand.Fresh)
	if n == 0 {
		return nil
	}
	thorough := r.demand.Verify && !r.due.anyLive && len(r.Deliveries) == 0
	found, more, err := r.finder.find(ctx, search{n: n, newest: r.demand.Newest, thorough: thorough})
	if r.More = r.More || more; err != nil {
		return err
	}
	if len(found) > 0 {
		if err := r.claimFresh(ctx, found); err != nil {
			return err
		}
	}
	if thorough && !r.More && len(r.Deliveries) == 0 {
		err = r.look(ctx) // a peer may have claimed a row under the search
		r.Drained = err == nil && !r.due.anyLive
	}
	return err
}

// room bounds a number of rows by what is left of the demand.
func (r *round[T]) room(n int) int {
	if len(r.Deliveries) > 0 && r.demand.Bytes <= 0 {
		return 0
	}
	return max(min(n, r.demand.Max, r.syntax.maxKeys), 0)
}

// insertion is the entries of one claim.
type insertion struct {
	*claim
	rows []*receipt
	// extras are the columns whose value differs by row.
	extras []extra
	// now is the database's clock, for a dialect that would otherwise read it once per row; or 0.
	now int64
}

type extra struct {
	column string
	value  func(*receipt) int64
}

func (s *store) insertionOf(c *claim, rows []*receipt) insertion {
	// In key order, so that two claims never wait for each other.
	into := insertion{claim: c, rows: slices.SortedFunc(slices.Values(rows), func(a, b *receipt) int { return a.key.compare(b.key) })}
	if s.fingerprinted() {
		into.extras = append(into.extras, extra{"fingerprint", func(r *receipt) int64 { return r.fingerprint }})
	}
	if group := func(r *receipt) int64 { return r.group }; s.group != nil {
		into.extras = append(into.extras, extra{"row_group", group}, extra{"claimed_group", group})
	}
	return into
}

func (into insertion) columns() string {
	return list(slices.Concat(into.store.sideKey, mapped(into.extras, func(e extra) string { return e.column }))) + ", state, token, seed, due_ms"
}

// shared returns the values that all the entries have, which follow the extras.
func (into insertion) shared(a *args, now string) string {
	return stateClaimed.String() + "," + a.int(into.token) + "," + a.int(into.token) + "," + now + "+" + a.int(a.lease.Milliseconds())
}

// tuples returns a VALUES list of the keys and extras, each followed by suffix.
func (into insertion) tuples(a *args, suffix string) string {
	var b strings.Builder
	b.Grow(len(into.rows) * (12 + 22*len(into.extras) + len(suffix)))
	for i, r := range into.rows {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteByte('(')
		a.writeKey(&b, r.key)
		for _, e := range into.extras {
			b.WriteByte(',')
			b.WriteString(a.int(e.value(r)))
		}
		b.WriteString(suffix)
		b.WriteByte(')')
	}
	return b.String()
}

// insert adds the entries and returns the rows that this claim won.
func (s *store) insert(ctx context.Context, q querier, read reader, c *claim, rows []*receipt) (won []*receipt, err error) {
	if len(rows) == 0 {
		return nil, nil
	}
	into := s.insertionOf(c, rows)
	if s.syntax.name == MySQL && len(rows) > 50 {
		if _, err := first(ctx, q, "SELECT "+s.syntax.now, nil, &into.now); err != nil {
			return nil, err
		}
	}
	a := s.args()
	n, err := a.exec(ctx, q, s.dialect.insertEntries(a, into))
	if err != nil || n == 0 {
		return nil, err
	} else if n == len(rows) {
		return rows, nil
	}
	err = read(ctx, func(ctx context.Context, q querier) error {
		keys, err := s.ownedKeys(ctx, q, rows, "")
		won = withKeys(rows, keys)
		return err
	})
	return won, err
}

// claimFresh claims rows that had no entry when they were found.
func (r *round[T]) claimFresh(ctx context.Context, found []candidate) error {
	c := r.newClaim()
	slab := make([]receipt, len(found))
	wanted := make([]*receipt, len(found))
	for i, f := range found {
		slab[i].key, slab[i].group, slab[i].claim, slab[i].seed, slab[i].stamped = f.key, f.group, c, c.token, true
		wanted[i] = &slab[i]
	}
	claim := r.claimOnServer
	if r.syntax.singleWriter {
		claim = r.claimUnderLock
	}
	won, rows, since, err := claim(ctx, c, wanted)
	if err != nil {
		if c.receipts = wanted; !since.IsZero() {
			r.addStray(c)
		}
		r.finder.missed(found, true)
		return err
	}
	if len(won) < len(wanted) {
		ours := setOf(keysOf(won))
		_, lost := partition(found, func(f candidate) bool { return ours[f.key] })
		r.finder.missed(lost, 2*len(lost) > len(found))
		r.More = r.More || r.group == nil
	}
	if len(won) == 0 {
		return nil
	}
	r.keep(c, won, since)
	return r.deliver(ctx, c, rows)
}

// claimOnServer inserts in a statement of its own, so that no frozen process holds an uncommitted
// entry. The rows are read afterwards, by deliver, because a peer may have finished them since the find.
func (r *round[T]) claimOnServer(ctx context.Context, c *claim, wanted []*receipt) (won []*receipt, _ map[key]valueRow[T], since time.Time, err error) {
	if r.fingerprinted() {
		var prints map[key]snapshot
		err := r.reader(ctx, func(ctx context.Context, q querier) (err error) {
			prints, err = r.snapshots(ctx, q, r.printSpec, keysOf(wanted), "")
			return err
		})
		if err != nil {
			return nil, nil, since, err
		}
		for _, w := range wanted {
			w.fingerprint = prints[w.key].fingerprint
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, since, err
	}
	// The stop must not cancel the insert, which might commit all the same.
	err = r.retrying(lastcall.Finishing(ctx), func(ctx context.Context) (err error) {
		since = time.Now()
		won, err = r.insert(ctx, r.db, r.reader, c, wanted)
		return err
	})
	return won, nil, since, err
}

// claimUnderLock is for a single writer. Where entries need a fingerprint it reads before it inserts, since
// under the lock nothing can change in between. Otherwise deliver reads, without holding the lock.
func (r *round[T]) claimUnderLock(ctx context.Context, c *claim, wanted []*receipt) (won []*receipt, rows map[key]valueRow[T], since time.Time, err error) {
	err = r.write(ctx, txOptions{finishing: true}, func(ctx context.Context, tx *sql.Tx) (err error) {
		pending := wanted
		if r.fingerprinted() {
			if rows, err = r.readValues(ctx, within(tx), keysOf(wanted), r.demand.Bytes); err != nil {
				return err
			}
			pending, _ = partition(wanted, func(w *receipt) bool {
				row, ok := rows[w.key]
				w.fingerprint = row.fingerprint
				return ok
			})
		}
		since = time.Now()
		won, err = r.insert(ctx, tx, within(tx), c, pending)
		return err
	})
	return won, rows, since, err
}

func (s *store) addStray(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.strays = append(s.strays, c)
}

// releaseStrays hands back what a failed claim may hold, so that its lapse is not taken for a crash.
func (s *store) releaseStrays(ctx context.Context) error {
	for {
		s.mu.Lock()
		strays := s.strays
		s.mu.Unlock()
		if len(strays) == 0 {
			return nil
		}
		err := s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error {
			return s.handBack(ctx, tx, strays[0].receipts, 0)
		})
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.strays, s.lookAt = slices.DeleteFunc(slices.Clone(s.strays), func(c *claim) bool { return c == strays[0] }), time.Time{}
		s.mu.Unlock()
	}
}
