package schema

import (
	"cmp"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// The parameters that lastcall itself binds.
const (
	paramStatus   = "lastcall_status"
	paramResponse = "lastcall_response"
	paramError    = "lastcall_error"
	paramAttempt  = "lastcall_attempt"
	paramID       = "lastcall_id"
)

// deliveryParams are known for any row that was delivered. Only a dead one has paramError too.
var deliveryParams = []string{paramStatus, paramResponse, paramAttempt, paramID}

// Params are one row's values for the parameters in the user's SQL. A nil value is NULL.
type Params struct {
	Status, Response, Error any
	Attempt                 int
	ID                      string
	// Columns has a value for each name in Schema.ParamColumns.
	Columns map[string]any
}

// integerColumn is the type of lastcall's own numbers.
var integerColumn = &dialect.Column{Type: "integer"}

// Bind returns a fragment with its parameters bound in st.
func Bind(s *Schema, st *dialect.Statement, f Fragment, p Params) string {
	values, link := s.Dialect.Values, s.Relation.Link
	return f.render(func(param piece) string {
		switch param.Name() {
		case paramStatus:
			return st.BindAs(integerColumn, p.Status)
		case paramResponse:
			return values.BindText(st, link, fit(s, param, p.Response))
		case paramError:
			return values.BindText(st, link, fit(s, param, p.Error))
		case paramAttempt:
			return st.BindAs(integerColumn, p.Attempt)
		case paramID:
			return values.BindText(st, dialect.Link{}, p.ID) // ASCII passes any link
		}
		o := s.ParamColumns[param.Name()]
		return values.Rebind(st, link, o.Form, o.Column, p.Columns[param.Name()])
	})
}

// fit makes text fit where a parameter puts it, or at least fit the database.
func fit(s *Schema, param piece, value any) any {
	text, ok := value.(string)
	if !ok {
		return value
	}
	return cmp.Or(param.room, &dialect.Capacity{Charset: s.Relation.Charset}).Fit(text)
}

// UsesParams reports whether any of the user's SQL could store a receiver's response.
func UsesParams(s *Schema) bool {
	return len(s.Statements) > 0 || len(s.Failed.Params()) > 0 || len(s.Done.Params()) > 0
}
