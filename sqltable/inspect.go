package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall/task"
)

const (
	// maxCounted is where counting pending rows stops.
	maxCounted = 1_000_000
	// A count that takes longer than cheapCount is reused for backlogFactor times as long as it took.
	cheapCount    = 50 * time.Millisecond
	backlogFactor = 30
	// oldestAmong is how many rows from the head are searched for the oldest.
	oldestAmong = 500
)

// backlogCache holds the costly part of a backlog.
type backlogCache struct {
	mu      sync.Mutex
	counted duty
	pending int64
	oldest  time.Time
	head    key
}

// Backlog counts pending rows up to a million, and reuses a count that was costly.
func (s *store) Backlog(ctx context.Context) (b task.Backlog, err error) {
	c := &s.backlog
	c.mu.Lock()
	defer c.mu.Unlock()
	err = s.reader(ctx, func(ctx context.Context, q querier) error {
		if !s.sideMissing {
			count := func(st state) string {
				return "(SELECT count(*) FROM " + s.side + " WHERE state = " + st.String() + ")"
			}
			if _, err := first(ctx, q, "SELECT "+count(stateWaiting)+", "+count(stateDead), nil, &b.Waiting, &b.Dead); err != nil {
				return err
			}
		}
		if c.counted.took > cheapCount && !c.counted.due(backlogFactor, 0) {
			return nil
		}
		began := time.Now()
		query := "SELECT count(*) FROM (SELECT 1 AS one FROM " + s.table + " WHERE " + s.pending + " LIMIT " + strconv.FormatInt(maxCounted+1+b.Dead, 10) + ") lastcall_rows"
		var rows int64
		if _, err := first(ctx, q, query, nil, &rows); err != nil {
			return err
		}
		if c.pending = max(rows-b.Dead, 0); c.pending == 0 {
			c.oldest = time.Time{}
		} else if err := s.findOldest(ctx, q); err != nil {
			return err
		}
		c.counted.record(time.Since(began))
		return nil
	})
	b.Pending, b.Capped, b.Oldest = min(c.pending, maxCounted), c.pending > maxCounted, c.oldest
	return b, err
}

// pendingAndAlive is the condition without the dead rows.
func (s *store) pendingAndAlive() string {
	if s.sideMissing {
		return s.pending
	}
	return s.pending + " AND coalesce(" + s.entryOfRow() + ", 0) <> " + stateDead.String()
}

func (s *store) findOldest(ctx context.Context, q querier) error {
	c, created, limit := &s.backlog, "NULL", 1
	if s.created != nil {
		created, limit = s.zoneless(s.created), oldestAmong
	}
	query := "SELECT " + s.selectKey + ", " + created + " FROM " + s.table + " WHERE " + s.pendingAndAlive()
	var oldest time.Time
	var value cell
	err := s.args().eachKey(ctx, q, query+" ORDER BY "+s.order+" LIMIT "+strconv.Itoa(limit), func(k key) error {
		at := timeOf(value.value)
		if s.created == nil {
			if at = c.oldest; at.IsZero() || k != c.head {
				at, c.head = time.Now(), k
			}
		}
		if !at.IsZero() && (oldest.IsZero() || at.Before(oldest)) {
			oldest = at
		}
		return nil
	}, &value)
	c.oldest = oldest
	return err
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

// Dead lists dead rows, latest first.
func (s *store) Dead(ctx context.Context, limit int) (items []task.DeadItem, err error) {
	if s.sideMissing {
		return nil, nil
	}
	err = s.reader(ctx, func(ctx context.Context, q querier) error {
		var item task.DeadItem
		var seed, died int64
		a := s.args()
		items = nil
		return a.eachKey(ctx, q, "SELECT "+s.selectSideKey+", seed, due_ms, coalesce(attempts, 0), coalesce(last_error, '') FROM "+s.side+
			" WHERE state = "+stateDead.String()+" ORDER BY due_ms DESC, "+strings.Join(s.sideKey, " DESC, ")+" DESC LIMIT "+a.int(int64(limit)), func(k key) error {
			item.Key, item.ID, item.Died = k.String(), deliveryID(seed, k), time.UnixMilli(died).UTC()
			items = append(items, item)
			return nil
		}, &seed, &died, &item.Attempts, &item.Error)
	})
	return items, err
}

// RetryDead gives dead rows fresh attempts, under their old delivery ids.
func (s *store) RetryDead(ctx context.Context, keys ...string) (int, error) {
	return s.mendDead(ctx, keys, false, s.revive)
}

// SkipDead applies the mark to dead rows without delivering them. A row that was edited since it died is revived instead.
func (s *store) SkipDead(ctx context.Context, keys ...string) (int, error) {
	return s.mendDead(ctx, keys, true, func(ctx context.Context, tx *sql.Tx, keys []key) (int, error) {
		a := s.args()
		keys, err := a.keys(ctx, tx, "SELECT "+s.selectSideKey+" FROM "+s.sideByKey+" WHERE "+a.entries(keys)+" AND state = "+stateDead.String()+s.syntax.lock)
		if err != nil || len(keys) == 0 {
			return 0, err
		}
		a = s.args()
		if _, err := a.exec(ctx, tx, s.deleteEntries()+a.entries(keys)); err != nil {
			return 0, err
		}
		err = s.markPending(ctx, tx, mapped(keys, func(k key) *receipt { return &receipt{key: k} }))
		if aside, ok := errors.AsType[*setAside](err); ok {
			err = fmt.Errorf("row %v %s; mend that first", aside.rows[0].key, s.wrongMark())
		}
		return len(keys), err
	})
}

// mendDead applies mend to the dead entries with these keys, or to all, a page per transaction.
// Keys are matched as text, which spares parsing them for every type of column.
func (s *store) mendDead(ctx context.Context, texts []string, review bool, mend func(context.Context, *sql.Tx, []key) (int, error)) (total int, err error) {
	defer s.lookIn(0)
	wanted := setOf(texts)
	for after, more := (*key)(nil), !s.sideMissing; more; {
		entries, err := s.entryPage(ctx, "state = "+stateDead.String(), after)
		if more = len(entries) == janitorPage; more {
			after = &entries[janitorPage-1].key
		}
		entries, _ = partition(entries, func(e parkedEntry) bool { return len(wanted) == 0 || wanted[e.key.String()] })
		if err == nil && review {
			entries, err = s.review(ctx, entries)
		}
		n := 0
		if err == nil && len(entries) > 0 {
			err = s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) (err error) {
				n, err = mend(ctx, tx, mapped(entries, func(e parkedEntry) key { return e.key }))
				return err
			})
		}
		if err != nil {
			return total, err
		}
		total += n
	}
	return total, nil
}
