package schema

import (
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// Indexed reports whether an index leads to the pending rows that have one value in a column.
func (s *Schema) Indexed(c *dialect.Column) bool {
	return slices.ContainsFunc(s.Relation.Indexes, func(ix *dialect.Index) bool { return s.startsWith(ix, c) })
}

// ByColumn returns the user's table for a query that reads pending rows in the order of a column.
//
// It has a hint if an index holds them so, after columns that the condition pins. MariaDB otherwise takes
// any index that starts with the condition, and reads all the pending rows for the first few.
func (s *Schema) ByColumn(c *dialect.Column) string {
	for _, ix := range s.Relation.Indexes {
		if s.startsWith(ix, c) && ix.Columns[0] != c.Name && pinsValues(s.Condition) {
			return s.Syntax.Through(s.Table.Name, s.Syntax.Quote(ix.Name))
		}
	}
	return s.Table.Name
}

// InOrder is ByColumn for the order of finding.
func (s *Schema) InOrder() string { return s.ByColumn(orderColumns(s)[0]) }

// startsWith reports whether an index starts with a column, perhaps after columns of the condition.
func (s *Schema) startsWith(ix *dialect.Index, c *dialect.Column) bool {
	untested := func(name string) bool {
		before := s.Relation.Column(name)
		return before == nil || !s.Condition.Mentions(before)
	}
	at := slices.Index(ix.Columns, c.Name)
	return at >= 0 && !slices.ContainsFunc(ix.Columns[:at], untested)
}

// pinsValues reports whether a condition seems to allow each of its columns only one value.
func pinsValues(condition Fragment) bool {
	return !slices.ContainsFunc(condition, func(t piece) bool {
		return strings.ContainsAny(t.Text, "<>!") || slices.Contains([]string{"or", "in", "between", "like"}, strings.ToLower(t.Text))
	})
}
