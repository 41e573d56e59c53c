package rows

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// normalizeArray takes a PostgreSQL array as to_json wrote it, and writes each element as it would be written by itself.
func normalizeArray(v any, kind dialect.Kind) (any, error) {
	var raw []byte
	switch typed := v.(type) {
	case []byte:
		raw = typed
	case string:
		raw = []byte(typed)
	default:
		return v, nil
	}
	if kind == dialect.Text || kind == dialect.Bool || kind == dialect.JSON {
		return normalizeText(string(raw), dialect.JSON, dialect.Link{})
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var array any
	if err := decoder.Decode(&array); err != nil {
		return nil, err
	}
	out, err := appendElement(make([]byte, 0, len(raw)), array, kind)
	return json.RawMessage(out), err
}

func appendElement(out []byte, element any, kind dialect.Kind) (_ []byte, err error) {
	switch v := element.(type) {
	case []any:
		out = append(out, '[')
		for i, inner := range v {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendElement(out, inner, kind); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case json.Number:
		element, err = parseElement(string(v), kind)
	case string:
		element, err = parseElement(v, kind)
	}
	if err != nil {
		return nil, err
	}
	return appendJSON(out, element)
}

func parseElement(text string, kind dialect.Kind) (any, error) {
	switch kind {
	case dialect.Binary:
		return parseBytea(text)
	case dialect.Date, dialect.Time:
		if t, ok := parsePostgresTime(text); ok {
			return normalize(t, kind, dialect.Link{})
		}
		return text, nil // an infinity
	default:
		return normalizeText(text, kind, dialect.Link{})
	}
}

// parseBytea reads both of the formats that the setting bytea_output chooses between.
func parseBytea(text string) ([]byte, error) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		return hex.DecodeString(digits)
	}
	// The older format has Go's escapes for a backslash and for an octal byte, and no others.
	unescaped, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	if err != nil {
		return nil, fmt.Errorf("it is not a bytea: %.40q", text)
	}
	return append([]byte{}, unescaped...), nil
}

// postgresTime matches a date or a time in JSON. A year may have more than four digits, and an old zone's offset has seconds.
var postgresTime = regexp.MustCompile(`^(\d+)-(\d\d)-(\d\d)(?:T(\d\d):(\d\d):([\d.]+)(?:([+-])(\d\d):(\d\d)(?::(\d\d))?)?)?( BC)?$`)

func parsePostgresTime(text string) (time.Time, bool) {
	m := postgresTime.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(m[i]) // 0 for a part that is absent
		return n
	}
	year := number(1)
	if beforeChrist := m[11] != ""; beforeChrist {
		year = 1 - year
	}
	offset := time.Duration(number(8)*3600+number(9)*60+number(10)) * time.Second
	if m[7] == "-" {
		offset = -offset
	}
	seconds, _ := time.ParseDuration("0" + m[6] + "s")
	return time.Date(year, time.Month(number(2)), number(3), number(4), number(5), 0, 0, time.UTC).Add(seconds - offset), true
}
