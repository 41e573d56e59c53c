package schema

import (
	"reflect"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// resolveOutputs works out what is delivered, and which columns that depends on.
func resolveOutputs(r *resolver, item reflect.Type, byName bool) {
	s := r.schema
	expressions := listOutputs(r)
	if s.Records = item == nil; s.Records {
		markJSON(r)
	} else {
		matchFields(r, item, byName)
	}

	s.Inputs = lists.Filter(s.Relation.Columns, func(c *dialect.Column) bool {
		return slices.ContainsFunc(s.Outputs, func(o Output) bool { return o.Column == c || expressions[o.Name].Mentions(c) })
	})
	unwatched := lists.Map(s.Config.Unwatched, func(name string) *dialect.Column { return r.column("Unwatched", name) })
	s.Watched = lists.Filter(s.Inputs, func(c *dialect.Column) bool {
		return !slices.Contains(unwatched, c) && !slices.Contains(s.Key, c)
	})
}

// listOutputs takes the outputs that the config lists, or else every column. It returns the expressions among them, by name.
func listOutputs(r *resolver) map[string]Fragment {
	s, cfg := r.schema, r.schema.Config
	addColumn := func(name string, c *dialect.Column) {
		s.Outputs = append(s.Outputs, Output{Name: name, SQL: s.Ref(c), Column: c})
	}
	field, expressions := "Columns", map[string]Fragment{}
	for _, name := range cfg.Columns {
		if c := r.column(field, name); c != nil {
			addColumn(c.Label, c)
		}
	}
	for _, e := range cfg.Select {
		field = "Select"
		if e.Name == "" || e.SQL == "" {
			r.faults.Add(field, "each entry needs a name and an expression")
		} else if c := s.Relation.Column(e.SQL); c != nil {
			addColumn(e.Name, c)
		} else if f := r.parse(field, e.SQL); f != nil {
			s.Outputs = append(s.Outputs, Output{Name: e.Name, SQL: "(" + f.String() + ")"})
			expressions[e.Name] = f
		}
	}
	if len(cfg.Columns)+len(cfg.Select) == 0 {
		for _, c := range s.Relation.Columns {
			addColumn(c.Label, c)
		}
	}
	if names := s.OutputNames(); len(lists.Set(names)) < len(names) {
		r.faults.Add(field, "a name is used twice in %s", lists.Commas(names))
	}
	return expressions
}

// markJSON notes the outputs that the config lists as JSON.
func markJSON(r *resolver) {
	s := r.schema
	for _, name := range s.Config.JSON {
		if i := s.outputIndex(name); i >= 0 {
			s.Outputs[i].JSON = true
		} else {
			r.faults.Add("JSON", "%q is not among the delivered values: %s", name, lists.Commas(s.OutputNames()))
		}
	}
}

// matchFields keeps the outputs that a struct's db tags name. With byName, an exported field without a tag is matched by its own name.
func matchFields(r *resolver, item reflect.Type, byName bool) {
	s := r.schema
	if item.Kind() != reflect.Struct {
		r.faults.Add("Columns", "the item type %v is neither a struct with db tags nor sqltable.Row", item)
		return
	}
	// A list of columns may leave a tagged field out on purpose.
	mayOmit := len(s.Config.Columns) > 0 && len(s.Config.Select) == 0
	var matched []Output
	tagged := false
	for _, f := range reflect.VisibleFields(item) {
		name, _, _ := strings.Cut(f.Tag.Get("db"), ",")
		named := byName && name == "" && f.IsExported() && !embedsStruct(f)
		if name == "" && !named || name == "-" {
			continue
		}
		if named {
			name = outputNamedLike(s, f.Name)
		}
		tagged = true
		_, behindPointer := reflect.New(item).Elem().FieldByIndexErr(f.Index)
		switch i := s.outputIndex(name); {
		case !f.IsExported() || behindPointer != nil:
			r.faults.Add("Columns", "%v.%s cannot be set; export it, and embed no pointer", item, f.Name)
		case i >= 0:
			o := s.Outputs[i]
			o.Field = f.Index
			matched = append(matched, o)
		case mayOmit:
		case named:
			r.faults.Add("Columns", "%v.%s matches none of %s; give it a db tag, or `db:\"-\"` to leave it alone", item, f.Name, lists.Commas(s.OutputNames()))
		default:
			r.faults.Add("Columns", "%v.%s has the tag db:%q, but there is only %s", item, f.Name, name, lists.Commas(s.OutputNames()))
		}
	}
	if !tagged && item.NumField() > 0 {
		r.faults.Add("Columns", "no field of %v has a db tag; write, say, ID int64 `db:\"id\"`", item)
	}
	s.Outputs = matched
}

// embedsStruct reports whether a field only brings in other fields.
func embedsStruct(f reflect.StructField) bool {
	return f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
}

// outputNamedLike returns the name of the output that differs from a field's only in case and underscores, or else the field's.
func outputNamedLike(s *Schema, field string) string {
	for _, o := range s.Outputs {
		if strings.EqualFold(strings.ReplaceAll(o.Name, "_", ""), strings.ReplaceAll(field, "_", "")) {
			return o.Name
		}
	}
	return field
}
