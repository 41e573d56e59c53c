package propose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/database"
)

// A timeFormat is SQL for the instants in one column.
type timeFormat struct {
	// now is the present, written as the column's values are.
	now string
	// value and present are the column and the present, in forms that compare rightly.
	value, present string
	// age is the number of seconds since the column's value.
	age string
	// zoneless says that only the application knows in which time zone the values are.
	zoneless bool
}

func (f *timeFormat) hasCome() string  { return f.value + " <= " + f.present }
func (f *timeFormat) isToCome() string { return f.value + " > " + f.present }

// A storedForm is one way to keep an instant in a column that is not of a time type.
type storedForm struct {
	pattern *regexp.Regexp
	// perSecond is set for a count since 1970.
	perSecond int
	// layout is set for a text, in the terms of SQLite's strftime.
	layout string
	julian bool
}

const sqliteLayout = "%Y-%m-%d %H:%M:%S"

// The counts that are matched here are those of the years 2001 to 2096.
var storedForms = []storedForm{
	{pattern: regexp.MustCompile(`^[1-3]\d{9}(\.\d+)?$`), perSecond: 1},
	{pattern: regexp.MustCompile(`^[1-3]\d{12}(\.\d+)?$`), perSecond: 1e3},
	{pattern: regexp.MustCompile(`^[1-3]\d{15}$`), perSecond: 1e6},
	{pattern: regexp.MustCompile(`^24[5-8]\d{4}\.\d+$`), julian: true},
	{pattern: regexp.MustCompile(`^\d{4}-\d\d-\d\d$`), layout: "%Y-%m-%d"},
}

var isoTime = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?$`)

// formatOfValue returns nil for a value that is no instant.
func formatOfValue(value string) *storedForm {
	if m := isoTime.FindStringSubmatch(value); m != nil {
		layout := "%Y-%m-%d" + m[1] + "%H:%M:%S"
		if m[2] != "" {
			layout = strings.Replace(layout, "%S", "%f", 1)
		}
		if zone := m[3]; zone == "Z" {
			layout += zone
		} else if zone != "" {
			layout += "+00:00"
		}
		return &storedForm{layout: layout}
	}
	if i := slices.IndexFunc(storedForms, func(f storedForm) bool { return f.pattern.MatchString(value) }); i >= 0 {
		return &storedForms[i]
	}
	return nil
}

func isBlankTime(value string) bool { return value == "0" || strings.HasPrefix(value, "0000-00-00") }

// formatOf returns nil if it cannot tell how the column's instants are written.
func (t table) formatOf(c column) *timeFormat {
	name := t.quote(c.name)
	if t.kind != database.SQLite && timeType.MatchString(c.sqlType) {
		return t.typedFormat(c)
	}
	form, uniform := t.formOf(c)
	switch {
	case form == nil:
		return nil
	case form.perSecond > 0:
		seconds := t.pick("unixepoch()", "CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) AS bigint)", "UNIX_TIMESTAMP()")
		now := seconds
		if form.perSecond > 1 {
			// A row that is due this very second must not look as if it were in the future.
			exact := t.pick("CAST(unixepoch('subsec') * %d AS integer)", "CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) * %d AS bigint)", "ROUND(UNIX_TIMESTAMP(NOW(6)) * %d)")
			now = fmt.Sprintf(exact, form.perSecond)
		}
		return &timeFormat{now: now, value: name, present: now, age: fmt.Sprintf("%s - NULLIF(%s, 0) / %d", seconds, name, form.perSecond)}
	case form.julian:
		return &timeFormat{now: "julianday('now')", value: name, present: "julianday('now')", age: "(julianday('now') - " + name + ") * 86400"}
	}
	f := &timeFormat{now: "CURRENT_TIMESTAMP", value: name, present: "CURRENT_TIMESTAMP", age: "unixepoch() - unixepoch(" + name + ")"}
	if form.layout != sqliteLayout {
		f.now = "strftime('" + form.layout + "', 'now')"
	}
	if form.layout != sqliteLayout || !uniform {
		f.value = "datetime(" + name + ")" // as texts, a T would sort after a space
	}
	return f
}

// formOf finds how a column's values are stored, and whether all are alike. One that has
// no values yet is taken to be like the table's other times.
func (t table) formOf(c column) (form *storedForm, uniform bool) {
	uniform = true
	for _, value := range slices.DeleteFunc(slices.Clone(c.seen), isBlankTime) {
		other := formatOfValue(value)
		if form == nil {
			form = other
		}
		if other == nil || other.perSecond != form.perSecond || other.julian != form.julian {
			return nil, false
		}
		uniform = uniform && other.layout == form.layout
	}
	if form != nil {
		return form, uniform
	}
	for _, other := range t.columns {
		if len(other.seen) > 0 && t.looksLikeTime(other) && other.isInteger() == c.isInteger() {
			if form = formatOfValue(other.seen[0]); form != nil {
				return form, false
			}
		}
	}
	if c.isText() || timeType.MatchString(c.sqlType) {
		return &storedForm{layout: sqliteLayout}, false
	}
	return nil, false
}

func (t table) typedFormat(c column) *timeFormat {
	f := &timeFormat{now: "CURRENT_TIMESTAMP", value: t.quote(c.name)}
	hasZone := t.pick("", "with time zone", "timestamp")
	if f.zoneless = !strings.Contains(c.sqlType, hasZone); f.zoneless && hasWord(c.name+" "+c.initial, "utc", "gmt") {
		f.now, f.zoneless = t.pick("", "CURRENT_TIMESTAMP AT TIME ZONE 'UTC'", "UTC_TIMESTAMP()"), false
	}
	f.present = f.now
	f.age = fmt.Sprintf(t.pick("", "EXTRACT(EPOCH FROM (%s) - %s)", "-TIMESTAMPDIFF(SECOND, %s, %s)"), f.now, f.value)
	return f
}
