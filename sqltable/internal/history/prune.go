package history

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

const (
	// pruneBatch is the most rows that one transaction deletes.
	pruneBatch = 500
	// Old entries are looked for a hundred times in the time that they are kept, within these bounds.
	minPruneEvery, maxPruneEvery = time.Second, time.Minute
)

// Prune deletes old entries until ctx ends. It returns at once if the task keeps no history.
// Between batches it rests as long as it worked, which still deletes faster than a task can write.
func Prune(ctx context.Context, db *conn.DB, s *schema.Schema, log *slog.Logger) {
	every := min(max(s.Config.History/100, minPruneEvery), maxPruneEvery)
	for failing := false; s.History != nil; {
		began := time.Now()
		more, err := pruneOldest(ctx, db, s)
		if err != nil && ctx.Err() == nil && !db.Inconclusive(err) && !failing {
			log.Warn("old entries of the history cannot be deleted", "table", s.History.Quoted, "error", err)
		}
		failing = err != nil
		rest := scope.UntilBeat(every)
		if more {
			rest = time.Since(began)
		}
		if !conn.Sleep(ctx, rest) {
			return
		}
	}
}

// pruneOldest deletes what is too old among the first entries, and reports whether there may be more.
// It looks before it writes, so that an idle task takes no lock.
func pruneOldest(ctx context.Context, db *conn.DB, s *schema.Schema) (more bool, err error) {
	var first, last sql.NullInt64
	var old int
	err = db.Read(ctx, conn.Options{Job: "look for old history"}, func(ctx context.Context, q client.Querier) error {
		st := s.Statement()
		query := "SELECT min(id), max(id), count(*) FROM (SELECT id, at_ms FROM " + s.History.Quoted + " ORDER BY id LIMIT " + st.Int(pruneBatch) +
			") lastcall_oldest WHERE at_ms < " + st.FromNow(-s.Config.History)
		_, err := client.First(ctx, q, query, st.Args(), &first, &last, &old)
		return err
	})
	if err != nil || old == 0 {
		return false, err
	}
	err = db.Write(ctx, conn.Options{Job: "delete old history", Impatient: true}, func(ctx context.Context, tx client.Querier) error {
		st := s.Statement()
		_, err := st.Exec(ctx, tx, "DELETE FROM "+s.History.Quoted+" WHERE id BETWEEN "+st.Int(first.Int64)+" AND "+st.Int(last.Int64)+
			" AND at_ms < "+st.FromNow(-s.Config.History))
		return err
	})
	// A conflict is a peer that prunes too, or a busy writer.
	return old > pruneBatch/2 && (err == nil || db.Classify(err) == dialect.Conflict), err
}
