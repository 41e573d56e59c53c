package side

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/task"
)

// Match chooses entries for a person. All that is set must hold.
type Match struct {
	// Error is text within the last error, or with Exact the whole of it.
	Error string
	Exact bool
	// Since is the most time since due_ms.
	Since time.Duration
}

func (m Match) byError() bool { return m.Exact || m.Error != "" }

// conditions returns further conditions, each after an AND.
func (m Match) conditions(s *schema.Schema, st *dialect.Statement) (and string) {
	x := s.Syntax
	if m.Since > 0 {
		and = " AND due_ms >= " + st.FromNow(-m.Since)
	}
	switch {
	case m.Exact:
		and += " AND " + x.Verbatim("last_error") + " = " + x.Verbatim(st.Bind(m.Error))
	case m.Error != "":
		and += " AND " + x.Position + "(" + x.Verbatim("last_error") + ", " + x.Verbatim(st.Bind(m.Error)) + ") > 0"
	}
	return and
}

// Place is where an entry comes in a list.
type Place struct {
	DueAt int64
	Key   key.Key
}

// Listed is an entry as a person sees it.
type Listed struct {
	Place
	State State
	// Due says that DueAt has come.
	Due       bool
	Seed      int64
	Attempts  int
	LastError string
}

// Running reports whether a process holds the entry.
func (e Listed) Running() bool { return Claimed <= e.State && e.State <= Abandoned && !e.Due }

// Blocks reports whether the entry holds back the rest of its group.
func (e Listed) Blocks() bool { return e.Running() || e.State >= Waiting }

// Blocking is [Listed.Blocks] as a condition, for columns with this prefix.
func Blocking(s *schema.Schema, prefix string) string {
	return "(" + prefix + "state >= " + Waiting.String() + " OR " + running(s, prefix) + ")"
}

func running(s *schema.Schema, prefix string) string {
	leased := lists.Commas([]string{Claimed.String(), Alone.String(), Abandoned.String()})
	return prefix + "state IN (" + leased + ") AND " + prefix + "due_ms > " + s.Syntax.Now
}

// ListByKey returns the entries with these keys that match, in any state and order.
func (r *Reader) ListByKey(ctx context.Context, q client.Querier, keys []key.Key, m Match) ([]Listed, error) {
	s, st := r.schema, r.schema.Statement()
	return r.list(ctx, q, st, s.Side.ByKey+" WHERE "+st.In(s.Side.KeyRefs, keys)+m.conditions(s, st))
}

// LockDead returns those of the entries that are dead and match, and locks them.
func (r *Reader) LockDead(ctx context.Context, tx client.Querier, keys []key.Key, m Match) ([]Listed, error) {
	s, st := r.schema, r.schema.Statement()
	return r.list(ctx, tx, st, s.Side.ByKey+" WHERE "+st.In(s.Side.KeyRefs, keys)+" AND state = "+Dead.String()+m.conditions(s, st)+s.Syntax.Lock)
}

// ListRunning returns all the running entries that match, in any order. They are no more than the processes hold.
func (r *Reader) ListRunning(ctx context.Context, q client.Querier, m Match) ([]Listed, error) {
	s, st := r.schema, r.schema.Statement()
	return r.list(ctx, q, st, s.Side.Name+" WHERE "+running(s, "")+m.conditions(s, st))
}

// stretch is how many entries one search for an error reads.
const stretch = 10_000

// ListFailed returns entries after a place: those that are Waiting soonest first, or those that are Dead latest first.
// A search for an error reads a bounded number. If it stops short of the last entry, end is the last that it covered.
func (r *Reader) ListFailed(ctx context.Context, q client.Querier, state State, m Match, after *Place, limit int) (entries []Listed, end *Place, err error) {
	l := failedList{schema: r.schema, state: state, after: after}
	if m.byError() {
		if l.end, err = l.placeAt(ctx, q, m.Since, stretch); err != nil {
			return nil, nil, err
		}
	}
	st := r.schema.Statement()
	entries, err = r.list(ctx, q, st, l.from(st, m)+" LIMIT "+st.Int(int64(limit)))
	return entries, l.end, err
}

// failedList is the entries in one state that come after one place and no later than another. Either may be nil.
type failedList struct {
	schema     *schema.Schema
	state      State
	after, end *Place
}

