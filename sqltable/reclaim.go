package sqltable

import (
	"context"
	"database/sql"
	"strconv"
	"time"
)

const (
	lookEvery = 250 * time.Millisecond
	// suspectAfter is the number of crashes from which a row runs in ever smaller company.
	suspectAfter = 2
)

// dueEntries is what the last look at the side table found.
type dueEntries struct {
	now int64 // the database's clock
	in  [stateDead]bool
	// anyLive says that some entry will run without anyone's help.
	anyLive, anyHeld bool
	// crashes is the least count among the suspects.
	crashes int
}

// lookIn has Claim look for due entries after d at the latest.
func (s *store) lookIn(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := time.Now().Add(d); at.Before(s.lookAt) {
		s.lookAt = at
	}
}

// look reads the earliest entry of each state.
func (s *store) look(ctx context.Context) error {
	began := time.Now()
	s.mu.Lock()
	s.lookAt = began.Add(time.Hour) // so that a lookIn during the read is kept
	s.mu.Unlock()
	defer func() { s.lookIn(min(max(lookEvery, 20*time.Since(began)), max(s.lease/10, 2*time.Since(began)))) }()

	var due dueEntries
	var earliest [stateDead]sql.NullInt64
	var crashes sql.NullInt64
	query := "SELECT " + s.syntax.now + ", (SELECT min(crashes) FROM " + s.side + " WHERE state = " + stateSuspect.String() + ")"
	dest := []any{&due.now, &crashes}
	for st := stateClaimed; st < stateDead; st++ {
		query += ", (SELECT due_ms FROM " + s.side + " WHERE state = " + st.String() + " ORDER BY due_ms LIMIT 1)"
		dest = append(dest, &earliest[st])
	}
	err := s.reader(ctx, func(ctx context.Context, q querier) error {
		_, err := first(ctx, q, query, nil, dest...)
		return err
	})
	if err != nil {
		return err
	}
	for st, at := range earliest {
		due.in[st] = at.Valid && at.Int64 <= due.now
		due.anyLive = due.anyLive || at.Valid && state(st) != stateHeld
		if at.Valid && !due.in[st] {
			s.lookIn(time.Duration(at.Int64-due.now) * time.Millisecond)
		}
	}
	due.anyHeld, due.crashes = earliest[stateHeld].Valid, int(crashes.Int64)
	s.due = due
	return nil
}

// reclaim takes the entries that are due.
func (r *round[T]) reclaim(ctx context.Context) error {
	r.mu.Lock()
	stale := !time.Now().Before(r.lookAt)
	r.mu.Unlock()
	if stale || r.demand.Verify {
		if err := r.look(ctx); err != nil {
			return err
		}
		if err := r.reap(ctx); err != nil {
			return err
		}
	}
	due := func(st state) string { return "state = " + st.String() + " AND due_ms <= " + r.syntax.now }
	held := due(stateHeld)
	if r.demand.Verify && !r.due.anyLive && r.due.anyHeld {
		held, r.due.in[stateHeld] = "state = "+stateHeld.String(), true
	}
	for _, kind := range []struct {
		state state
		where string
		limit func() int
	}{
		{stateReturned, due(stateReturned), func() int { return r.demand.Fresh }},
		{stateSuspect, r.suspects(), r.suspectRoom},
		{stateHeld, held, func() int { return r.demand.Fresh }},
		{stateWaiting, due(stateWaiting), func() int { return r.demand.Retries }},
	} {
		if !r.due.in[kind.state] {
			continue
		}
		n, before := r.room(kind.limit()), len(r.Deliveries)
		if n == 0 {
			continue
		}
		taken, err := r.take(ctx, selection{kind.state, kind.where, n, stateClaimed})
		if err != nil {
			return err
		}
		if kind.state != stateWaiting {
			r.demand.Fresh -= len(r.Deliveries) - before
		}
		if taken < n {
			r.due.in[kind.state] = false
		}
	}
	return nil
}

func (s *store) suspects() string {
	return "state = " + stateSuspect.String() + " AND due_ms <= " + s.syntax.now + " AND crashes <= " + strconv.Itoa(s.due.crashes)
}

