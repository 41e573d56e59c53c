package sqltable

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// candidate is a pending row that had no entry when it was found.
type candidate struct {
	key   key
	group int64
}

// search is what Claim asks of a finder.
type search struct {
	n      int
	newest bool
	// thorough forbids an empty answer unless the whole table was searched just now.
	thorough bool
}

// finder proposes rows to claim. What it knows is only ever a hint: the claim and the re-read decide.
type finder interface {
	// find returns up to n candidates, and whether to ask again at once even if there are none.
	find(context.Context, search) (found []candidate, more bool, err error)
	// missed is told of candidates that were not claimed; stale says that what it has read ahead is likely gone too.
	missed(lost []candidate, stale bool)
	// taken is told of a row that was claimed through its entry, and settled of any row that was let go.
	taken(group int64)
	settled(group int64, done bool)
}

func newFinder(s *store) finder {
	switch {
	case s.group != nil:
		return &groupFinder{store: s, running: map[int64]int{}, deep: duty{ended: time.Now()}}
	case s.cfg.Sort != "" || slices.ContainsFunc(s.key, func(c *column) bool { return c.unordered }):
		return &sortedFinder{rowFinder: rowFinder{store: s}}
	}
	return &cursorFinder{rowFinder: rowFinder{store: s}}
}

const (
	// A sweep for late commits runs at least this often while the cursor is busy, unless it would take over 5% of the time.
	busySweepEvery  = time.Second
	busySweepFactor = 20
	// slowFind is the duration from which a search reads ahead, so that its cost is spread over more rows.
	slowFind = 25 * time.Millisecond
	maxStock = 32_000
	// sweepPage bounds the rows with entries that one statement of a sweep steps over.
	sweepPage = 5000
)

// rowFinder is what the finders of ungrouped rows share: a stock of keys read ahead.
type rowFinder struct {
	*store
	stock     []key
	stocked   duty
	readAhead int
	newestNow bool
}

func (*rowFinder) taken(int64)         {}
func (*rowFinder) settled(int64, bool) {}

func (f *rowFinder) missed(_ []candidate, stale bool) {
	if stale {
		f.stock, f.readAhead = nil, 0
	}
}

// unclaimed returns pending rows without an entry, in the given order, that meet a further condition.
// The test is not IS NULL, which planners take to be rarely true, and then sort the whole backlog.
func (f *rowFinder) unclaimed(ctx context.Context, where func(*args) string, order string, limit int, hint string) (keys []key, err error) {
	read := f.reader
	if hint != "" {
		read = f.readInTx
	}
	err = read(ctx, func(ctx context.Context, q querier) (err error) {
		if hint != "" {
			if _, err := q.ExecContext(ctx, hint); err != nil {
				return err
			}
		}
		a := f.args()
		keys, err = a.keys(ctx, q, "SELECT "+f.selectKey+" FROM "+f.table+" WHERE "+f.pending+" AND "+where(a)+
			" AND coalesce("+f.entryOfRow()+", 0) < 1 ORDER BY "+order+" LIMIT "+a.int(int64(limit)))
		return err
	})
	return keys, err
}

func anywhere(*args) string { return "1 = 1" }

// draw takes up to n keys from the stock, which it fills first if it is empty or old.
func (f *rowFinder) draw(ctx context.Context, n int, where func(*args) string, hint string) (keys []key, err error) {
	if len(f.stock) == 0 || f.stocked.due(busySweepFactor, 0) {
		began, limit := time.Now(), max(n, f.readAhead)
		if f.stock, err = f.unclaimed(ctx, where, f.order, limit, hint); err != nil {
			return nil, err
		}
		f.stocked.record(time.Since(began))
		// Read further while the time goes into the search and not into the rows.
		if perRow := f.stocked.took / time.Duration(limit); f.stocked.took > slowFind && perRow > 5*time.Microsecond && len(f.stock) == limit {
			f.readAhead = min(max(4*limit, 256), maxStock)
		} else if f.stocked.took < slowFind/4 {
			f.readAhead /= 2
		}
	}
	n = min(n, len(f.stock))
	keys, f.stock = f.stock[:n:n], f.stock[n:]
	return keys, nil
}

// newest returns the search's share of rows from the newest end.
func (f *rowFinder) newest(ctx context.Context, s search) ([]key, error) {
	f.newestNow = !f.newestNow
	n := s.n / 2
	if f.newestNow {
		n = s.n - n
	}
	if !s.newest || n == 0 {
		return nil, nil
	}
	order := f.descending()
	if f.created != nil && !f.integerKey() {
		order = f.ref(f.created) + " DESC"
	}
	return f.unclaimed(ctx, anywhere, order, n, "")
}

func (f *rowFinder) descending() string { return strings.Join(f.keyRefs, " DESC, ") + " DESC" }

// idleFactor paces searches that find nothing. Rows with random keys arrive only through them, so they get more of the time.
func (f *rowFinder) idleFactor() int {
	if f.integerKey() {
		return 9
	}
	return 3
}

func candidatesOf(lists ...[]key) []candidate {
	keys := slices.Concat(lists...)
	if len(slices.DeleteFunc(lists, func(l []key) bool { return len(l) == 0 })) > 1 {
		seen := map[key]bool{}
		keys, _ = partition(keys, func(k key) bool {
			was := seen[k]
			seen[k] = true
			return !was
		})
	}
	return mapped(keys, func(k key) candidate { return candidate{key: k} })
}

