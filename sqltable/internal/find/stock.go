package find

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
)

const (
	// A search is slow if it takes slowSearch in all, and slowPerRow for each row that it asks for.
	slowSearch = 25 * time.Millisecond
	slowPerRow = 5 * time.Microsecond
	// After steadyAfter large searches in a row whose keys were all won, each search reads for steadyClaims claims.
	steadyAfter, steadyClaims = 3, 4
)

// stock holds keys that were read ahead, so that the cost of a slow search, or the round trips of a quick one, are spread over more rows.
type stock struct {
	queries   queries
	keys      []key.Key
	search    pace.Query
	readAhead int
	// reachedEnd says that the last search found fewer rows than it asked for.
	reachedEnd bool
	// steady counts the large searches in a row whose keys were used up while fresh, and of which none was lost.
	steady int
}

// draw takes up to search.limit keys. It fills the stock first if that is empty or old.
func (s *stock) draw(ctx context.Context, search query) ([]key.Key, error) {
	n, old := search.limit, s.search.Due(busySearchFactor, 0)
	if len(s.keys) > 0 && !old {
		return s.take(n), nil
	}
	if s.steady++; old || s.reachedEnd || n < minReadAhead {
		s.steady = 0
	}
	if s.steady >= steadyAfter {
		search.limit *= steadyClaims
	}
	if err := s.fill(ctx, search); err != nil {
		return nil, err
	}
	return s.take(n), nil
}

// take removes up to n keys.
func (s *stock) take(n int) []key.Key {
	n = min(n, len(s.keys))
	keys := s.keys[:n:n]
	s.keys = s.keys[n:]
	return keys
}

func (s *stock) fill(ctx context.Context, search query) (err error) {
	search.limit = max(search.limit, s.readAhead)
	began := time.Now()
	if s.keys, err = s.queries.unclaimed(ctx, search); err != nil {
		return err
	}
	took := time.Since(began)
	s.search.Record(took)
	s.reachedEnd = len(s.keys) < search.limit

	// Read further while the time goes into the search and not into the rows.
	slow := took > slowSearch && took/time.Duration(search.limit) > slowPerRow
	if slow && !s.reachedEnd {
		s.readAhead = min(max(4*search.limit, minReadAhead), maxReadAhead)
	} else if took < slowSearch/4 {
		s.readAhead /= 2
	}
	return nil
}

func (s *stock) discard() { s.keys, s.readAhead, s.reachedEnd = nil, 0, false }
