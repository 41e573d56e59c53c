package explore

import (
	"cmp"
	"context"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// MatchOf returns the part of a filter that an entry's columns answer.
func MatchOf(f task.Filter) side.Match {
	return side.Match{Error: f.Error, Exact: f.Exact, Since: f.Since}
}

// failedStates has the entries' state for each of the two that a failure leads to.
var failedStates = map[task.ItemState]side.State{task.StateWaiting: side.Waiting, task.StateDead: side.Dead}

// Find is task.Explorer.Find.
func Find(ctx context.Context, st *store.Store, query task.Query) (page task.Page, err error) {
	after, err := placeOf(ctx, st, query.After)
	if err != nil || !st.Schema.Side.Exists {
		return page, err
	}
	l := listing{store: st, filter: query.Filter, after: after, enough: query.Limit + 1}
	found, end, err := l.rows(ctx)
	if len(found) > query.Limit {
		found, end = found[:query.Limit], &found[query.Limit-1].Place
	}
	if end != nil {
		page.More, page.Next = true, cursorOf(*end)
	}
	page.Items = lists.Map(found, standing.status)
	return page, err
}

// listing is a search for the rows in one state.
type listing struct {
	store  *store.Store
	filter task.Filter
	after  *side.Place
	enough int
}

// rows returns them in order: at least enough, or else all up to end. That is nil if it has searched to the last.
func (l listing) rows(ctx context.Context) (found []standing, end *side.Place, err error) {
	st, match := l.store, MatchOf(l.filter)
	switch {
	case l.filter.State == task.StateBlocked && (st.Schema.Group == nil || match != side.Match{}): // a blocked row has no error of its own
		return nil, nil, nil
	case len(l.filter.Keys) > 0:
		found, err = l.named(ctx)
		return l.arrange(found), nil, err
	case l.filter.State == task.StateBlocked:
		found, err = l.blocked(ctx)
		return found, nil, err
	case l.filter.State == task.StateRunning:
		entries, err := read(ctx, st, "list running rows", func(ctx context.Context, q client.Querier) ([]side.Listed, error) {
			return st.Entries.ListRunning(ctx, q, match)
		})
		return l.arrange(alone(entries)), nil, err
	}
	entries, err := read(ctx, st, "search waiting and dead rows", func(ctx context.Context, q client.Querier) (entries []side.Listed, err error) {
		entries, end, err = st.Entries.ListFailed(ctx, q, failedStates[l.filter.State], match, l.after, l.enough)
		return entries, err
	})
	return alone(entries), end, err
}

func alone(entries []side.Listed) []standing {
	return lists.Map(entries, func(e side.Listed) standing { return standing{Listed: e} })
}

// arrange sorts and pages rows that were read all at once.
func (l listing) arrange(found []standing) []standing {
	order := func(a, b side.Place) int {
		switch l.filter.State {
		case task.StateDead:
			return cmp.Or(cmp.Compare(b.DueAt, a.DueAt), b.Key.Compare(a.Key))
		case task.StateWaiting:
			return cmp.Or(cmp.Compare(a.DueAt, b.DueAt), a.Key.Compare(b.Key))
		}
		return a.Key.Compare(b.Key) // a lease's end moves
	}
	found = lists.Filter(found, func(s standing) bool {
		return s.state() == l.filter.State && (l.after == nil || order(s.Place, *l.after) > 0)
	})
	slices.SortFunc(found, func(a, b standing) int { return order(a.Place, b.Place) })
	return slices.CompactFunc(found, func(a, b standing) bool { return a.Key == b.Key })
}

// named returns the rows that the filter names, in any state and order.
func (l listing) named(ctx context.Context) (all []standing, err error) {
	st := l.store
	named, err := Name(ctx, st, l.filter.Keys)
	if err != nil {
		return nil, err
	}
	for _, batch := range named.Batches {
		found, err := read(ctx, st, "look up rows", func(ctx context.Context, q client.Querier) ([]standing, error) {
			if l.filter.State != task.StateBlocked {
				entries, err := st.Entries.ListByKey(ctx, q, batch, MatchOf(l.filter))
				return alone(entries), err
			}
			pending, err := st.Rows.Pending(ctx, q, batch, rows.Plain)
			if err != nil {
				return nil, err
			}
			return standings(ctx, st, q, pending)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, lists.Filter(found, func(s standing) bool { return named.Has(s.Key) })...)
	}
	return all, nil
}

// blocked goes on while candidates turn out to be ahead of their group's blocker, as a row that committed late is.
func (l listing) blocked(ctx context.Context) (all []standing, err error) {
	st := l.store
	var after *key.Key
	if l.after != nil {
		after = &l.after.Key
	}
	for {
		found, err := read(ctx, st, "list blocked rows", func(ctx context.Context, q client.Querier) ([]standing, error) {
			keys, err := find.BesideBlockers(ctx, q, st.Schema, after, l.enough)
			if err != nil {
				return nil, err
			}
			return standings(ctx, st, q, keys)
		})
		all = append(all, lists.Filter(found, func(s standing) bool { return s.state() == task.StateBlocked })...)
		if err != nil || len(found) < l.enough || len(all) >= l.enough {
			return all, err
		}
		after = &found[len(found)-1].Key
	}
}
