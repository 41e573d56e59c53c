package dialect

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// Values is how one database's values reach a handler, and return as parameters of the user's SQL.
// None of it touches keys or hashes.
type Values interface {
	// FormOf returns the form of an expression over a table, without working the expression out.
	FormOf(ctx context.Context, q client.Querier, expr, table string) (Form, error)
	// Deliverable returns the expression by which a value is read into a sqltable.Row.
	Deliverable(l Link, f Form, ref string) string
	// Bindable returns the expression by which a value is read for Rebind.
	Bindable(l Link, f Form, ref string) string
	// Rebind returns a placeholder for what a driver gave for Bindable. The column is nil for an expression.
	Rebind(s *Statement, l Link, f Form, c *Column, value any) string
	// BindText returns a placeholder for a string of UTF-8, or for nil.
	BindText(s *Statement, l Link, text any) string
	// Portable returns a string literal or a name from the user's SQL in a spelling that the link cannot garble.
	Portable(l Link, token string) string
	// Cut returns the SQL that goes around an expression to shorten its text to so many characters.
	Cut(characters int) (before, after string)
}

// textColumn is the type of lastcall's own text parameters.
var textColumn = &Column{Type: "text"}

// typeNameOf returns the driver's name for the type of an expression.
func typeNameOf(ctx context.Context, q client.Querier, expr, table string) (string, error) {
	rows, err := q.Query(ctx, "SELECT "+expr+" FROM "+table+" LIMIT 0")
	if err != nil {
		return "", err
	}
	defer rows.Close()
	names, err := rows.TypeNames()
	if err != nil {
		return "", err
	}
	return names[0], rows.Err()
}
