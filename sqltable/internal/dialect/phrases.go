package dialect

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// This file holds the pieces of SQL that more than one database spells alike.

func asItIs(_ *Column, text string) string { return text }

func unchanged(text string) string { return text }

func withoutHint(table, _ string) string { return table }

// keyValue returns the value of the key's ith column.
func keyValue(s *Statement, i int, v any) string {
	if n, ok := v.(int64); ok {
		return s.Int(n)
	}
	return s.BindAs(s.key[i], v)
}

// writeKey writes a key's values with commas between them.
func writeKey(s *Statement, b *strings.Builder, k key.Key) {
	if n, ok := k.Int(); ok && !s.syntax.numbered {
		var digits [20]byte
		b.Write(strconv.AppendInt(digits[:0], n, 10))
		return
	}
	for i, v := range k.Values() {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(keyValue(s, i, v))
	}
}

// keyList returns keys with commas between them, each between open and end.
func keyList(s *Statement, keys []key.Key, open, end string) string {
	var b strings.Builder
	for i, k := range keys {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(open)
		writeKey(s, &b, k)
		b.WriteString(end)
	}
	return b.String()
}

// entryTuples returns a VALUES list of the entries' keys and own values, each followed by suffix.
func entryTuples(s *Statement, entries NewEntries, suffix string) string {
	var b strings.Builder
	b.Grow(len(entries.Keys) * (12 + 22*len(entries.Own) + len(suffix)))
	for i, k := range entries.Keys {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteByte('(')
		writeKey(s, &b, k)
		for _, column := range entries.Own {
			b.WriteByte(',')
			b.WriteString(s.Int(column[i]))
		}
		b.WriteString(suffix)
		b.WriteByte(')')
	}
	return b.String()
}

func compareRows(s *Statement, refs []string, op string, k key.Key) string {
	return "(" + lists.Commas(refs) + ") " + op + " " + keyList(s, []key.Key{k}, "(", ")")
}

// run is the integers from one to another, both included.
type run struct{ from, to int64 }

func between(s *Statement, ref string, r run) string {
	return ref + " BETWEEN " + s.Int(r.from) + " AND " + s.Int(r.to)
}

// inRuns returns the condition for keys that form a few runs of integers, as serial keys mostly do.
// A database reads a range faster than a list. For any other keys it returns "".
func inRuns(s *Statement, refs []string, keys []key.Key, inRun func(*Statement, string, run) string) string {
	if len(refs) > 1 || !s.key[0].OnlyIntegers {
		return ""
	}
	runs := runsOf(keys)
	if runs == nil {
		return ""
	}
	terms := lists.Map(runs, func(r run) string { return inRun(s, refs[0], r) })
	return "(" + strings.Join(terms, " OR ") + ")"
}

// runsOf returns keys as runs, or nil if they are not all integers or make too many.
func runsOf(keys []key.Key) (runs []run) {
	const maxRuns = 6
	sorted := make([]int64, len(keys))
	for i, k := range keys {
		n, ok := k.Int()
		if !ok {
			return nil
		}
		sorted[i] = n
	}
	slices.Sort(sorted)
	for _, n := range sorted {
		last := len(runs) - 1
		switch {
		case last >= 0 && n != math.MinInt64 && n-1 <= runs[last].to:
			runs[last].to = n
		case len(runs) == maxRuns:
			return nil
		default:
			runs = append(runs, run{n, n})
		}
	}
	return runs
}

func addColumnsAtOnce(table string, columns []string) []string {
	return []string{"ALTER TABLE " + table + " ADD COLUMN " + strings.Join(columns, ", ADD COLUMN ")}
}
