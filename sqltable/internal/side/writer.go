package side

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/identity"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Writer moves entries from one [State] to another. A method that takes refs can be
// repeated safely: it changes only the entries that still carry their token.
type Writer struct{ schema *schema.Schema }

// NewWriter returns a Writer for the side table of s.
func NewWriter(s *schema.Schema) *Writer { return &Writer{s} }

// assignments returns the SET clause of an update.
type assignments func(*dialect.Statement) string

// Insert claims rows that have no entry, and returns how many it won. The primary key picks the winner among
// processes, and the unique index on claimed_group lets one row of a group be claimed at a time.
// shape is that of the entries' fingerprints, and unopposed is as in [dialect.NewEntries]. It sorts entries.
func (w *Writer) Insert(ctx context.Context, q client.Querier, token, shape int64, entries []*Entry, unopposed bool) (int, error) {
	s, st := w.schema, w.schema.Statement()
	// In key order, so that two claims never wait for each other.
	slices.SortFunc(entries, func(a, b *Entry) int { return a.Key.Compare(b.Key) })
	columns := slices.Clone(s.Side.KeyRefs)
	var own [][]int64
	if s.Fingerprinted() {
		columns = append(columns, "fingerprint")
		own = append(own, lists.Map(entries, func(e *Entry) int64 { return e.Stamp.Fingerprint.Int64 }))
	}
	if s.Group != nil {
		groups := lists.Map(entries, func(e *Entry) int64 { return e.Group })
		columns = append(columns, "row_group", "claimed_group")
		own = append(own, groups, groups)
	}
	columns = append(columns, "state", "token", "seed", "due_ms")
	withShape := s.Fingerprinted() && s.Side.Extended
	if withShape {
		columns = append(columns, "shape")
	}
	shared := func(now string) string { // the token is the seed as well
		values := Claimed.String() + "," + st.Int(token) + "," + st.Int(token) + "," + now + "+" + st.Int(s.Config.Lease.Milliseconds())
		if withShape {
			values += "," + st.Int(shape)
		}
		return values
	}
	return s.Syntax.InsertEntries(ctx, q, st, dialect.NewEntries{
		Side:    s.Side.Name,
		Columns: lists.Commas(columns),
		Keys:    lists.Map(entries, func(e *Entry) key.Key { return e.Key }),
		Own:     own,
		Shared:  shared,
		Table:   s.Table.Name,
		KeyRefs: s.Table.KeyRefs,

		Unopposed: unopposed,
	})
}

// Take claims entries that [Reader.LockFree] has locked. to is Claimed or Alone.
func (w *Writer) Take(ctx context.Context, tx client.Querier, keys []key.Key, token int64, to State) error {
	_, err := w.updateKeys(ctx, tx, keys, "", func(st *dialect.Statement) string {
		set := "state = " + to.String() + ", token = " + st.Int(token) + ", due_ms = " + st.FromNow(w.schema.Config.Lease)
		if w.schema.Group != nil {
			set += ", claimed_group = row_group"
		}
		return set
	})
	return err
}

// PutOff returns entries that [Reader.LockFree] has locked, without claiming them.
func (w *Writer) PutOff(ctx context.Context, tx client.Querier, keys []key.Key, delay time.Duration) error {
	_, err := w.updateKeys(ctx, tx, keys, "", func(st *dialect.Statement) string { return free(st, Returned.String(), delay) })
	return err
}

// extend gives a new lease to entries that a [Renewal] has locked.
func (w *Writer) extend(ctx context.Context, tx client.Querier, keys []key.Key) error {
	_, err := w.updateKeys(ctx, tx, keys, "", func(st *dialect.Statement) string { return "due_ms = " + st.FromNow(w.schema.Config.Lease) })
	return err
}

// Restamp stores what a claim has learned of its row: the stamp and the group, and with them perhaps a new id.
func (w *Writer) Restamp(ctx context.Context, tx client.Querier, ref Ref, e *Entry) error {
	return w.update(ctx, tx, []Ref{ref}, func(st *dialect.Statement) string {
		return setFingerprint(w.schema, st, e.Stamp) + andColumns(w.schema, st, e.Stamp) + ", row_group = " + st.Int(e.Group) +
			", seed = " + st.Int(e.Seed) + ", attempts = " + st.Int(int64(e.Attempts)) + ", changes = " + st.Int(int64(e.Changes)) +
			", lone_crashes = " + st.Int(int64(e.LoneCrashes))
	})
}

// Remember stores the column hashes of a row that is about to be freed, so that a different row under its key can be told from it.
func (w *Writer) Remember(ctx context.Context, tx client.Querier, ref Ref, stamp identity.Stamp) error {
	if !w.schema.Side.Extended {
		return nil
	}
	return w.update(ctx, tx, []Ref{ref}, func(st *dialect.Statement) string { return setColumns(st, stamp) })
}

