package schema

import (
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// fitAssignments returns a SET clause in which a response or an error fits the column that it is assigned to.
// Their length is nobody's choice, and a mark that is refused for it would have the row sent again.
func fitAssignments(s *Schema, clause Fragment) (fitted Fragment) {
	for len(clause) > 0 {
		end := min(clause.index(",")+1, len(clause))
		fitted = append(fitted, fitAssignment(s, clause[:end])...)
		clause = clause[end:]
	}
	return fitted
}

// fitUpdate does the same for a statement that updates the user's table. Any other is left as it is.
func fitUpdate(s *Schema, statement Fragment) Fragment {
	start := statement.index("SET") + 1
	head := statement[:start-1].withoutBlanks()
	if start > len(statement) || len(head) != 2 || !strings.EqualFold(head[0].Text, "UPDATE") || !strings.EqualFold(head[1].Name(), s.Relation.Name) {
		return statement
	}
	end := start + statement[start:].index("WHERE", "FROM", "RETURNING", "ORDER", "LIMIT")
	return slices.Concat(statement[:start], fitAssignments(s, statement[start:end]), statement[end:])
}

// fitAssignment takes one assignment, with its comma if it has one.
func fitAssignment(s *Schema, assignment Fragment) Fragment {
	names := assignment.Assigned()
	start, end := assignment.index("=")+1, assignment.index(",")
	if len(names) != 1 || start > end || s.Relation.Column(names[0]) == nil {
		return assignment
	}
	capacity, value := s.Relation.Column(names[0]).Capacity, slices.Clone(assignment[start:end])
	at := slices.IndexFunc(value, piece.isForeignText)
	switch {
	case at < 0:
		return assignment
	case len(value.withoutBlanks()) == 1:
		value[at].room = &capacity
	default:
		// An expression may look for something in the text, so it gets all of it, and its result is cut.
		for i := range value {
			value[i].room = &dialect.Capacity{Charset: capacity.Charset}
		}
		if capacity.Characters > 0 {
			before, after := s.Dialect.Values.Cut(capacity.Characters)
			value = slices.Concat(Fragment{{sql: before}}, value, Fragment{{sql: after + " "}})
		}
	}
	return slices.Concat(assignment[:start], value, assignment[end:])
}

func (p piece) isForeignText() bool {
	return p.Kind == sqltext.Param && (p.Name() == paramResponse || p.Name() == paramError)
}
