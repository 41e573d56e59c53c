package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// resolveClauses parses the condition, the sort and the two marks.
func resolveClauses(r *resolver) {
	s := r.schema
	s.Condition = r.parse("Pending", s.Config.Pending)
	s.Pending = "(" + cmp.Or(s.Condition.String(), "1 = 1") + ")"
	s.StillPending = "CASE WHEN " + s.Pending + " THEN 1 ELSE 0 END = 1"
	for _, c := range s.Key {
		if c.Nullable {
			s.Pending += " AND " + s.Ref(c) + " IS NOT NULL"
		}
	}
	s.Done = fitAssignments(s, r.parse("Done", s.Config.Done, deliveryParams...))
	s.Failed = fitAssignments(s, r.parse("Failed", s.Config.Failed, paramStatus, paramResponse, paramError, paramAttempt, paramID))

	s.Sort = r.parse("Sort", s.Config.Sort)
	s.Order = lists.Commas(s.Table.KeyRefs)
	if s.Sort != nil {
		s.Order = strings.TrimSuffix(s.Sort.String()+", "+s.Order, ", ")
	}
	if s.Group != nil && s.Key != nil && s.Config.Sort == "" && !s.IntegerKey() {
		r.faults.Add("OrderedBy", "the key is not one integer, so it says nothing of order; add a sort, such as created_at")
	}
}

// resolveStatements parses the handlers that are made of SQL. A faulty statement is left nil.
func resolveStatements(r *resolver, handlers [][]string) {
	r.schema.ParamColumns = map[string]Output{}
	for _, texts := range handlers {
		var parsed []Fragment
		for i, text := range texts {
			parsed = append(parsed, resolveStatement(r, statementField(i), text))
		}
		r.schema.Statements = append(r.schema.Statements, parsed)
	}
}

func statementField(i int) string { return fmt.Sprintf("SQL[%d]", i) }

// resolveStatement gives every :name a value: one of lastcall's own, a delivered one, or any column of the table.
func resolveStatement(r *resolver, field, text string) Fragment {
	s := r.schema
	f, err := parseFragment(text, s.Dialect, s.Relation)
	if err != nil {
		r.faults.Add(field, "%q: %v", text, err)
	}
	f = fitUpdate(s, f)
	for _, name := range f.Params() {
		o := Output{Column: s.Relation.Column(name)}
		if i := s.outputIndex(name); i >= 0 {
			o = s.Outputs[i]
		}
		switch {
		case slices.Contains(deliveryParams, name):
		case o.Column != nil:
			s.ParamColumns[name] = Output{SQL: s.Ref(o.Column), Column: o.Column}
		case o.SQL != "":
			s.ParamColumns[name] = Output{SQL: o.SQL}
		default:
			r.faults.Add(field, ":%s is not a column of %s; it has %s", name, s.Table.Name, s.columnList())
			f = nil
		}
	}
	return f
}
