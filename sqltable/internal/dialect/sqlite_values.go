package dialect

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type sqliteValues struct{}

func sqliteForm(declared string) Form {
	if bareType(declared) == "jsonb" {
		return Form{Kind: PackedJSON}
	}
	return Form{Kind: sqliteKind(declared)}
}

func (sqliteValues) FormOf(ctx context.Context, q client.Querier, expr, table string) (Form, error) {
	declared, err := typeNameOf(ctx, q, expr, table)
	return sqliteForm(declared), err
}

// Deliverable unpacks only what is packed, since json() would also drop the spaces from text.
func (sqliteValues) Deliverable(_ Link, f Form, ref string) string {
	if f.Kind != PackedJSON {
		return ref
	}
	packed := "typeof(" + ref + ") = 'blob' AND NOT json_valid(CAST(" + ref + " AS TEXT))"
	return "CASE WHEN " + packed + " THEN json(" + ref + ") ELSE " + ref + " END"
}

// Bindable hides the declared type, from which drivers would parse text into a time.
func (sqliteValues) Bindable(_ Link, _ Form, ref string) string { return "+" + ref }

// Rebind knows that a driver reads an empty blob as a nil slice, and may bind one as NULL.
func (sqliteValues) Rebind(s *Statement, _ Link, _ Form, _ *Column, value any) string {
	if b, ok := value.([]byte); ok && len(b) == 0 {
		return "X''"
	}
	return s.Bind(value)
}

func (sqliteValues) BindText(s *Statement, _ Link, text any) string { return s.Bind(text) }

func (sqliteValues) Portable(_ Link, token string) string { return token }

// Cut leaves text whole, because SQLite enforces no declared length.
func (sqliteValues) Cut(int) (before, after string) { return "", "" }
