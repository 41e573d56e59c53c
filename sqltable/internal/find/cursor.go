package find

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// cursorFinder moves forward through the keys. A sweep behind its cursor finds rows that
// committed late, were set to pending again, or have random keys.
type cursorFinder struct {
	stock  stock
	newest newestEnd
	sweep  sweep
	// cursor is the last key handed out, or nil before the first.
	cursor *key.Key
	// atEnd says that the last search beyond the cursor found fewer rows than it asked for.
	atEnd bool
}

func (f *cursorFinder) Find(ctx context.Context, search Search) ([]Candidate, bool, error) {
	if search.Thorough {
		f.cursor, f.stock.keys, f.sweep.running = nil, nil, false
	}
	newest, err := f.newest.share(ctx, search)
	if err != nil {
		return nil, false, err
	}
	room := search.Max - len(newest)

	var behind, ahead []key.Key
	if f.cursor != nil && room > 0 && (f.sweep.running || f.sweep.last.Due(busySearchFactor, busySearchEvery)) {
		share := room
		if !f.atEnd {
			share = (room + 1) / 2
		}
		if behind, err = f.sweep.next(ctx, f.cursor, share); err != nil {
			return nil, false, err
		}
	}
	if room -= len(behind); room > 0 {
		if ahead, err = f.advance(ctx, room); err != nil {
			return nil, false, err
		}
	}
	// With nothing else to do, sweep as often as its cost allows.
	idle := room > 0 && len(behind)+len(ahead) == 0
	if idle && f.cursor != nil && !f.sweep.running && f.sweep.last.Due(idleFactor(f.stock.queries.schema), 0) {
		behind, err = f.sweep.next(ctx, f.cursor, room)
	}
	return Candidates(behind, ahead, newest), f.sweep.running, err
}

// advance hands out the next keys beyond the cursor.
func (f *cursorFinder) advance(ctx context.Context, n int) ([]key.Key, error) {
	s, fromStart := f.stock.queries.schema, f.cursor == nil
	search := query{job: "find pending rows", order: s.Order, limit: n}
	search.where = func(st *dialect.Statement) string { return st.After(s.Table.KeyRefs, f.cursor) }
	if !fromStart {
		search.job = "find new rows"
	}
	if !f.atEnd {
		search.backlogAfter = f.cursor
	}
	keys, err := f.stock.draw(ctx, search)
	if err != nil {
		return nil, err
	}
	if fromStart {
		f.sweep.last = f.stock.search // that was as good as a sweep
	}
	f.atEnd = len(keys) < n && f.stock.reachedEnd
	if len(keys) > 0 {
		f.cursor = new(keys[len(keys)-1])
	}
	return keys, nil
}

func (f *cursorFinder) Missed(_ []Candidate, stale bool) {
	if f.stock.steady = 0; stale {
		f.stock.discard()
	}
}

func (*cursorFinder) Outlook() Outlook  { return Outlook{} }
func (*cursorFinder) Taken(int64)       {}
func (*cursorFinder) Ended(int64, bool) {}