// suspectRoom says how many suspects to take now. The more crashes a row was in, the smaller its company:
// half the window, then an eighth, and so on down to running alone. A row that kills its process is so
// singled out in a few rounds, while the many that were only beside it, or beside a kill, go on in parallel.
func (r *round[T]) suspectRoom() int {
	const alwaysAlone = 6
	company := 0
	if r.due.crashes < alwaysAlone {
		company = r.demand.Window >> max(2*r.due.crashes-3, 1)
	}
	if r.Suspect = company <= 1; r.Suspect {
		r.demand.Max = 0 // whatever is claimed now would only have to be waited for
		return 0
	}
	for _, c := range r.claimsOlderThan(0) {
		if c.from == stateSuspect {
			company -= int(c.open.Load())
		}
	}
	return company
}

// notOurs excludes entries whose lease lapsed although this session still has the row in hand.
func (s *store) notOurs() string {
	tokens := mapped(s.claimsOlderThan(s.lease/2), func(c *claim) string { return strconv.FormatInt(c.token, 10) })
	if len(tokens) == 0 {
		return ""
	}
	return " AND token NOT IN (" + list(tokens) + ")"
}

// reaping is the first sighting of lapsed leases on a single writer.
type reaping struct {
	lapsedBy int64 // the database's clock then; 0 if there is no sighting
	at       time.Time
}

// reap frees entries whose lease has lapsed, and counts the crash. They keep their token,
// so that an owner that was only slow can still settle them until someone else claims them.
//
// On a single writer a lapse may mean that the owner could not get the lock. So the first
// sighting only proves that the lock can be had, and the owner gets time to renew.
func (s *store) reap(ctx context.Context) error {
	if !s.due.in[stateClaimed] && !s.due.in[stateAlone] && !s.due.in[stateAbandoned] {
		s.reaping = reaping{}
		return nil
	}
	if time.Now().Before(s.reaping.at) {
		s.lookIn(time.Until(s.reaping.at))
		return nil
	}
	began, reaped := time.Now(), 0
	var sighting reaping
	err := s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error {
		lapsedBy := s.due.now
		if s.syntax.singleWriter {
			grace := min(s.lease/3, 250*time.Millisecond)
			stalled := time.Since(began) > grace
			if stalled {
				grace = s.lease / 3
			}
			if lapsedBy = s.reaping.lapsedBy; lapsedBy == 0 || stalled {
				sighting = reaping{s.due.now, time.Now().Add(grace)}
				return nil
			}
		}
		for reaped = 0; ; {
			n, err := s.reapBatch(ctx, tx, lapsedBy)
			if reaped += n; err != nil || n < s.syntax.maxKeys {
				return err
			}
		}
	})
	if s.reaping = sighting; err != nil || reaped == 0 {
		return err
	}
	s.log.Warn("leases lapsed, so the rows go again: their process died, froze or lost the database", "rows", reaped)
	return s.look(ctx)
}

func (s *store) reapBatch(ctx context.Context, tx *sql.Tx, lapsedBy int64) (int, error) {
	a := s.args()
	keys, err := a.keys(ctx, tx, "SELECT "+s.selectSideKey+" FROM "+s.side+" WHERE state IN ("+
		list([]string{stateClaimed.String(), stateAlone.String(), stateAbandoned.String()})+") AND due_ms <= "+a.int(lapsedBy)+
		s.notOurs()+" LIMIT "+strconv.Itoa(s.syntax.maxKeys)+s.syntax.skipLocked)
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	// Two statements, because MySQL lets a SET see the assignments before it and the others do not.
	for _, set := range []string{
		"crashes = coalesce(crashes, 0) + CASE state WHEN " + stateAbandoned.String() + " THEN 0 ELSE 1 END, " +
			"lone_crashes = coalesce(lone_crashes, 0) + CASE state WHEN " + stateAlone.String() + " THEN 1 ELSE 0 END",
		"claimed_group = NULL, state = " + freeState,
	} {
		a = s.args()
		if _, err := a.exec(ctx, tx, "UPDATE "+s.sideByKey+" SET "+set+" WHERE "+a.entries(keys)); err != nil {
			return 0, err
		}
	}
	return len(keys), nil
}

// freeState is the state of an entry that nobody holds and that has not failed. A row with
// its last lone crash behind it is no suspect any more: it is claimed only to be made dead.
var freeState = "CASE WHEN crashes >= " + strconv.Itoa(suspectAfter) + " AND lone_crashes < " + strconv.Itoa(maxLoneCrashes) +
	" THEN " + stateSuspect.String() + " ELSE " + stateReturned.String() + " END"

