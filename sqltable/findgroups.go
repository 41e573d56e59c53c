package sqltable

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// A scan past the first maxStock rows keeps this many more, so that groups far back get their turn.
	deepStock    = 16_000
	deepPerGroup = 16
	// fewGroups is the number of free groups below which it pays to scan the whole backlog often.
	fewGroups = 64
)

var errEnough = errors.New("enough rows")

// groupFinder reads the head of the backlog into a queue per group, and offers a group's next row when the last is done.
type groupFinder struct {
	*store
	shallow, deep duty
	truncated     bool // the last shallow scan did not reach the end
	// productive says that a row was done since the last scan, so that another is worth its cost.
	productive, deepHelps bool

	mu      sync.Mutex // guards all below, and productive
	queues  map[int64][]key
	ready   []int64 // groups with a queue and no running row, in the order of their turn
	running map[int64]int
}

func (f *groupFinder) find(ctx context.Context, s search) ([]candidate, bool, error) {
	f.mu.Lock()
	ready, groups, productive := len(f.ready), len(f.queues), f.productive
	f.mu.Unlock()
	starved := groups == 0 && productive
	few := groups < fewGroups
	if s.thorough || starved || few && ready < s.n && f.shallow.due(9, 0) || f.shallow.due(busySweepFactor, busySweepEvery) {
		deepEvery := 5 * busySweepEvery
		if few && !starved {
			deepEvery = 0
		}
		deep := s.thorough || f.truncated && (starved && f.deepHelps || f.deep.due(busySweepFactor, deepEvery))
		if err := f.scan(ctx, deep); err != nil {
			return nil, false, err
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	// Leave half of many groups for the next claim, so that one half is claimed while the other is completed.
	s.n = min(s.n, max(len(f.queues)/2, 4*fewGroups))
	var found []candidate
	for len(found) < s.n && len(f.ready) > 0 {
		at := 0
		if s.newest && len(found)%2 == 1 {
			at = len(f.ready) - 1
		}
		group := f.ready[at]
		if at == 0 {
			f.ready = f.ready[1:]
		} else {
			f.ready = f.ready[:at]
		}
		queue := f.queues[group]
		if len(queue) == 0 || f.running[group] > 0 {
			continue
		}
		found = append(found, candidate{queue[0], group})
		f.running[group]++
		if f.queues[group] = queue[1:]; len(queue) == 1 {
			delete(f.queues, group)
		}
	}
	return found, len(f.ready) > 0, nil
}

// scan replaces the queues with what the table holds now.
func (f *groupFinder) scan(ctx context.Context, deep bool) error {
	began := time.Now()
	f.mu.Lock()
	ours := make(map[int64]bool, len(f.running))
	for group := range f.running {
		ours[group] = true
	}
	f.productive = false
	f.mu.Unlock()

	query := "SELECT " + f.selectKey + ", " + f.exact(f.group) + ", " + f.entryOfRow() + " FROM " + f.table + " WHERE " + f.pending + " ORDER BY " + f.order
	if !deep {
		query += " LIMIT " + strconv.Itoa(maxStock)
	}
	var queues map[int64][]key
	var blocked map[int64]bool
	var order []int64
	var rows, kept int
	var value cell
	var entry sql.NullInt64
	read := f.reader
	if f.syntax.cachesPlans { // without begin's settings Postgres spends longer compiling this query than running it
		read = f.readInTx
	}
	err := read(ctx, func(ctx context.Context, q querier) error {
		queues, blocked, order, rows, kept = map[int64][]key{}, map[int64]bool{}, nil, 0, 0
		return f.args().eachKey(ctx, q, query, func(k key) error {
			rows++
			group := f.groupOf(k, value.value)
			queue, known := queues[group]
			switch {
			case blocked[group]:
			case entry.Valid: // a row that runs here holds back nothing that the queue does not
				blocked[group] = known || !ours[group] || state(entry.Int64) > stateAlone
			case kept < maxStock || len(queue) < deepPerGroup:
				if queues[group] = append(queue, k); !known {
					order = append(order, group)
				}
				if kept++; kept == maxStock+deepStock {
					return errEnough
				}
			default:
				blocked[group] = true // a gap in a queue would skip rows
			}
			return nil
		}, &value, &entry)
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if deep {
		f.deep.record(time.Since(began))
		f.deepHelps, f.truncated = kept > 0 && rows-kept > maxStock/2, rows > maxStock
		f.shallow.ended = time.Now()
	} else {
		f.shallow.record(time.Since(began))
		f.truncated = rows == maxStock
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.truncated && !deep { // keep what a deep scan found further back
		for group, queue := range f.queues {
			if _, seen := queues[group]; !seen && !blocked[group] && kept < maxStock+deepStock {
				queues[group], order, kept = queue, append(order, group), kept+len(queue)
			}
		}
	}
	// Groups that were waiting for their turn keep it.
	waiting := setOf(f.ready)
	before, after := partition(order, func(group int64) bool { return waiting[group] })
	f.queues, f.ready = queues, slices.DeleteFunc(append(before, after...), func(group int64) bool { return f.running[group] > 0 })
	return nil
}

func (f *groupFinder) missed(lost []candidate, _ bool) {
	for _, c := range lost {
		f.settled(c.group, false)
	}
}

func (f *groupFinder) taken(group int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running[group]++
}

func (f *groupFinder) settled(group int64, done bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.running[group]--; f.running[group] <= 0 {
		delete(f.running, group)
	}
	f.productive = f.productive || done
	if !done {
		delete(f.queues, group)
	} else if len(f.queues[group]) > 0 {
		f.ready = append(f.ready, group)
	}
}

// firstOfGroups says which of the claimed rows are the first pending row of their group.
func (s *store) firstOfGroups(ctx context.Context, keys []key) (firsts map[key]bool, err error) {
	a, group := s.args(), s.ref(s.group)
	var query string
	switch {
	case s.groupIndexed():
		outer := func(c *column) string { return "lastcall_row." + s.syntax.quote(c.Name) }
		refs := mapped(s.key, outer)
		query = "SELECT " + list(mapped(s.key, func(c *column) string { return s.dialect.exact(c, outer(c)) })) +
			" FROM " + s.table + " lastcall_row WHERE " + s.dialect.in(a, refs, keys) + " AND (" + list(refs) + ") = (SELECT " + list(s.keyRefs) +
			" FROM " + s.table + " WHERE " + s.pending + " AND " + group + " = " + outer(s.group) + " ORDER BY " + s.order + " LIMIT 1)"
	case s.cfg.Sort == "": // one pass over the backlog up to the last claimed row
		last := slices.MaxFunc(keys, key.compare)
		query = "SELECT min(" + s.keyRefs[0] + ") FROM " + s.table + " WHERE " + s.pending + " AND " + a.upTo(s.keyRefs, &last) + " GROUP BY " + group
	default:
		var named strings.Builder
		for i, c := range s.key {
			named.WriteString(s.exact(c) + " AS " + s.sideKey[i] + ", ")
		}
		query = "SELECT " + list(s.sideKey) + " FROM (SELECT " + named.String() + "row_number() OVER (PARTITION BY " + group + " ORDER BY " + s.order +
			") AS place FROM " + s.table + " WHERE " + s.pending + " AND " + group + " IN (SELECT " + group + " FROM " + s.table + " WHERE " + a.rows(keys) +
			")) lastcall_places WHERE place = 1"
	}
	err = s.reader(ctx, func(ctx context.Context, q querier) error {
		found, err := a.keys(ctx, q, query)
		firsts = setOf(found)
		return err
	})
	return firsts, err
}
