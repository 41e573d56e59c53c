package find

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

const (
	// maxKept bounds the rows that one pass keeps. It is more than the head can give, so that rows far back have room.
	maxKept = maxReadAhead + 16_000
	// maxLeftOut bounds the values that one query leaves out.
	maxLeftOut = 500
	// A page of an index has between these numbers of rows.
	minIndexPage, maxIndexPage = 32, 4096
)

var errFull = errors.New("the pass has all the rows that it can keep")

// collector sorts rows into queues. It gets the rows of each group or partition in their order.
type collector interface {
	// add reports whether it kept the row.
	add(row) bool
	// sated returns a value of a row that was added, if further rows with that value are of no use.
	sated(row) (value, bool)
}

// pass is one search for the first rows of each group or partition. Its pages overlap, but the collector gets each row once.
// Its methods return errFull if they stop for lack of room.
type pass struct {
	source rowSource
	into   collector
	seen   map[key.Key]bool
	kept   int
}

func newPass(source rowSource, into collector) *pass {
	return &pass{source: source, into: into, seen: map[key.Key]bool{}}
}

// offer gives the collector a row, unless an earlier page had it.
func (p *pass) offer(r row) error {
	if p.seen[r.key] {
		return nil
	}
	if p.into.add(r) {
		p.seen[r.key] = true
		p.kept++
	} else if r.state != 0 && len(p.seen) < 2*maxKept {
		p.seen[r.key] = true // a second time it would seem to stand behind its group's queue
	}
	if p.kept >= maxKept {
		return errFull
	}
	return nil
}

// seenAfter returns the keys beyond a mark that the collector has taken note of, or none if the mark is nil.
func (p *pass) seenAfter(mark *key.Key) map[key.Key]bool {
	after := map[key.Key]bool{}
	for k := range p.seen {
		if mark != nil && k.Compare(*mark) > 0 {
			after[k] = true
		}
	}
	return after
}

// page offers up to limit rows, and returns them.
func (p *pass) page(ctx context.Context, q client.Querier, source rowSource, where condition, limit int) ([]row, error) {
	rows, err := source.list(ctx, q, where, limit)
	for i := 0; err == nil && i < len(rows); i++ {
		err = p.offer(rows[i])
	}
	return rows, err
}

// skim goes on from a full page to the end, and needs no index. Each time it asks for more rows, and
// leaves out the values that crowded the pages before. The database still steps over those rows, but sends none.
func (p *pass) skim(ctx context.Context, q client.Querier, page []row) (err error) {
	var leftOut []value
	for {
		leftOut = append(leftOut, p.crowding(page, maxLeftOut-len(leftOut))...)
		limit := 16 * len(page)
		if limit > maxReadAhead {
			return p.source.each(ctx, q, p.without(leftOut), 0, p.offer)
		}
		if page, err = p.page(ctx, q, p.source, p.without(leftOut), limit); err != nil || len(page) < limit {
			return err
		}
	}
}

// crowding returns up to n values of a page that the collector has enough of, the most frequent first.
func (p *pass) crowding(page []row, n int) []value {
	counts := map[value]int{}
	for _, r := range page {
		if v, sated := p.into.sated(r); sated {
			counts[v]++
		}
	}
	values := slices.SortedFunc(maps.Keys(counts), func(a, b value) int {
		return cmp.Or(counts[b]-counts[a], a.packed.Compare(b.packed))
	})
	return values[:min(n, len(values))]
}

// without returns the condition for the rows that have none of these values.
func (p *pass) without(values []value) condition {
	s := p.source.schema
	return func(st *dialect.Statement) string {
		terms := []string{anywhere(st)}
		for _, c := range slices.Compact([]*dialect.Column{s.Group, s.Partition}) {
			ofColumn := lists.Filter(values, func(v value) bool { return v.column == c })
			nulls, others := lists.Split(ofColumn, func(v value) bool { return v.null })
			if len(nulls) > 0 {
				terms = append(terms, s.Ref(c)+" IS NOT NULL")
			}
			if len(others) > 0 {
				list := lists.Commas(lists.Map(others, func(v value) string { return v.bind(st) }))
				terms = append(terms, "("+s.Ref(c)+" IS NULL OR "+s.Ref(c)+" NOT IN ("+list+"))")
			}
		}
		return strings.Join(terms, " AND ")
	}
}

// hop goes through an index that starts with a column, and jumps over the rest of each value that the collector has enough of.
// So a value costs one page, however many rows have it. It begins after a value unless that is nil, and returns the last one that it finished.
func (p *pass) hop(ctx context.Context, q client.Querier, c *dialect.Column, after *value) (*value, error) {
	s := p.source.schema
	source := pendingRows(s, s.ByColumn(c), s.Pending)
	source.order = s.Ref(c) + ", " + source.order
	if err := walkIndex(ctx, q, s); err != nil {
		return after, err
	}
	if c.Nullable && after == nil {
		if err := p.readNulls(ctx, q, source, c); err != nil {
			return nil, err
		}
	}
	from, op, limit := after, " > ", minIndexPage
	where := func(st *dialect.Statement) string {
		if from == nil {
			return s.Ref(c) + " IS NOT NULL"
		}
		return s.Ref(c) + op + from.bind(st)
	}
	for {
		page, err := p.page(ctx, q, source, where, limit)
		if err != nil || len(page) < limit {
			return from, err
		}
		last := page[len(page)-1]
		from = new(last.valueIn(c))
		rowsOfLast := len(page) - slices.IndexFunc(page, func(r row) bool { return r.valueIn(c) == *from })
		_, sated := p.into.sated(last)
		switch {
		case !sated && limit < maxKept: // read that value again, and further
			op, limit = " >= ", 2*limit
		case rowsOfLast < limit/2: // the values have few rows each
			op, limit = " > ", min(2*limit, maxIndexPage)
		default:
			op, limit = " > ", minIndexPage
		}
	}
}

// readNulls reads the rows that have no value, which no comparison finds.
func (p *pass) readNulls(ctx context.Context, q client.Querier, source rowSource, c *dialect.Column) error {
	where := valueOf(c, nil).matches(source.schema)
	for limit := minIndexPage; limit <= maxReadAhead; limit *= 8 {
		page, err := p.page(ctx, q, source, where, limit)
		if err != nil || len(page) < limit {
			return err
		}
		if _, sated := p.into.sated(page[len(page)-1]); sated {
			return nil
		}
	}
	return source.each(ctx, q, where, 0, p.offer)
}
