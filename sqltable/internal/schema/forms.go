package schema

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// resolveForms gives each delivered value and each parameter the expression that reads it right.
// It asks the database for the types of the user's expressions, so they must have been tried.
func resolveForms(ctx context.Context, q client.Querier, s *Schema) error {
	values, link := s.Dialect.Values, s.Relation.Link
	for i := range s.Outputs {
		o := &s.Outputs[i]
		if err := learnForm(ctx, q, s, o); err != nil {
			return err
		}
		// A struct's fields are filled as the program's own queries would fill them.
		if s.Records {
			o.Form = deliveredForm(*o)
			o.SQL = values.Deliverable(link, o.Form, o.SQL)
		}
	}
	for name, o := range s.ParamColumns {
		if err := learnForm(ctx, q, s, &o); err != nil {
			return err
		}
		o.SQL = values.Bindable(link, o.Form, o.SQL)
		s.ParamColumns[name] = o
	}
	return nil
}

func learnForm(ctx context.Context, q client.Querier, s *Schema, o *Output) (err error) {
	if o.Column != nil {
		o.Form = o.Column.Form
	} else if o.Form, err = s.Dialect.Values.FormOf(ctx, q, o.SQL, s.Table.Name); err != nil {
		return fmt.Errorf("find the type of %s: %w", o.SQL, err)
	}
	return nil
}

// deliveredForm follows the config's list of JSON values. An array in that list is left as the database writes it.
func deliveredForm(o Output) dialect.Form {
	textual := []dialect.Kind{dialect.Text, dialect.Dynamic, dialect.Binary, dialect.Decimal}
	if o.JSON && (o.Form.Array || slices.Contains(textual, o.Form.Kind)) {
		return dialect.Form{Kind: dialect.JSON, Array: o.Form.Array}
	}
	return o.Form
}
