package find

import (
	"context"
	"strconv"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
)

// queries are the searches that the finders are made of.
type queries struct {
	db     *conn.DB
	schema *schema.Schema
}

// condition narrows a search.
type condition func(*dialect.Statement) string

func anywhere(*dialect.Statement) string { return "1 = 1" }

// query is one search for pending rows.
type query struct {
	// job names it in errors, and keeps its time limit apart from those of cheaper searches.
	job   string
	where condition
	order string
	limit int
	// backlogAfter, if set, says that the rows are likely to be many, and all come after this key.
	backlogAfter *key.Key
}

// unclaimed returns the keys of pending rows that have no entry.
func (qs queries) unclaimed(ctx context.Context, search query) (keys []key.Key, err error) {
	s := qs.schema
	err = qs.db.Read(ctx, conn.Options{Job: search.job}, func(ctx context.Context, q client.Querier) error {
		if search.backlogAfter != nil {
			if err := walkIndex(ctx, q, s); err != nil {
				return err
			}
		}
		st := s.Statement()
		text := selectPending(s) + " AND " + search.where(st) + " AND " + noEntryAfter(s, st, search.backlogAfter) +
			" ORDER BY " + search.order + " LIMIT " + st.Int(int64(search.limit))
		keys = nil
		return st.EachKey(ctx, q, text, func(k key.Key) error {
			keys = lists.AppendUpTo(keys, k, search.limit)
			return nil
		})
	})
	return keys, err
}

// noEntry is the condition for rows without an entry. It is not IS NULL, which planners take to be rarely true, and then sort the whole backlog.
func noEntry(s *schema.Schema) string {
	if s.Syntax.NotInLooksUp && s.IntegerKey() && s.Key[0].OnlyIntegers {
		return s.Table.KeyRefs[0] + " NOT IN " + side.AllKeys(s)
	}
	return "coalesce(" + side.StateOfRow(s) + ", 0) < 1"
}

// noEntryAfter is noEntry for rows beyond a key. It looks up none of them if the side table ends before that key, as it does for a lone process.
// Random keys are left out, since the check might step over every entry that was deleted since the last vacuum.
func noEntryAfter(s *schema.Schema, st *dialect.Statement, k *key.Key) string {
	if k == nil || !s.IntegerKey() || s.Syntax.NotInLooksUp {
		return noEntry(s)
	}
	return "CASE WHEN " + side.NoneAfter(s, st, k) + " THEN 0 ELSE coalesce(" + side.StateOfRow(s) + ", 0) END < 1"
}

// walkIndex keeps the rest of a read from sorting a backlog for its first rows, where an index has them in order.
func walkIndex(ctx context.Context, q client.Querier, s *schema.Schema) (err error) {
	if s.Syntax.WalkIndex != "" {
		_, err = q.Exec(ctx, s.Syntax.WalkIndex)
	}
	return err
}

// nth returns the key of the pending row that has n others before it, or nil if there are fewer.
func (qs queries) nth(ctx context.Context, where condition, n int) (nth *key.Key, err error) {
	s := qs.schema
	err = qs.db.Read(ctx, conn.Options{Job: "page through pending rows"}, func(ctx context.Context, q client.Querier) error {
		st := s.Statement()
		keys, err := st.Keys(ctx, q, selectPending(s)+" AND "+where(st)+" ORDER BY "+s.Order+" LIMIT 1 OFFSET "+strconv.Itoa(n))
		if len(keys) > 0 {
			nth = &keys[0]
		}
		return err
	})
	return nth, err
}

// selectPending begins a query for the keys of pending rows.
func selectPending(s *schema.Schema) string {
	return "SELECT " + s.Table.SelectKey + " FROM " + s.Table.Name + " WHERE " + s.Pending
}

// idleFactor paces searches that find nothing. Rows with random keys arrive only through them, so they get more of the time.
func idleFactor(s *schema.Schema) int {
	if s.IntegerKey() {
		return hungryFactor
	}
	return 3
}