// selection is which entries to take, and the state to give them.
type selection struct {
	from  state
	where string
	limit int
	to    state
}

// take claims existing entries, delivers their rows, and returns how many entries it found.
func (r *round[T]) take(ctx context.Context, pick selection) (int, error) {
	c := r.newClaim()
	c.from = pick.from
	var since time.Time
	var taken []*receipt
	var found int
	err := r.write(ctx, txOptions{finishing: true}, func(ctx context.Context, tx *sql.Tx) (err error) {
		if taken, err = r.lockEntries(ctx, tx, c, pick); err != nil {
			return err
		}
		if found = len(taken); r.group != nil {
			if taken, err = r.holdBusyGroups(ctx, tx, taken); err != nil {
				return err
			}
		}
		if len(taken) == 0 {
			return nil
		}
		since = time.Now()
		a := r.args()
		set := "state = " + pick.to.String() + ", token = " + a.int(c.token) + ", due_ms = " + a.fromNow(r.lease)
		if r.group != nil {
			set += ", claimed_group = row_group"
		}
		_, err = a.exec(ctx, tx, "UPDATE "+r.sideByKey+" SET "+set+" WHERE "+a.entries(keysOf(taken)))
		return err
	})
	if err != nil && r.dialect.classify(err) == classDuplicate { // a peer took one of the groups just now
		return pick.limit, nil
	}
	if err != nil && len(taken) > 0 {
		c.receipts = taken
		r.addStray(c)
	}
	if found < pick.limit && c.from == stateSuspect {
		r.lookIn(0) // for those with more crashes
	}
	if err != nil || len(taken) == 0 {
		return found, err
	}
	for _, t := range taken {
		r.finder.taken(t.group)
	}
	r.keep(c, taken, since)
	return found, r.deliver(ctx, c, nil)
}

func (s *store) lockEntries(ctx context.Context, tx *sql.Tx, c *claim, pick selection) (receipts []*receipt, err error) {
	var seed, group int64
	var fingerprint sql.NullInt64
	var attempts, loneCrashes, changes int
	query := "SELECT " + s.selectSideKey + ", seed, fingerprint, coalesce(row_group, 0), coalesce(attempts, 0), coalesce(lone_crashes, 0), coalesce(changes, 0)" +
		" FROM " + s.side + " WHERE " + pick.where + s.notOurs() + " ORDER BY due_ms"
	if pick.from != stateWaiting || !s.syntax.cachesPlans { // elsewhere the index ends in the key
		query += ", " + list(s.sideKey)
	}
	err = s.args().eachKey(ctx, tx, query+" LIMIT "+strconv.Itoa(pick.limit)+s.syntax.skipLocked, func(k key) error {
		receipts = append(receipts, &receipt{
			key: k, claim: c, seed: seed, fingerprint: fingerprint.Int64, stamped: fingerprint.Valid, group: group,
			attempts: attempts, loneCrashes: loneCrashes, changes: changes,
		})
		return nil
	}, &seed, &fingerprint, &group, &attempts, &loneCrashes, &changes)
	return receipts, err
}

// holdBusyGroups puts off the entries whose group has a claimed row, and returns the others.
func (s *store) holdBusyGroups(ctx context.Context, tx *sql.Tx, receipts []*receipt) ([]*receipt, error) {
	if len(receipts) == 0 {
		return nil, nil
	}
	busy := map[int64]bool{}
	var group int64
	groups := list(mapped(receipts, func(r *receipt) string { return strconv.FormatInt(r.group, 10) }))
	err := each(ctx, tx, "SELECT claimed_group FROM "+s.side+" WHERE claimed_group IN ("+groups+")", nil, []any{&group}, func() error {
		busy[group] = true
		return nil
	})
	held, free := partition(receipts, func(r *receipt) bool {
		was := busy[r.group]
		busy[r.group] = true
		return was
	})
	if err == nil && len(held) > 0 {
		a := s.args()
		_, err = a.exec(ctx, tx, "UPDATE "+s.sideByKey+" SET "+a.park(stateReturned.String(), heldFor/4)+" WHERE "+a.entries(keysOf(held)))
	}
	return free, err
}
