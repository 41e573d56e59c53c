package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/sqltext"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// Fragment is a piece of the user's SQL, checked so that it cannot reach outside its place.
type Fragment []piece

// piece is a token of the user's SQL, or something that lastcall has put between two.
type piece struct {
	sqltext.Token
	// sql is what the database is sent.
	sql string
	// room, if it is known, is what the value of a parameter has to fit.
	room *dialect.Capacity
}

func fragmentOf(tokens []sqltext.Token) Fragment {
	return lists.Map(tokens, func(t sqltext.Token) piece { return piece{Token: t, sql: t.Text} })
}

// parseFragment drops comments and a closing semicolon, and refuses what would break the statement around it.
func parseFragment(text string, d *dialect.Dialect, rel *dialect.Relation) (Fragment, error) {
	tokens, err := sqltext.Scan(text, d.Syntax.Flavor)
	if err != nil {
		return nil, err
	}
	namesColumn := func(t sqltext.Token) bool {
		c := rel.Column(t.Name())
		return c != nil && strings.EqualFold(c.Label, t.Name())
	}
	if found, ok := sqltext.FindLookalike(tokens, namesColumn); ok {
		return nil, fmt.Errorf("character %d is %s", found.Character, found.Problem)
	}
	for len(tokens) > 0 && isTrailing(tokens[len(tokens)-1]) {
		tokens = tokens[:len(tokens)-1]
	}
	if len(tokens) == 0 {
		return nil, errors.New("it is empty")
	}
	depth := 0
	for i, t := range tokens {
		switch {
		case t.Kind == sqltext.Blank:
			tokens[i].Text = " "
		case t.Kind == sqltext.Ordinal:
			return nil, fmt.Errorf("%s has no value; parameters go by name, as in :id", t.Text)
		case t.Text == ";":
			return nil, errors.New("it holds more than one statement; give them one by one")
		case t.Text == "(":
			depth++
		case t.Text == ")":
			depth--
		}
		if depth < 0 {
			break
		}
	}
	if depth != 0 {
		return nil, errors.New("its parentheses do not match")
	}
	f := fragmentOf(tokens)
	for i := range f {
		f[i].sql = d.Values.Portable(rel.Link, f[i].Text)
	}
	return f, nil
}

func isTrailing(t sqltext.Token) bool { return t.Kind == sqltext.Blank || t.Text == ";" }

// render returns the SQL, with what param gives in place of each :name.
func (f Fragment) render(param func(piece) string) string {
	var b strings.Builder
	for _, t := range f {
		if t.Kind == sqltext.Param {
			b.WriteString(param(t))
		} else {
			b.WriteString(t.sql)
		}
	}
	return b.String()
}

// String returns the SQL, with its parameters as they were written.
func (f Fragment) String() string { return f.render(func(param piece) string { return param.Text }) }

// Assigned returns the columns that a SET clause assigns to.
func (f Fragment) Assigned() []string {
	return sqltext.Assigned(lists.Map(f, func(p piece) sqltext.Token { return p.Token }))
}

// index returns the place of the first of these words or marks that is outside all brackets, or else len(f).
func (f Fragment) index(texts ...string) int {
	depth := 0
	for i, p := range f {
		if depth == 0 && slices.ContainsFunc(texts, func(text string) bool { return strings.EqualFold(p.Text, text) }) {
			return i
		}
		switch strings.ToUpper(p.Text) {
		case "(", "[", "CASE":
			depth++
		case ")", "]", "END":
			depth = max(depth-1, 0)
		}
	}
	return len(f)
}

func (f Fragment) withoutBlanks() Fragment {
	return lists.Filter(f, func(p piece) bool { return p.Kind != sqltext.Blank })
}

// Params returns the names of its parameters, each once.
func (f Fragment) Params() (names []string) {
	for _, t := range f {
		if t.Kind == sqltext.Param && !slices.Contains(names, t.Name()) {
			names = append(names, t.Name())
		}
	}
	return names
}

// HasSubquery reports whether the SQL holds a SELECT.
func (f Fragment) HasSubquery() bool {
	return slices.ContainsFunc(f, func(t piece) bool { return strings.EqualFold(t.Text, "SELECT") })
}

// Mentions reports whether the SQL holds the name of c.
func (f Fragment) Mentions(c *dialect.Column) bool {
	return slices.ContainsFunc(f, func(t piece) bool {
		isName := t.Kind == sqltext.Word || t.Kind == sqltext.Quoted
		return isName && strings.EqualFold(t.Name(), c.Label)
	})
}

// testsRangeOf reports whether one of a condition's terms, which AND and OR divide, holds c and an inequality.
func (f Fragment) testsRangeOf(c *dialect.Column) bool {
	start, isRange := 0, false
	for i, p := range f {
		switch strings.ToUpper(p.Text) {
		case "AND", "OR":
			start, isRange = i, false
		case "<", ">", "BETWEEN":
			isRange = true
		}
		if isRange && f[start:i+1].Mentions(c) {
			return true
		}
	}
	return false
}

// isPlain reports whether a condition holds only the table's columns, constants and operators.
func (f Fragment) isPlain(rel *dialect.Relation) bool {
	keywords := []string{"and", "or", "not", "is", "null", "in", "true", "false", "between"}
	return f != nil && !slices.ContainsFunc(f, func(t piece) bool {
		return t.Kind == sqltext.Word && rel.Column(t.Text) == nil && !slices.Contains(keywords, strings.ToLower(t.Text))
	})
}