// ChangeNone changes no entry, as a control.
func (w *Writer) ChangeNone(ctx context.Context, tx client.Querier) error {
	s := w.schema
	_, err := tx.Exec(ctx, s.Syntax.DeleteFrom(s.Side.Name, s.Side.ByKey)+"1 = 0")
	return err
}

// Drop deletes entries, and returns how many of them still carried their token.
func (w *Writer) Drop(ctx context.Context, tx client.Querier, refs []Ref) (dropped int, err error) {
	s := w.schema
	for _, batch := range batches(s, refs) {
		st := s.Statement()
		n, err := st.Exec(ctx, tx, s.Syntax.DeleteFrom(s.Side.Name, s.Side.ByKey)+owned(s, st, "", batch))
		if err != nil {
			return 0, err
		}
		dropped += n
	}
	return dropped, nil
}

// HandBack frees entries after a delay, and counts nothing.
func (w *Writer) HandBack(ctx context.Context, tx client.Querier, refs []Ref, delay time.Duration) error {
	return w.update(ctx, tx, refs, func(st *dialect.Statement) string { return free(st, freeState, delay) })
}

// Hold frees entries whose rows must wait for an earlier row of their group.
func (w *Writer) Hold(ctx context.Context, tx client.Querier, refs []Ref, delay time.Duration) error {
	return w.update(ctx, tx, refs, func(st *dialect.Statement) string { return free(st, Held.String(), delay) })
}

// Wait counts a failed attempt, and frees entries for the next one after a delay.
func (w *Writer) Wait(ctx context.Context, tx client.Querier, refs []Ref, delay time.Duration, reason string) error {
	return w.update(ctx, tx, refs, func(st *dialect.Statement) string {
		return free(st, Waiting.String(), delay) + ", changes = NULL" + countFailure(st, reason)
	})
}

// Abandon gives entries one last lease, whose lapse will not count as a crash.
func (w *Writer) Abandon(ctx context.Context, tx client.Querier, refs []Ref) error {
	return w.update(ctx, tx, refs, func(st *dialect.Statement) string {
		return "state = " + Abandoned.String() + ", due_ms = " + st.FromNow(w.schema.Config.Lease)
	})
}

// Bury makes an entry dead. It keeps the row's hashes, so that an edit can revive it.
func (w *Writer) Bury(ctx context.Context, tx client.Querier, ref Ref, stamp identity.Stamp, reason string) error {
	return w.update(ctx, tx, []Ref{ref}, func(st *dialect.Statement) string {
		return free(st, Dead.String(), 0) + ", content = " + nullable(st, stamp.Content) + ", " + setFingerprint(w.schema, st, stamp) +
			andColumns(w.schema, st, stamp) + countFailure(st, reason)
	})
}

// BuryUnread makes entries dead with no record of their content, so that no edit revives them.
func (w *Writer) BuryUnread(ctx context.Context, tx client.Querier, refs []Ref, reason string) error {
	return w.update(ctx, tx, refs, func(st *dialect.Statement) string {
		return free(st, Dead.String(), 0) + ", content = NULL" + countFailure(st, reason)
	})
}

// Reap frees up to a statement's worth of entries whose lease had lapsed at a time, counts the crash, and returns how many.
// They keep their token, so that an owner that was only slow can still settle them until someone else claims them.
func (w *Writer) Reap(ctx context.Context, tx client.Querier, lapsedBy int64, except []int64) (int, error) {
	s, st := w.schema, w.schema.Statement()
	keys, err := st.Keys(ctx, tx, "SELECT "+s.Side.SelectKey+fromLapsed(s, st, lapsedBy)+notTokens(except)+
		" LIMIT "+strconv.Itoa(s.Syntax.MaxKeys)+s.Syntax.SkipLocked)
	if err != nil {
		return 0, err
	}
	countCrash := "crashes = coalesce(crashes, 0) + CASE state WHEN " + Abandoned.String() + " THEN 0 ELSE 1 END, " +
		"lone_crashes = coalesce(lone_crashes, 0) + CASE state WHEN " + Alone.String() + " THEN 1 ELSE 0 END"
	// Two statements, because MySQL lets a SET see the assignments before it and the others do not.
	for _, set := range []string{countCrash, "claimed_group = NULL, state = " + freeState} {
		if _, err := w.updateKeys(ctx, tx, keys, "", func(*dialect.Statement) string { return set }); err != nil {
			return 0, err
		}
	}
	return len(keys), nil
}

// Revive gives dead entries fresh attempts under the same id, and returns how many it found.
func (w *Writer) Revive(ctx context.Context, tx client.Querier, keys []key.Key) (int, error) {
	return w.updateKeys(ctx, tx, keys, " AND state = "+Dead.String(), func(st *dialect.Statement) string {
		return free(st, Returned.String(), 0) + ", attempts = NULL, changes = NULL, content = NULL, last_error = NULL"
	})
}

// Refresh stores the column hashes and the storage of e.Stamp, unless the entry has changed since it was read.
func (w *Writer) Refresh(ctx context.Context, tx client.Querier, e Parked) error {
	s, st := w.schema, w.schema.Statement()
	_, err := st.Exec(ctx, tx, "UPDATE "+s.Side.ByKey+" SET "+setColumns(st, e.Stamp)+" WHERE "+asRead(s, st, e))
	return err
}

