package side

import (
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// FromDue returns the FROM and WHERE of a query for the entries of a free state that are due.
func FromDue(s *schema.Schema, state State) string {
	return " FROM " + s.Side.Name + " lastcall_entry WHERE state = " + state.String() + " AND due_ms <= " + s.Syntax.Now
}

// OfRow returns a subquery, for a query that [FromDue] began, that gives an expression on the entry's row. It is NULL if the row is gone.
func OfRow(s *schema.Schema, expr string) string {
	terms := make([]string, len(s.Key))
	for i, ref := range s.Table.KeyRefs {
		terms[i] = ref + " = lastcall_entry." + s.Side.KeyRefs[i]
	}
	return "(SELECT " + expr + " FROM " + s.Table.ByKey + " WHERE " + strings.Join(terms, " AND ") + ")"
}
