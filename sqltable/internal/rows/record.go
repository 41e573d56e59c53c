package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Record is a row of any table. The public sqltable.Row is defined as one, and documents its methods.
type Record struct {
	names  []string
	values []any
}

// RecordOf returns a row of one value.
func RecordOf(name string, value any) Record {
	return Record{names: []string{name}, values: []any{value}}
}

// IsRecord reports whether T is defined as a Record.
func IsRecord[T any]() bool { return reflect.TypeFor[*T]().ConvertibleTo(reflect.TypeFor[*Record]()) }

// asRecord returns an item for which IsRecord holds as the Record that it is.
func asRecord[T any](item *T) *Record {
	return reflect.ValueOf(item).Convert(reflect.TypeFor[*Record]()).Interface().(*Record)
}

func (r Record) Names() []string { return r.names }

func (r Record) Value(name string) (any, bool) {
	if i := slices.Index(r.names, name); i >= 0 {
		return r.values[i], true
	}
	return nil, false
}

func (r Record) Bytes(name string) ([]byte, bool) {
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

func (r Record) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, 256), '{')
	for i, name := range r.names {
		if i > 0 {
			out = append(out, ',')
		}
		var err error
		if out, err = appendJSONText(out, name); err == nil {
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
		return appendJSONText(out, v)
	}
	return appendEncoded(out, v)
}

func appendJSONText(out []byte, text string) ([]byte, error) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return append(append(append(out, '"'), text...), '"'), nil
	}
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("the text is not UTF-8: %.40q", text)
	}
	return appendEncoded(out, text)
}

func appendEncoded(out []byte, v any) ([]byte, error) {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}
