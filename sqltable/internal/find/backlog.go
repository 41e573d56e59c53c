package find

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/recount"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/task"
)

const (
	// maxCounted is where counting pending rows stops.
	maxCounted = 1_000_000
	// A count that takes longer than cheapCount is reused for countFactor times as long as it took.
	cheapCount  = 50 * time.Millisecond
	countFactor = 30
	// oldestAmong is how many rows from the head are searched for the oldest.
	oldestAmong = 500
)

// Counter measures the backlog. It is safe for concurrent use.
type Counter struct {
	DB     *conn.DB
	Schema *schema.Schema

	mu      sync.Mutex // guards all below, and lets one count run at a time
	counts  pace.Query
	pending int64
	oldest  time.Time
	// head is the first pending row when oldest was set, for a table without a time column.
	head key.Key
}

// Backlog counts pending rows up to a million, and reuses a count that was costly.
func (c *Counter) Backlog(ctx context.Context) (b task.Backlog, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.DB.Read(ctx, conn.Options{Job: "count the backlog"}, func(ctx context.Context, q client.Querier) (err error) {
		if c.Schema.Side.Exists {
			if b.Waiting, b.Dead, err = side.NewReader(c.Schema).CountFailed(ctx, q); err != nil {
				return err
			}
		}
		if c.counts.Took > cheapCount && !c.counts.Due(countFactor, 0) && !recount.Asked(ctx) {
			return nil
		}
		return c.count(ctx, q, b.Dead)
	})
	b.Pending, b.Capped, b.Oldest = min(c.pending, maxCounted), c.pending > maxCounted, c.oldest
	return b, err
}

func (c *Counter) count(ctx context.Context, q client.Querier, dead int64) (err error) {
	s, began := c.Schema, time.Now()
	limit := strconv.FormatInt(maxCounted+1+dead, 10)
	var rows int64
	text := "SELECT count(*) FROM (SELECT 1 AS one FROM " + s.Table.Name + " WHERE " + s.Pending + " LIMIT " + limit + ") lastcall_rows"
	if _, err := client.First(ctx, q, text, nil, &rows); err != nil {
		return err
	}
	if c.pending = max(rows-dead, 0); c.pending == 0 {
		c.oldest = time.Time{}
	} else if c.oldest, err = c.findOldest(ctx, q); err != nil {
		return err
	}
	c.counts.Record(time.Since(began))
	return nil
}

func (c *Counter) findOldest(ctx context.Context, q client.Querier) (oldest time.Time, err error) {
	s, created, limit := c.Schema, "NULL", 1
	if s.Created != nil {
		created, limit = s.Zoneless(s.Created), oldestAmong
	}
	text := "SELECT " + s.Table.SelectKey + ", " + created + " FROM " + s.Table.Name + " WHERE " + pendingAndAlive(s) +
		" ORDER BY " + s.Order + " LIMIT " + strconv.Itoa(limit)
	var value any
	err = s.Statement().EachKey(ctx, q, text, func(k key.Key) error {
		at := timeOf(value)
		if s.Created == nil {
			at = c.atHeadSince(k)
		}
		if !at.IsZero() && (oldest.IsZero() || at.Before(oldest)) {
			oldest = at
		}
		return nil
	}, &value)
	return oldest, err
}

// atHeadSince returns when this process first saw a row at the head of the backlog.
func (c *Counter) atHeadSince(k key.Key) time.Time {
	if k == c.head && !c.oldest.IsZero() {
		return c.oldest
	}
	c.head = k
	return time.Now()
}

// FirstAlive returns the key of the first pending row that is not dead, if there is one.
func FirstAlive(ctx context.Context, q client.Querier, s *schema.Schema) ([]key.Key, error) {
	return s.Statement().Keys(ctx, q, "SELECT "+s.Table.SelectKey+" FROM "+s.Table.Name+" WHERE "+pendingAndAlive(s)+" ORDER BY "+s.Order+" LIMIT 1")
}

// pendingAndAlive is the condition without the dead rows.
func pendingAndAlive(s *schema.Schema) string {
	if !s.Side.Exists {
		return s.Pending
	}
	return s.Pending + " AND coalesce(" + side.StateOfRow(s) + ", 0) <> " + side.Dead.String()
}

// timeOf reads a time column: a time, its text (UTC unless it says otherwise), or Unix seconds or milliseconds.
func timeOf(value any) time.Time {
	if t, ok := value.(time.Time); ok {
		return t
	}
	if b, ok := value.([]byte); ok {
		value = string(b)
	}
	text := fmt.Sprint(value)
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		const yearFiveThousand = 1e11
		if n < yearFiveThousand {
			n *= 1000
		}
		return time.UnixMilli(int64(n))
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateTime + "Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return time.Time{}
}
