package find

import (
	"context"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// newestEnd finds rows from the far end of the backlog, for a task whose oldest rows keep failing.
type newestEnd struct {
	queries queries
	// roundsUp alternates, so that searches for one row take turns between the two ends.
	roundsUp bool
}

// share returns half of a search's rows, if it asks for any from this end.
func (e *newestEnd) share(ctx context.Context, search Search) ([]key.Key, error) {
	e.roundsUp = !e.roundsUp
	n := search.Max / 2
	if e.roundsUp || search.Untried {
		n = search.Max - n
	}
	if !search.Newest || n == 0 {
		return nil, nil
	}
	return e.queries.unclaimed(ctx, query{job: "find the newest rows", where: anywhere, order: newestFirst(e.queries.schema), limit: n})
}

// newestFirst is the best order by age that the table has.
func newestFirst(s *schema.Schema) string {
	if s.Created != nil && !s.IntegerKey() {
		return s.Ref(s.Created) + " DESC"
	}
	return strings.Join(s.Table.KeyRefs, " DESC, ") + " DESC"
}
