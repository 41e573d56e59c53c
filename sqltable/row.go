package sqltable

import "github.com/lastcall/lastcall/sqltable/internal/rows"

// Row is a row of any table: its delivered values, in order, by name.
type Row rows.Record

// Names returns the names of the values. The caller must not change it.
func (r Row) Names() []string { return rows.Record(r).Names() }

// Value returns a value and whether the row has one of that name. It is nil, a bool, an int64, a uint64,
// a float64, a string (text, decimals and dates), a []byte, a [time.Time] or a [json.RawMessage].
func (r Row) Value(name string) (any, bool) { return rows.Record(r).Value(name) }

// Bytes returns text, binary and JSON values byte for byte, NULL as nil, and others as they read in JSON, without quotes.
func (r Row) Bytes(name string) ([]byte, bool) { return rows.Record(r).Bytes(name) }

// MarshalJSON writes the row as an object. NULL is null, JSON columns and arrays nest, decimals
// are strings, integers keep every digit, binary is base64, times are RFC 3339 in UTC, and dates
// are YYYY-MM-DD. NaN and the infinities are strings. Text that is not UTF-8 is an error.
func (r Row) MarshalJSON() ([]byte, error) { return rows.Record(r).MarshalJSON() }
