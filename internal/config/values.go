package config

import (
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// List is a list of texts, which may be written as one text.
type List []string

// Argv is a program and its arguments. It is always written as a list, since
// no shell is there to split a line.
type Argv []string

// Size is a number of bytes, written as 4096, 512KiB or 4MB.
type Size int64

// Rate is a number of events per second, written as 100/s, 30/m or 5/10s.
type Rate float64

// Map is a YAML mapping that keeps the file's order.
type Map[T any] []Entry[T]

// Entry is one key of a Map, with its value.
type Entry[T any] struct {
	Name  string
	Value T
}

// Get returns the value under name.
func (m Map[T]) Get(name string) (value T, ok bool) {
	for _, e := range m {
		if e.Name == name {
			return e.Value, true
		}
	}
	return value, false
}

// Names returns the keys in order.
func (m Map[T]) Names() []string {
	names := make([]string, len(m))
	for i, e := range m {
		names[i] = e.Name
	}
	return names
}

func (Map[T]) valueType() reflect.Type { return reflect.TypeFor[T]() }

// ordered lets reflection recognise every instance of Map.
type ordered interface{ valueType() reflect.Type }

// parseScalar stores text in v. Its error completes a sentence that starts
// with the text.
func parseScalar(text string, v reflect.Value) error {
	switch p := v.Addr().Interface().(type) {
	case *time.Duration:
		d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil || d < 0 || splitsNumber(text) {
			return errors.New("is not a duration; write a number and a unit, such as 500ms, 30s, 5m or 1h30m")
		}
		*p = d
	case *Size:
		// ParseBytes drops commas, which would read 1,5MB as 15MB.
		n, err := humanize.ParseBytes(text)
		if err != nil || n > math.MaxInt32 || strings.Contains(text, ",") {
			return errors.New("is not a size under 2GiB; write one such as 512KiB or 4MiB")
		}
		*p = Size(n)
	case *Rate:
		r, ok := parseRate(text)
		if !ok {
			return errors.New("is not a rate; write a count and a period, such as 100/s, 30/m or 5/10s")
		}
		*p = r
	case *int:
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return errors.New("is not a whole number; write digits only, such as 8")
		}
		*p = int(n)
	case *bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			*p = true
		case "false", "no", "off":
			*p = false
		default:
			return errors.New("is neither true nor false")
		}
	}
	return nil
}

// splitsNumber reports whether a space stands between two digits, as in "1 30s".
func splitsNumber(text string) bool {
	words := strings.Fields(text)
	for i := 1; i < len(words); i++ {
		if isDigit(words[i][0]) && isDigit(words[i-1][len(words[i-1])-1]) {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func parseRate(text string) (Rate, bool) {
	count, period, _ := strings.Cut(text, "/")
	period = strings.TrimSpace(period)
	n, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
	if err != nil || !(n > 0 && n < 1e12) || period == "" {
		return 0, false
	}
	if !isDigit(period[0]) {
		period = "1" + period
	}
	d, err := time.ParseDuration(period)
	if err != nil || d <= 0 {
		return 0, false
	}
	return Rate(n / d.Seconds()), true
}
