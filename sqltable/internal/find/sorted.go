package find

import (
	"context"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
)

// sortedFinder searches from the start each time, since a sort in raw SQL gives no cursor.
type sortedFinder struct {
	stock    stock
	arrivals arrivals
	newest   newestEnd
}

func (f *sortedFinder) Find(ctx context.Context, search Search) ([]Candidate, bool, error) {
	due := search.Thorough || f.due()
	var newest, urgent []key.Key
	var err error
	if due || len(f.stock.keys) > 0 {
		if newest, err = f.newest.share(ctx, search); err != nil || len(newest) == search.Max {
			return Candidates(newest), false, err
		}
	}
	room := search.Max - len(newest)
	if due {
		err = f.fill(ctx, room)
	} else {
		urgent, err = f.urgent(ctx, room)
	}
	if err != nil {
		return nil, false, err
	}
	return Candidates(urgent, f.stock.take(room-len(urgent)), newest), false, nil
}

// due reports whether to fill the stock again.
func (f *sortedFinder) due() bool {
	last := &f.stock.search
	switch {
	case len(f.stock.keys) == 0:
		return !f.stock.reachedEnd || last.Due(idleFactor(f.stock.queries.schema), 0)
	case f.arrivals.watched():
		return last.Due(busySearchFactor, 0)
	}
	return last.Due(busySearchFactor, 0) || last.Due(staleFactor, staleAfter)
}

func (f *sortedFinder) fill(ctx context.Context, n int) error {
	qs := f.stock.queries
	var mark *key.Key
	if f.arrivals.worthWatching(&f.stock.search) {
		err := qs.db.Read(ctx, conn.Options{Job: "find new rows"}, func(ctx context.Context, q client.Querier) (err error) {
			mark, err = f.arrivals.greatest(ctx, q)
			return err
		})
		if err != nil {
			return err
		}
	}
	f.arrivals.mark = mark
	return f.stock.fill(ctx, query{job: "find pending rows", where: anywhere, order: qs.schema.Order, limit: n})
}

// urgent returns up to n rows that are newer than the stock, and come before all of it.
// Only the database can compare them, so it sorts them together with the first row of the stock.
func (f *sortedFinder) urgent(ctx context.Context, n int) (keys []key.Key, err error) {
	s, first := f.stock.queries.schema, f.stock.keys[:min(1, len(f.stock.keys))]
	_, err = f.arrivals.look(ctx, func(ctx context.Context, q client.Querier, isNew condition) (err error) {
		st := s.Statement()
		where := isNew(st) + " AND " + s.StillPending + " AND " + noEntry(s)
		if len(first) > 0 {
			where = "(" + where + ") OR " + st.In(s.Table.KeyRefs, first)
		}
		keys, err = st.Keys(ctx, q, "SELECT "+s.Table.SelectKey+" FROM "+s.Table.ByKey+" WHERE "+where+" ORDER BY "+s.Order+" LIMIT "+st.Int(int64(n)))
		return err
	})
	if at := slices.IndexFunc(keys, func(k key.Key) bool { return slices.Contains(first, k) }); at >= 0 {
		return keys[:at], err
	}
	if len(keys) == n {
		f.arrivals.looks = pace.Query{} // there may be more
	}
	return keys, err
}

func (f *sortedFinder) Missed(_ []Candidate, stale bool) {
	if stale {
		f.stock.discard()
	}
}

func (*sortedFinder) Outlook() Outlook  { return Outlook{} }
func (*sortedFinder) Taken(int64)       {}
func (*sortedFinder) Ended(int64, bool) {}
