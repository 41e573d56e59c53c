package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/task"
)

// maxRead bounds the entries that are read for one row.
const maxRead = 1000

// Exists reports whether the task keeps a history and has run since it does.
func Exists(ctx context.Context, db *conn.DB, s *schema.Schema) (bool, error) {
	if s.History == nil {
		return false, nil
	}
	err := db.Read(ctx, conn.Options{Job: "look for the history", NoSideTable: true}, func(ctx context.Context, q client.Querier) error {
		_, err := client.First(ctx, q, "SELECT 1 FROM "+s.History.Quoted+" WHERE 1 = 0", nil)
		return err
	})
	if err != nil && db.Classify(err) == dialect.Misfit {
		return false, nil
	}
	return err == nil, err
}

// Read returns the latest entries of the row whose key is written as keyText, oldest first.
func Read(ctx context.Context, db *conn.DB, s *schema.Schema, keyText string) (entries []task.HistoryEntry, err error) {
	if exists, err := Exists(ctx, db, s); !exists {
		return nil, err
	}
	st, x := s.Statement(), s.Syntax
	query := "SELECT deliveries, at_ms, attempt, outcome, host, status, reply, error FROM " + s.History.Quoted +
		" WHERE key_block = " + st.Int(blockOf(keyText)) + " AND at_ms >= " + st.FromNow(-s.Config.History) +
		" AND " + x.Position + "(" + x.Verbatim("deliveries") + ", " + x.Verbatim(st.Bind(string(appendKey(nil, s, keyText)))) + ") > 0" +
		" ORDER BY id + 0 DESC LIMIT " + st.Int(maxRead) // the sum keeps a planner from walking the whole table by id
	var e task.HistoryEntry
	var list string
	var at int64
	dest := []any{&list, &at, &e.Attempt, &e.Outcome, &e.Host, &e.Status, &e.Reply, &e.Error}
	err = db.Read(ctx, conn.Options{Job: "read the history", NoSideTable: true}, func(ctx context.Context, q client.Querier) error {
		entries = nil
		return client.Each(ctx, q, query, st.Args(), dest, func() error {
			var deliveries []delivery
			if err := json.Unmarshal([]byte(list), &deliveries); err != nil {
				return fmt.Errorf("a row of %s is not lastcall's: %w", s.History.Quoted, err)
			}
			for _, d := range deliveries {
				if d.Key == storable(s, keyText) {
					e.At, e.ID, e.DurationMS = time.UnixMilli(at).UTC(), d.ID, float64(d.Micros)/1000
					entries = append(entries, e)
				}
			}
			return nil
		})
	})
	slices.Reverse(entries)
	return entries, err
}
