package schema

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// timeFormat is one of the ways to keep a time in SQLite, which has no type for them.
type timeFormat struct {
	name string
	// arguments make SQLite's time functions read a column of this format.
	arguments string
}

var (
	plainTime    = timeFormat{"text such as 2026-01-02 03:04:05", "%s"}
	isoTime      = timeFormat{"text with a T or a zone", "%s"}
	unixSeconds  = timeFormat{"seconds since 1970", "%s, 'unixepoch'"}
	unixMillis   = timeFormat{"milliseconds since 1970", "%s / 1000, 'unixepoch'"}
	julianDays   = timeFormat{"Julian days", "%s"}
	clockFormats = map[string]timeFormat{"datetime": plainTime, "unixepoch": unixSeconds, "julianday": julianDays}

	plainTimeText = regexp.MustCompile(`^\d{4}-\d\d-\d\d( [\d:.]+(Z|[+-]00:?00)?)?$`)
	isoTimeText   = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:\d\d)?$`)
)

// formatOf tells a stored time's format by its looks. Numbers count if they mean a day between 2001 and 2286.
func formatOf(value any) (timeFormat, bool) {
	var n float64
	switch v := value.(type) {
	case string:
		if plainTimeText.MatchString(v) {
			return plainTime, true
		}
		return isoTime, isoTimeText.MatchString(v)
	case int64:
		n = float64(v)
	case float64:
		n = v
	}
	switch {
	case 1e9 <= n && n < 1e10:
		return unixSeconds, true
	case 1e12 <= n && n < 1e13:
		return unixMillis, true
	}
	return julianDays, 2.452e6 <= n && n < 2.556e6
}

// adviseTimeFormats finds a column that the condition compares with the clock, though its rows have another format than the clock's.
func adviseTimeFormats(ctx context.Context, q client.Querier, s *Schema) (advice []dialect.Advice) {
	if !s.Syntax.LooseTypes {
		return nil
	}
	for _, test := range clockTests(s) {
		wanted := clockFormats[test.function]
		sample, stored, found := findOtherFormat(ctx, q, s, test.column, wanted)
		if !found {
			continue
		}
		converted := test.function + "(" + fmt.Sprintf(stored.arguments, s.Condition[test.start:test.end]) + ")"
		mended := s.Condition[:test.start].String() + converted + s.Condition[test.end:].String()
		text := fmt.Sprintf("%s holds %s, such as %v, but the condition compares it with %s, so rows go out at the wrong time; write the condition as: %s",
			test.column.Label, stored.name, sample, wanted.name, mended)
		advice = append(advice, dialect.Advice{Kind: dialect.AboutTimeFormat, Text: text})
	}
	return advice
}

// findOtherFormat looks among the last rows for a time that is not in the wanted format.
func findOtherFormat(ctx context.Context, q client.Querier, s *Schema, c *dialect.Column, wanted timeFormat) (sample any, format timeFormat, found bool) {
	lastFirst := lists.Commas(lists.Map(s.Table.KeyRefs, func(ref string) string { return ref + " DESC" }))
	var value any
	query := "SELECT " + s.Exact(c) + " FROM " + s.Table.Name + " ORDER BY " + lastFirst + " LIMIT 1000"
	_ = client.Each(ctx, q, query, nil, []any{&value}, func() error { // advice can be done without
		if f, isTime := formatOf(value); isTime && f != wanted && !found {
			sample, format, found = value, f, true
		}
		return nil
	})
	return sample, format, found
}

// clockTest is a comparison of a bare column with one of the functions in clockFormats.
type clockTest struct {
	column *dialect.Column
	// start and end are the column's place in the condition.
	start, end int
	function   string
}

// comparisonMarks are the characters of the operators that compare by order.
var comparisonMarks = []string{"<", ">", "="}

// clockTests splits the condition into comparisons, and returns those that have a column on one side and the clock on the other.
func clockTests(s *Schema) (tests []clockTest) {
	f := s.Condition
	for at, p := range f {
		if p.Text != "<" && p.Text != ">" {
			continue
		}
		after := at
		for after < len(f) && slices.Contains(comparisonMarks, f[after].Text) {
			after++
		}
		left, right := f.operand(at-1, -1), f.operand(after, +1)
		for _, sides := range [][2]span{{left, right}, {right, left}} {
			column, function := columnIn(s, f[sides[0].start:sides[0].end]), clockIn(f[sides[1].start:sides[1].end])
			if column != nil && function != "" {
				tests = append(tests, clockTest{column, sides[0].start, sides[0].end, function})
			}
		}
	}
	return tests
}

// span is the pieces of a fragment from start up to end.
type span struct{ start, end int }

// operand returns one side of a comparison, without the blanks around it. It begins at a place and runs in the direction of step.
func (f Fragment) operand(from, step int) span {
	found, depth := span{len(f), 0}, 0
	for i := from; 0 <= i && i < len(f); i += step {
		text := strings.ToLower(f[i].Text)
		switch text {
		case "(":
			depth += step
		case ")":
			depth -= step
		}
		if depth < 0 || depth == 0 && slices.Contains([]string{"and", "or", "not"}, text) {
			break
		}
		if f[i].Kind != sqltext.Blank {
			found = span{min(found.start, i), max(found.end, i+1)}
		}
	}
	return span{min(found.start, found.end), found.end}
}

// columnIn returns the column that an operand consists of, with or without its table, or nil.
func columnIn(s *Schema, operand Fragment) *dialect.Column {
	if len(operand) == 3 && operand[1].Text == "." {
		operand = operand[2:]
	}
	if len(operand) != 1 {
		return nil
	}
	return s.Relation.Column(operand[0].Text)
}

// clockIn returns the function whose format an operand has, or "". Adding to a time keeps its format, and scaling it does not.
func clockIn(operand Fragment) string {
	if len(operand) == 0 || operand.index("*", "/", "|") < len(operand) {
		return ""
	}
	name := strings.ToLower(operand[0].Text)
	if name == "current_timestamp" {
		return "datetime"
	}
	if _, known := clockFormats[name]; known && len(operand) > 1 {
		return name
	}
	return ""
}
