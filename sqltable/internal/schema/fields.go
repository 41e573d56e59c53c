package schema

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// checkFields notes a fault for each field of a struct that can hold no value of its column, since every row would die of it.
// It returns an error only if the database could not be asked.
func checkFields(ctx context.Context, pool client.Pool, r *resolver, item reflect.Type) error {
	s := r.schema
	if s.Records || len(s.Outputs) == 0 {
		return nil
	}
	nulls := lists.Map(s.Outputs, func(o Output) string { return "(SELECT " + o.SQL + " FROM " + s.Table.Name + " WHERE 1 = 0)" })
	fields := lists.Map(s.Outputs, func(o Output) client.Field {
		return client.Field{Type: item.FieldByIndex(o.Field).Type, Nullable: o.Column == nil || o.Column.Nullable, Easiest: easiestValue(s, o)}
	})
	unfillable, err := pool.Unfillable(ctx, "SELECT "+lists.Commas(nulls), fields)
	if err != nil {
		return fmt.Errorf("compare %v with %s: %w", item, s.Table.Name, err)
	}
	for _, i := range unfillable {
		o, structs := s.Outputs[i], pool.Structs()
		source := o.SQL
		if o.Column != nil {
			source = "the column " + o.Column.Label + " (" + o.Column.Type + ")"
		}
		if isTime(o) && s.Relation.Link.TimesAsText {
			structs.Remedy = "for a time.Time, add parseTime=true to the DSN"
		}
		r.faults.Add("Columns", "%v.%s has the type %v, which %s cannot fill from %s; %s",
			item, item.FieldByIndex(o.Field).Name, fields[i].Type, structs.Client, source, structs.Remedy)
	}
	return nil
}

func isTime(o Output) bool {
	return o.Form.Kind == dialect.Date || o.Form.Kind == dialect.Time || o.Form.Kind == dialect.Instant
}

// easiestValue is client.Field.Easiest. Text counts as a number, since it may hold one.
func easiestValue(s *Schema, o Output) any {
	if o.Column == nil || s.Syntax.LooseTypes {
		return nil
	}
	switch kind, name := o.Form.Kind, o.Column.Type; {
	case o.Form.Array:
		return "{}"
	case isTime(o) && s.Relation.Link.TimesAsText:
		return time.DateTime
	case isTime(o):
		return time.Time{}
	case name == "boolean":
		return true
	case name == "uuid":
		return "00000000-0000-0000-0000-000000000000"
	case kind != dialect.Text, strings.Contains(name, "text"), strings.Contains(name, "char"):
		return 1
	}
	return nil // drivers differ on the rest, such as a time of day
}
