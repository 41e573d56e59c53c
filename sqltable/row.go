package sqltable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Row is a row of any table: its delivered values, in order, by name.
type Row struct {
	names  []string
	values []any
}

// Names returns the names of the values. The caller must not change it.
func (r Row) Names() []string { return r.names }

// Value returns a value and whether the row has one of that name. It is nil, a bool, an int64, a uint64,
// a float64, a string (text, decimals and dates), a []byte, a [time.Time] or a [json.RawMessage].
func (r Row) Value(name string) (any, bool) {
	if i := slices.Index(r.names, name); i >= 0 {
		return r.values[i], true
	}
	return nil, false
}

// Bytes returns text, binary and JSON values byte for byte, NULL as nil, and others as they read in JSON, without quotes.
func (r Row) Bytes(name string) ([]byte, bool) {
	v, ok := r.Value(name)
	switch v := v.(type) {
	case nil:
		return nil, ok
	case []byte:
		return v, true
	case json.RawMessage:
		return v, true
	case string:
		return []byte(v), true
	}
	text, _ := appendJSON(nil, v) // only text can fail
	return bytes.Trim(text, `"`), true
}

// MarshalJSON writes the row as an object. NULL is null, JSON columns and arrays nest, decimals
// are strings, integers keep every digit, binary is base64, times are RFC 3339 in UTC, and dates
// are YYYY-MM-DD. NaN and the infinities are strings. Text that is not UTF-8 is an error.
func (r Row) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, 256), '{')
	for i, name := range r.names {
		if i > 0 {
			out = append(out, ',')
		}
		var err error
		if out, err = appendJSON(out, name); err == nil {
			out, err = appendJSON(append(out, ':'), r.values[i])
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
	}
	return append(out, '}'), nil
}

func appendJSON(out []byte, v any) ([]byte, error) {
	switch v := v.(type) {
	case int64:
		return strconv.AppendInt(out, v, 10), nil
	case time.Time:
		return append(v.UTC().AppendFormat(append(out, '"'), time.RFC3339Nano), '"'), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strconv.AppendQuote(out, strconv.FormatFloat(v, 'g', -1, 64)), nil
		}
	case string:
		if !strings.ContainsFunc(v, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
			return append(append(append(out, '"'), v...), '"'), nil
		}
		if !utf8.ValidString(v) {
			return nil, fmt.Errorf("the text is not UTF-8: %.40q", v)
		}
	}
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// valueKind says how to read what a driver gives for a column.
type valueKind int

const (
	kindText    valueKind = iota
	kindDynamic           // each value has its own type, as on SQLite
	kindInteger
	kindFloat
	kindDecimal
	kindBool
	kindBinary
	kindJSON
	kindArray
	kindDate
	kindTime
)

// kindOfType knows the type names of all three databases and their drivers.
func kindOfType(name string) valueKind {
	name, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(name), "unsigned "), "(")
	switch strings.TrimSpace(name) {
	case "int2", "int4", "int8", "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "year":
		return kindInteger
	case "float4", "float8", "float", "double", "real":
		return kindFloat
	case "numeric", "decimal":
		return kindDecimal
	case "bool", "boolean":
		return kindBool
	case "bytea", "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "bit", "geometry":
		return kindBinary
	case "json", "jsonb":
		return kindJSON
	case "date":
		return kindDate
	case "timestamp", "timestamptz", "datetime":
		return kindTime
	}
	return kindText
}

// normalize turns a driver's value into one of the types that Row.Value lists. It copies bytes.
func normalize(v any, kind valueKind) (any, error) {
	switch typed := v.(type) {
	case []byte:
		if kind == kindBinary || kind == kindDynamic {
			return bytes.Clone(typed), nil
		}
		if kind == kindBool && len(typed) == 1 && typed[0] <= 1 { // a BIT(1)
			return typed[0] == 1, nil
		}
		return normalizeText(string(typed), kind)
	case string:
		if kind == kindText || kind == kindDynamic {
			return v, nil
		}
		return normalizeText(typed, kind)
	case time.Time:
		if kind == kindDate {
			return typed.Format(time.DateOnly), nil
		}
	case int64:
		if kind == kindDecimal {
			return strconv.FormatInt(typed, 10), nil
		}
		if kind == kindBool && typed>>1 == 0 {
			return typed == 1, nil
		}
	case float32: // by its shortest digits, so that 0.1 stays 0.1
		return strconv.ParseFloat(strconv.FormatFloat(float64(typed), 'g', -1, 32), 64)
	case float64:
		if kind == kindDecimal {
			return strconv.FormatFloat(typed, 'f', -1, 64), nil
		}
	}
	return v, nil
}

func normalizeText(text string, kind valueKind) (any, error) {
	switch kind {
	case kindJSON, kindArray:
		if raw := json.RawMessage(text); json.Valid(raw) && utf8.Valid(raw) {
			return raw, nil
		}
		return nil, fmt.Errorf("it is not valid JSON: %.40q", text)
	case kindInteger:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, nil
		} else if u, err := strconv.ParseUint(text, 10, 64); err == nil {
			return u, nil
		}
	case kindFloat:
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f, nil
		}
	case kindTime:
		if t, err := time.Parse(time.DateTime, text); err == nil {
			return t, nil
		}
	default:
	}
	return text, nil
}
