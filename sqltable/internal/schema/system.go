package schema

import "github.com/lastcall/lastcall/sqltable/internal/systable"

// SystemTable places one of lastcall's own tables beside the task's side table.
func (s *Schema) SystemTable(spec systable.Spec) *systable.Table {
	return spec.In(s.Dialect, s.Side.Schema)
}

// systemTables lists those that a task uses, for its [Script].
func systemTables(s *Schema) []systable.Spec {
	specs := []systable.Spec{systable.Fleet}
	if s.History != nil {
		specs = append(specs, systable.History(s.Task))
	}
	return specs
}
