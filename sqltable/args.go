package sqltable

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// args collects the parameters of one statement. Its methods return SQL, and
// must be called in the order in which that SQL appears.
type args struct {
	*layout
	values []any
}

func (l *layout) args() *args { return &args{layout: l} }

// bind returns a placeholder for v.
func (a *args) bind(v any) string {
	a.values = append(a.values, v)
	if a.syntax.name == Postgres {
		return "$" + strconv.Itoa(len(a.values))
	}
	return "?"
}

// int writes n out, which spares a prepare, except where plans are cached by the statement's text.
func (a *args) int(n int64) string {
	if a.syntax.cachesPlans {
		return a.bind(n) + "::bigint"
	}
	return strconv.FormatInt(n, 10)
}

// keyValue returns one value of a key, as the type of column c.
func (a *args) keyValue(c *column, v any) string {
	if n, ok := v.(int64); ok {
		return a.int(n)
	}
	return a.dialect.typed(c, a.bind(v))
}

// writeKey writes a key's values with commas between them.
func (a *args) writeKey(b *strings.Builder, k key) {
	if k.isInt() && !a.syntax.cachesPlans {
		var digits [20]byte
		b.Write(strconv.AppendInt(digits[:0], k.n, 10))
		return
	}
	for i, v := range k.values() {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(a.keyValue(a.key[i], v))
	}
}

// keyList returns keys with commas between them, each between open and end.
func (a *args) keyList(keys []key, open, end string) string {
	var b strings.Builder
	for i, k := range keys {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(open)
		a.writeKey(&b, k)
		b.WriteString(end)
	}
	return b.String()
}

// ranges returns the condition for keys that form a few runs of integers, as serial keys mostly do, or else "".
func (a *args) ranges(refs []string, keys []key, between func(ref string, from, to int64) string) string {
	if len(refs) > 1 || !a.key[0].dense || !allInts(keys) {
		return ""
	}
	var terms []string
	for _, run := range runsOf(keys) {
		terms = append(terms, between(refs[0], run[0], run[1]))
	}
	if terms == nil {
		return ""
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

func (a *args) between(ref string, from, to int64) string {
	return ref + " BETWEEN " + a.int(from) + " AND " + a.int(to)
}

// rows and entries return the condition for these keys in the user's table and in the side table.
func (a *args) rows(keys []key) string    { return a.dialect.in(a, a.keyRefs, keys) }
func (a *args) entries(keys []key) string { return a.dialect.in(a, a.sideKey, keys) }

// owned returns the condition for the entries of a batch from byToken that still carry its token.
func (a *args) owned(batch []*receipt) string {
	entries := a.entries(keysOf(batch))
	if len(batch) == 1 || batch[0].claim == batch[1].claim {
		return entries + " AND token = " + a.int(batch[0].claim.token)
	}
	return entries + " AND token IN (" + list(mapped(batch, func(r *receipt) string { return a.int(r.claim.token) })) + ")"
}

// after returns the condition that refs come after k in key order, or a true one if k is nil.
func (a *args) after(refs []string, k *key) string { return a.compare(refs, ">", ">", k) }

// upTo returns the condition that refs come no later than k, or a true one if k is nil.
func (a *args) upTo(refs []string, k *key) string { return a.compare(refs, "<", "<=", k) }

func (a *args) compare(refs []string, strict, last string, k *key) string {
	if k == nil {
		return "1 = 1"
	}
	if a.syntax.name != MySQL {
		return "(" + list(refs) + ") " + last + " " + a.keyList([]key{*k}, "(", ")")
	}
	// MariaDB uses no index for a comparison of rows, so spell it out.
	var b strings.Builder
	values, n := k.values(), len(refs)-1
	for i, ref := range refs[:n] {
		b.WriteString("(" + ref + " " + strict + " " + a.keyValue(a.key[i], values[i]))
		b.WriteString(" OR " + ref + " = " + a.keyValue(a.key[i], values[i]) + " AND ")
	}
	return b.String() + refs[n] + " " + last + " " + a.keyValue(a.key[n], values[n]) + strings.Repeat(")", n)
}

// fromNow returns the database's clock plus d.
func (a *args) fromNow(d time.Duration) string { return a.syntax.now + " + " + a.int(d.Milliseconds()) }

// exec runs the statement and returns the number of rows it changed.
func (a *args) exec(ctx context.Context, q querier, statement string) (int, error) {
	result, err := q.ExecContext(ctx, statement, a.values...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// first is the package's first with these parameters.
func (a *args) first(ctx context.Context, q querier, query string, dest ...any) (bool, error) {
	return first(ctx, q, query, a.values, dest...)
}

// eachKey runs a query whose columns are a key and then rest, and calls row with each key.
func (a *args) eachKey(ctx context.Context, q querier, query string, row func(key) error, rest ...any) error {
	cells, dest := newCells(len(a.key))
	return each(ctx, q, query, a.values, append(dest, rest...), func() error { return row(makeKey(a.key, cells)) })
}

// keys runs a query that selects keys.
func (a *args) keys(ctx context.Context, q querier, query string) (keys []key, err error) {
	err = a.eachKey(ctx, q, query, func(k key) error { keys = append(keys, k); return nil })
	return keys, err
}

// cell receives a driver's value without copying it. Bytes last only until the next row.
type cell struct{ value any }

func (c *cell) Scan(v any) error {
	c.value = v
	return nil
}

func newCells(n int) (cells []cell, dest []any) {
	cells, dest = make([]cell, n), make([]any, n)
	for i := range cells {
		dest[i] = &cells[i]
	}
	return cells, dest
}

func list(items []string) string { return strings.Join(items, ", ") }

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// partition splits items by a test, keeping their order.
func partition[T any](items []T, test func(T) bool) (yes, no []T) {
	yes = make([]T, 0, len(items))
	for _, item := range items {
		if test(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}
