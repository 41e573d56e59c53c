package dialect

import (
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// NewRows describes rows for one of lastcall's own tables to [Syntax.InsertRows]. There is at least one.
type NewRows struct {
	Table string
	// Clock is a column that gets the database's clock.
	Clock   string
	Columns []NewColumn
}

// NewColumn has a value for each row, in Ints or in Texts. Text is valid UTF-8 without NUL.
type NewColumn struct {
	Name  string
	Ints  []int64
	Texts []string
}

func (c NewColumn) uniform() bool {
	return !slices.ContainsFunc(c.Ints, func(n int64) bool { return n != c.Ints[0] }) &&
		!slices.ContainsFunc(c.Texts, func(text string) bool { return text != c.Texts[0] })
}

func (r NewRows) count() int { return len(r.Columns[0].Ints) + len(r.Columns[0].Texts) }

// insertInto begins the statement, with the clock as the first column.
func (r NewRows) insertInto(columns []NewColumn) string {
	return "INSERT INTO " + r.Table + " (" + r.Clock + ", " + lists.Commas(lists.Map(columns, func(c NewColumn) string { return c.Name })) + ") "
}
