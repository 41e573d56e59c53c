package rows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// normalize turns a driver's value into one of the types that sqltable.Row.Value lists. It copies bytes.
func normalize(v any, kind dialect.Kind, link dialect.Link) (any, error) {
	switch typed := v.(type) {
	case []byte:
		switch {
		case kind == dialect.Bool && len(typed) == 1 && typed[0] <= 1: // a BIT(1)
			return typed[0] == 1, nil
		case isBinary(typed, kind):
			return append([]byte{}, typed...), nil // never nil, which would be null
		}
		return normalizeText(string(typed), kind, link)
	case string:
		if kind == dialect.Text || kind == dialect.Dynamic {
			return v, nil
		}
		return normalizeText(typed, kind, link)
	case time.Time:
		if kind == dialect.Date {
			return typed.Format(time.DateOnly), nil
		}
	case int64:
		switch {
		case kind == dialect.Decimal, kind == dialect.Instant:
			return normalizeText(strconv.FormatInt(typed, 10), kind, link)
		case kind == dialect.Bool && (typed == 0 || typed == 1):
			return typed == 1, nil
		}
	case float32:
		return shortest(typed), nil
	case float64:
		switch kind {
		case dialect.ShortFloat:
			return shortest(float32(typed)), nil
		case dialect.Decimal:
			return strconv.FormatFloat(typed, 'f', -1, 64), nil
		default:
		}
	}
	return v, nil
}

// isBinary reports whether bytes are binary data. SQLite lets a column of any type hold some.
func isBinary(b []byte, kind dialect.Kind) bool {
	switch kind {
	case dialect.Binary, dialect.Dynamic:
		return true
	case dialect.Decimal, dialect.Bool, dialect.Date, dialect.Time:
		return !utf8.Valid(b)
	default:
		return false
	}
}

// shortest widens a float by its shortest digits, so that 0.1 stays 0.1.
func shortest(f float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64) // FormatFloat wrote it
	return wide
}

// normalizeText leaves text that is not of its kind as it is, unless it should be JSON.
func normalizeText(text string, kind dialect.Kind, link dialect.Link) (any, error) {
	switch kind {
	case dialect.JSON, dialect.PackedJSON:
		if raw := json.RawMessage(text); json.Valid(raw) && utf8.Valid(raw) {
			return raw, nil
		}
		return nil, fmt.Errorf("it is not valid JSON: %.40q", text)
	case dialect.Integer:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, nil
		} else if u, err := strconv.ParseUint(text, 10, 64); err == nil {
			return u, nil
		}
	case dialect.Float:
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f, nil
		}
	case dialect.ShortFloat:
		if f, err := strconv.ParseFloat(text, 32); err == nil {
			return shortest(float32(f)), nil
		}
	case dialect.Time:
		if t, ok := parseTime(text, cmp.Or(link.Zone, time.UTC)); ok {
			return t, nil
		}
	case dialect.Instant:
		return parseInstant(text)
	default:
	}
	return text, nil
}

// timeLayouts also take a fraction of a second.
var timeLayouts = []string{time.DateTime, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00"}

func parseTime(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// parseInstant reads decimal seconds since 1970. MySQL keeps 0 for its zero date, which is no time at all.
func parseInstant(text string) (any, error) {
	if strings.Trim(text, "0.") == "" {
		return "0000-00-00 00:00:00" + text[1:], nil
	}
	since, err := time.ParseDuration(text + "s")
	return time.Unix(0, 0).Add(since).UTC(), err
}
