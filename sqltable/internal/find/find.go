// Package find says which rows to claim next: by a cursor, by a sort, by group or by partition. It only reads.
//
// Searches that may find nothing are paced by their own cost (package pace), so they take a bounded share of the time
// however large the table is. The finders for groups and for partitions share a [scanner].
package find

import (
	"slices"
	"sync/atomic"

	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// New returns the Finder that suits a config. parked is about how many entries nobody holds; the janitor counts them.
func New(db *conn.DB, s *schema.Schema, parked *atomic.Int64) Finder {
	q := queries{db: db, schema: s}
	switch {
	case s.Group != nil:
		return &groupFinder{scanner: newScanner(q), queues: newGroupQueues()}
	case s.Partition != nil:
		return &partitionFinder{scanner: newScanner(q), taken: map[string]int{}}
	case s.Sort != nil || slices.ContainsFunc(s.Key, func(c *dialect.Column) bool { return c.Unordered }):
		return &sortedFinder{stock: stock{queries: q}, arrivals: arrivals{queries: q}, newest: newestEnd{queries: q}}
	}
	return &cursorFinder{stock: stock{queries: q}, newest: newestEnd{queries: q}, sweep: sweep{queries: q, parked: parked}}
}