// Forget deletes an entry whose row was replaced by a different one, unless the entry has changed since it was read.
func (w *Writer) Forget(ctx context.Context, tx client.Querier, e Parked) error {
	s, st := w.schema, w.schema.Statement()
	_, err := st.Exec(ctx, tx, s.Syntax.DeleteFrom(s.Side.Name, s.Side.ByKey)+asRead(s, st, e))
	return err
}

func asRead(s *schema.Schema, st *dialect.Statement, e Parked) string {
	return st.In(s.Side.KeyRefs, []key.Key{e.Key}) + " AND state = " + e.State.String() + " AND due_ms = " + st.Int(e.dueAt)
}

// Hasten makes waiting entries due now.
func (w *Writer) Hasten(ctx context.Context, tx client.Querier, keys []key.Key) error {
	_, err := w.updateKeys(ctx, tx, keys, " AND state = "+Waiting.String(), func(*dialect.Statement) string { return "due_ms = " + w.schema.Syntax.Now })
	return err
}

// DropUnleased deletes entries that have no live lease. It locks them first, skipping those that are locked,
// and then deletes the ones that confirm returns.
func (w *Writer) DropUnleased(ctx context.Context, tx client.Querier, keys []key.Key, confirm func([]key.Key) ([]key.Key, error)) error {
	keys, err := w.lock(ctx, tx, keys, unleased(w.schema)+w.schema.Syntax.SkipLocked)
	if err == nil {
		keys, err = confirm(keys)
	}
	if err != nil {
		return err
	}
	return w.deleteKeys(ctx, tx, keys)
}

// DropDead deletes those of the entries that are dead, and returns their keys.
func (w *Writer) DropDead(ctx context.Context, tx client.Querier, keys []key.Key) ([]key.Key, error) {
	keys, err := w.lock(ctx, tx, keys, "state = "+Dead.String()+w.schema.Syntax.Lock)
	if err != nil {
		return nil, err
	}
	return keys, w.deleteKeys(ctx, tx, keys)
}

// lock returns the keys of those entries that meet a condition, which ends in its locking clause.
func (w *Writer) lock(ctx context.Context, tx client.Querier, keys []key.Key, condition string) ([]key.Key, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	s, st := w.schema, w.schema.Statement()
	return st.Keys(ctx, tx, selectKeys(s)+st.In(s.Side.KeyRefs, keys)+" AND "+condition)
}

func (w *Writer) deleteKeys(ctx context.Context, tx client.Querier, keys []key.Key) error {
	if len(keys) == 0 {
		return nil
	}
	s, st := w.schema, w.schema.Statement()
	_, err := st.Exec(ctx, tx, s.Syntax.DeleteFrom(s.Side.Name, s.Side.ByKey)+st.In(s.Side.KeyRefs, keys))
	return err
}

// update changes the entries that still carry their token.
func (w *Writer) update(ctx context.Context, tx client.Querier, refs []Ref, set assignments) error {
	s := w.schema
	for _, batch := range batches(s, refs) {
		st := s.Statement()
		if _, err := st.Exec(ctx, tx, "UPDATE "+s.Side.ByKey+" SET "+set(st)+" WHERE "+owned(s, st, "", batch)); err != nil {
			return err
		}
	}
	return nil
}

// updateKeys changes entries whatever their token, so they must be locked or the guard must be enough.
func (w *Writer) updateKeys(ctx context.Context, tx client.Querier, keys []key.Key, guard string, set assignments) (int, error) {
	if len(keys) == 0 {
		return 0, nil
	}
	s, st := w.schema, w.schema.Statement()
	return st.Exec(ctx, tx, "UPDATE "+s.Side.ByKey+" SET "+set(st)+" WHERE "+st.In(s.Side.KeyRefs, keys)+guard)
}

// free returns the assignments that give up an entry's lease. It keeps its id and its counts. The delay is rounded up.
func free(st *dialect.Statement, state string, delay time.Duration) string {
	return "state = " + state + ", token = 0, claimed_group = NULL, due_ms = " + st.FromNow(delay+time.Millisecond-1)
}

// countFailure returns the assignments for a failed attempt, which also shows that the row does not crash its process.
func countFailure(st *dialect.Statement, reason string) string {
	return ", attempts = coalesce(attempts, 0) + 1, crashes = NULL, lone_crashes = NULL, last_error = " + st.Bind(reason)
}

// fromLapsed is the FROM and WHERE of the entries whose lease had lapsed by that time.
func fromLapsed(s *schema.Schema, st *dialect.Statement, lapsedBy int64) string {
	leased := lists.Commas([]string{Claimed.String(), Alone.String(), Abandoned.String()})
	return " FROM " + s.Side.Name + " WHERE state IN (" + leased + ") AND due_ms <= " + st.Int(lapsedBy)
}
