package dialect

import (
	"context"
	"encoding/hex"
	"strconv"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type mysqlValues struct{}

// mysqlForm takes a type's name from the catalogue or from the driver.
func mysqlForm(typeName string) Form {
	switch bareType(typeName) {
	case "float":
		return Form{Kind: ShortFloat}
	case "timestamp":
		return Form{Kind: Instant}
	case "bit":
		return Form{Kind: Binary, Bits: true}
	case "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection", "vector":
		return Form{Kind: Binary}
	}
	return Form{Kind: kindOfType(typeName)}
}

func (mysqlValues) FormOf(ctx context.Context, q client.Querier, expr, table string) (Form, error) {
	name, err := typeNameOf(ctx, q, expr, table)
	return mysqlForm(name), err
}

func (mysqlValues) Deliverable(l Link, f Form, ref string) string {
	switch {
	case f.Kind == Instant: // its text is in the session's zone, which may repeat an hour
		return "UNIX_TIMESTAMP(" + ref + ")"
	case f.Kind == Time, f.Kind == Date: // a driver would turn 2024-00-00 into a day in 2023
		return "CAST(" + ref + " AS CHAR)"
	case f.Kind == ShortFloat: // the server prints only six digits of one
		return "(" + ref + " * 1e0)"
	case mysqlRecodes(l, f):
		return "CAST(CONVERT(" + ref + " USING utf8mb4) AS BINARY)"
	}
	return ref
}

func mysqlRecodes(l Link, f Form) bool { return l.Recodes && (f.Kind == Text || f.Kind == JSON) }

func (v mysqlValues) Bindable(l Link, f Form, ref string) string {
	switch {
	case f.Kind == Instant:
		f.Kind = Time
	case f.Bits:
		return "CAST(" + ref + " AS UNSIGNED)"
	}
	return v.Deliverable(l, f, ref)
}

// Rebind gives a value its type again, since the driver reads text, binary and the largest integers alike as bytes.
func (v mysqlValues) Rebind(s *Statement, l Link, f Form, c *Column, value any) string {
	if b, ok := value.([]byte); ok {
		n, err := strconv.ParseUint(string(b), 10, 64)
		switch {
		case err == nil && (f.Kind == Integer || f.Bits):
			return strconv.FormatUint(n, 10)
		case mysqlRecodes(l, f):
			return v.BindText(s, l, string(b))
		case f.Kind != Binary:
			value = string(b)
		}
	}
	if c == nil {
		return s.Bind(value)
	}
	return s.BindAs(c, value)
}

// BindText writes a literal where a parameter would be garbled. Unlike the result of CONVERT, a literal yields to any collation.
func (mysqlValues) BindText(s *Statement, l Link, text any) string {
	if str, ok := text.(string); ok && l.Recodes {
		return "_utf8mb4 X'" + hex.EncodeToString([]byte(str)) + "'"
	}
	return s.Bind(text)
}

func (mysqlValues) Portable(_ Link, token string) string { return token }

func (mysqlValues) Cut(characters int) (before, after string) {
	return "LEFT(", ", " + strconv.Itoa(characters) + ")"
}