// placeAt returns the place of the entry that n others come before, or nil if there is none.
func (l failedList) placeAt(ctx context.Context, q client.Querier, since time.Duration, n int) (place *Place, err error) {
	st := l.schema.Statement()
	query := "SELECT " + l.schema.Side.SelectKey + ", due_ms FROM " + l.from(st, Match{Since: since}) + " LIMIT 1 OFFSET " + st.Int(int64(n))
	var dueAt int64
	err = st.EachKey(ctx, q, query, func(k key.Key) error {
		place = &Place{DueAt: dueAt, Key: k}
		return nil
	}, &dueAt)
	return place, err
}

// from returns a query from its table to its order.
func (l failedList) from(st *dialect.Statement, m Match) string {
	s := l.schema
	beyond, within, keyBeyond, direction := " >", " <", st.After, ""
	if l.state == Dead {
		beyond, within, keyBeyond, direction = " <", " >", st.Before, " DESC"
	}
	// The first condition on each side gives the index its range.
	where := "state = " + l.state.String() + m.conditions(s, st)
	if p := l.after; p != nil {
		where += " AND due_ms" + beyond + "= " + st.Int(p.DueAt) +
			" AND (due_ms" + beyond + " " + st.Int(p.DueAt) + " OR " + keyBeyond(s.Side.KeyRefs, &p.Key) + ")"
	}
	if p := l.end; p != nil {
		where += " AND due_ms" + within + "= " + st.Int(p.DueAt) +
			" AND (due_ms" + within + " " + st.Int(p.DueAt) + " OR NOT (" + keyBeyond(s.Side.KeyRefs, &p.Key) + "))"
	}
	return s.Side.Name + " WHERE " + where + " ORDER BY " + strings.Join(append([]string{"due_ms"}, s.Side.KeyRefs...), direction+", ") + direction
}

func (r *Reader) list(ctx context.Context, q client.Querier, st *dialect.Statement, from string) (entries []Listed, err error) {
	s := r.schema
	query := "SELECT " + s.Side.SelectKey + ", state, due_ms, due_ms <= " + s.Syntax.Now + ", seed, coalesce(attempts, 0), coalesce(last_error, '') FROM " + from
	var e Listed
	err = st.EachKey(ctx, q, query, func(k key.Key) error {
		e.Key = k
		entries = append(entries, e)
		return nil
	}, &e.State, &e.DueAt, &e.Due, &e.Seed, &e.Attempts, &e.LastError)
	return entries, err
}

// CountByError groups those that match, of the first entries of a list, by their last error.
// It returns the largest groups, and whether the list goes on beyond those entries.
func (r *Reader) CountByError(ctx context.Context, q client.Querier, state State, m Match, first, limit int) (groups []task.ErrorGroup, capped bool, err error) {
	s, l := r.schema, failedList{schema: r.schema, state: state}
	beyond, err := l.placeAt(ctx, q, m.Since, first)
	if err != nil {
		return nil, false, err
	}
	st := s.Statement()
	errors := "SELECT last_error FROM " + l.from(st, Match{Since: m.Since}) + " LIMIT " + st.Int(int64(first))
	query := "SELECT min(last_error), count(*) FROM (" + errors + ") lastcall_errors WHERE 1 = 1" + Match{Error: m.Error, Exact: m.Exact}.conditions(s, st) +
		" GROUP BY " + s.Syntax.Verbatim("last_error") + " ORDER BY 2 DESC, 1 LIMIT " + st.Int(int64(limit))
	var text sql.NullString
	var count int64
	err = client.Each(ctx, q, query, st.Args(), []any{&text, &count}, func() error {
		groups = append(groups, task.ErrorGroup{Error: text.String, Count: count})
		return nil
	})
	return groups, beyond != nil, err
}

// DeadPage returns a page of the dead entries that match, in key order.
func (r *Reader) DeadPage(ctx context.Context, q client.Querier, m Match, after *key.Key) ([]Parked, error) {
	s, st := r.schema, r.schema.Statement()
	return r.page(ctx, q, st, "state = "+Dead.String()+m.conditions(s, st), after)
}

// DeadByKey is DeadPage for at most [PageSize] keys.
func (r *Reader) DeadByKey(ctx context.Context, q client.Querier, keys []key.Key, m Match) ([]Parked, error) {
	s, st := r.schema, r.schema.Statement()
	return r.page(ctx, q, st, "state = "+Dead.String()+" AND "+st.In(s.Side.KeyRefs, keys)+m.conditions(s, st), nil)
}
