package schema

import (
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// resolveKey finds the key's columns and the unique index behind them. It leaves the key nil after a fault.
func resolveKey(r *resolver) {
	s, rel := r.schema, r.schema.Relation
	names := s.Config.Key
	if primary := rel.PrimaryKey(); len(names) == 0 && primary != nil {
		names = primary.Columns
	}
	if len(names) == 0 {
		hint := "add a unique index on columns that identify a row, and name them as the key"
		if i := slices.IndexFunc(rel.Indexes, (*dialect.Index).Identifies); i >= 0 {
			hint = "name the columns of a unique index as the key, such as " + lists.Commas(rel.Indexes[i].Columns)
		}
		r.faults.Add("Key", "%s has no primary key; %s", s.Table.Name, hint)
		return
	}
	columns := lists.Map(names, func(name string) *dialect.Column { return r.column("Key", name) })
	if slices.Contains(columns, nil) {
		return
	}
	if i := slices.IndexFunc(columns, func(c *dialect.Column) bool { return c.Inexact }); i >= 0 {
		r.faults.Add("Key", "%s is a %s, which does not compare exactly; name other columns as the key", columns[i].Name, columns[i].Type)
		return
	}
	if i := slices.IndexFunc(columns, func(c *dialect.Column) bool { return c.Form.Array && strings.HasSuffix(c.Type, "]") }); i >= 0 {
		r.faults.Add("Key", "%s is an array, and rows cannot be looked up by a list of those; name other columns as the key", columns[i].Name)
		return
	}
	names = dialect.Names(columns)
	if len(lists.Set(names)) < len(names) {
		r.faults.Add("Key", "a column is named twice in %s", lists.Commas(names))
		return
	}
	index := uniqueIndexWithin(rel, names)
	if index == nil {
		r.faults.Add("Key", "%s is not unique in %s; name another key, or run: CREATE UNIQUE INDEX %s ON %s (%s)", lists.Commas(names), s.Table.Name,
			s.Syntax.Quote(rel.Name+"_lastcall_key"), s.Table.Name, lists.Commas(lists.Map(names, s.Syntax.Quote)))
		return
	}
	s.Key = columns
	s.Table.KeyRefs = lists.Map(columns, s.Ref)
	s.Table.SelectKey = lists.Commas(lists.Map(columns, s.Exact))
	s.Table.ByKey = s.Syntax.Through(s.Table.Name, s.Syntax.Quote(index.Name))
}

// uniqueIndexWithin returns a unique index that has only the named columns, or nil.
func uniqueIndexWithin(rel *dialect.Relation, names []string) *dialect.Index {
	outside := func(name string) bool { return !slices.Contains(names, name) }
	for _, ix := range rel.Indexes {
		if ix.Identifies() && !slices.ContainsFunc(ix.Columns, outside) {
			return ix
		}
	}
	return nil
}
