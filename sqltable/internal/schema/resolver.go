package schema

import (
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// resolver is a Schema in the making, with the faults found so far.
type resolver struct {
	schema *Schema
	faults fault.List
}

// column returns the column that a field names, or notes that there is none.
func (r *resolver) column(field, name string) *dialect.Column {
	c := r.schema.Relation.Column(name)
	if c == nil {
		r.faults.Add(field, "%s has no column %q; it has %s", r.schema.Table.Name, name, r.schema.columnList())
	}
	return c
}

func (r *resolver) optionalColumn(field, name string) *dialect.Column {
	if name == "" {
		return nil
	}
	return r.column(field, name)
}

// parse checks one piece of raw SQL, which may use only the allowed parameters. It returns nil for none, and for a faulty one.
func (r *resolver) parse(field, text string, allowed ...string) Fragment {
	if text == "" {
		return nil
	}
	f, err := parseFragment(text, r.schema.Dialect, r.schema.Relation)
	if err != nil {
		r.faults.Add(field, "%q: %v", text, err)
	}
	for _, name := range f.Params() {
		if len(allowed) == 0 {
			r.faults.Add(field, "there are no parameters here, so :%s has no value; name the column without the colon", name)
			return nil
		}
		if !slices.Contains(allowed, name) {
			r.faults.Add(field, ":%s is not known here; use :%s", name, strings.Join(allowed, ", :"))
			return nil
		}
	}
	return f
}