// sortedFinder searches from the start each time, since raw SQL gives no cursor.
type sortedFinder struct {
	rowFinder
	dry bool
}

func (f *sortedFinder) find(ctx context.Context, s search) ([]candidate, bool, error) {
	if f.dry && !s.thorough && !f.stocked.due(f.idleFactor(), 0) {
		return nil, false, nil
	}
	newest, err := f.newest(ctx, s)
	if err != nil || len(newest) == s.n {
		return candidatesOf(newest), false, err
	}
	keys, err := f.draw(ctx, s.n-len(newest), anywhere, "")
	f.dry = len(keys) == 0
	return candidatesOf(keys, newest), false, err
}

// cursorFinder moves forward through the keys, and sweeps behind its cursor for late commits, re-armed rows and random keys.
type cursorFinder struct {
	rowFinder
	cursor  *key // the last key handed out
	dry     bool // the last look beyond the cursor came up short
	walking bool // the planner is being told to follow the key
	jump    bool // and was slow: finished rows lie beyond the cursor

	sweeping  bool
	swept     *key // the sweep has come this far
	pageEnd   *key
	sweepCost time.Duration
	lastSweep duty
}

func (f *cursorFinder) find(ctx context.Context, s search) ([]candidate, bool, error) {
	if s.thorough {
		f.cursor, f.stock, f.sweeping, f.jump = nil, nil, false, false
	}
	newest, err := f.newest(ctx, s)
	if err != nil {
		return nil, false, err
	}
	n := s.n - len(newest)

	var behind, ahead []key
	if f.cursor != nil && n > 0 && (f.sweeping || f.lastSweep.due(busySweepFactor, busySweepEvery)) {
		share := n
		if !f.dry {
			share = (n + 1) / 2
		}
		if behind, err = f.sweep(ctx, share); err != nil {
			return nil, false, err
		}
	}
	if n -= len(behind); n > 0 {
		if ahead, err = f.advance(ctx, n); err != nil {
			return nil, false, err
		}
	}
	// With room to spare, sweep as often as its cost allows.
	if len(behind)+len(ahead) == 0 && n > 0 && f.cursor != nil && !f.sweeping && f.lastSweep.due(f.idleFactor(), 0) {
		behind, err = f.sweep(ctx, n)
	}
	return candidatesOf(behind, ahead, newest), f.sweeping, err
}

// advance hands out the next keys beyond the cursor.
func (f *cursorFinder) advance(ctx context.Context, n int) (keys []key, err error) {
	var last []key
	if f.jump {
		notNull := strings.Join(f.keyRefs, " IS NOT NULL AND ") + " IS NOT NULL"
		err = f.reader(ctx, func(ctx context.Context, q querier) (err error) {
			last, err = f.args().keys(ctx, q, "SELECT "+f.selectKey+" FROM "+f.table+" WHERE "+notNull+" ORDER BY "+f.descending()+" LIMIT 1")
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	fromStart, hint := f.cursor == nil, ""
	if !fromStart && !f.dry && (f.walking || f.stocked.took > slowFind/5) {
		hint = f.syntax.walkIndex
	}
	f.walking = hint != ""
	if keys, err = f.draw(ctx, n, func(a *args) string { return a.after(f.keyRefs, f.cursor) }, hint); err != nil {
		return nil, err
	}
	if fromStart {
		f.lastSweep = f.stocked
	}
	f.dry, f.jump = len(keys) < n, len(keys) == 0 && f.stocked.took > 2*time.Millisecond && len(last) == 0
	if len(keys) > 0 {
		last = keys[len(keys)-1:]
	}
	if len(last) > 0 {
		cursor := last[0]
		f.cursor = &cursor
	}
	return keys, nil
}

// sweep searches one page behind the cursor.
func (f *cursorFinder) sweep(ctx context.Context, n int) ([]key, error) {
	began := time.Now()
	if !f.sweeping {
		f.sweeping, f.swept, f.pageEnd, f.sweepCost = true, nil, nil, 0
	}
	upTo := func(end *key) func(*args) string {
		return func(a *args) string { return a.after(f.keyRefs, f.swept) + " AND " + a.upTo(f.keyRefs, end) }
	}
	if f.pageEnd == nil && f.parked.Load() > sweepPage {
		err := f.reader(ctx, func(ctx context.Context, q querier) error {
			a := f.args()
			ends, err := a.keys(ctx, q, "SELECT "+f.selectKey+" FROM "+f.table+" WHERE "+f.pending+" AND "+upTo(f.cursor)(a)+
				" ORDER BY "+f.order+" LIMIT 1 OFFSET "+strconv.Itoa(sweepPage))
			if len(ends) > 0 {
				f.pageEnd = &ends[0]
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	end := f.pageEnd
	if end == nil {
		end = f.cursor
	}
	keys, err := f.unclaimed(ctx, upTo(end), f.order, n, "")
	if err != nil {
		return nil, err
	}
	if len(keys) == n {
		f.swept = &keys[n-1]
		return keys, nil
	}
	f.sweepCost += time.Since(began)
	if f.swept, f.sweeping, f.pageEnd = f.pageEnd, f.pageEnd != nil, nil; !f.sweeping {
		f.lastSweep.record(f.sweepCost)
	}
	return keys, nil
}
