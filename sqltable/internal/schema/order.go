package schema

import (
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// orderColumns returns the columns that decide the order of finding: those of the sort as it names them, and then the key's.
func orderColumns(s *Schema) []*dialect.Column {
	columns := lists.Filter(s.Relation.Columns, s.Sort.Mentions)
	slices.SortStableFunc(columns, func(a, b *dialect.Column) int { return mentionAt(s.Sort, a) - mentionAt(s.Sort, b) })
	return append(columns, lists.Filter(s.Key, func(c *dialect.Column) bool { return !s.Sort.Mentions(c) })...)
}

// direction returns " DESC" for a column that a sort takes in that direction. An index serves the sort only if it does the same.
func direction(sort Fragment, c *dialect.Column) string {
	if at := mentionAt(sort, c); at >= 0 {
		rest := lists.Filter(sort[at+1:], func(t piece) bool { return t.Kind != sqltext.Blank })
		if len(rest) > 0 && strings.EqualFold(rest[0].Text, "DESC") {
			return " DESC"
		}
	}
	return ""
}

// mentionAt returns the place of the first token that names a column, or -1.
func mentionAt(f Fragment, c *dialect.Column) int {
	return slices.IndexFunc(f, func(t piece) bool { return Fragment{t}.Mentions(c) })
}
